import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Host } from '../host/host.ts';
import { addComment, removeComments } from '../proposals/comments.ts';
import { type LineComment, reviewable } from '../runs/run.ts';
import { sideUri, targetOfUri } from './proposal-files.ts';

const DRAW_MS = 30;

/** The user's comments on the lines of a proposal's diff, from when they are written until they are sent. */
export class LineComments implements vscode.Disposable {
  readonly #controller = vscode.comments.createCommentController('offshoot-comments', t('Comment for the subagent'));
  readonly #threads = new Map<string, { runId: string; thread: vscode.CommentThread }>();
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly host: Host) {
    this.#controller.options = {
      prompt: t('Comment for the subagent'),
      placeHolder: t('What should be different here?'),
    };
    this.#controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) =>
        targetOfUri(uri) ? [new vscode.Range(0, 0, lineCount - 1, 0)] : [],
    };
    const drawSoon = (): void => {
      this.#timer ??= setTimeout(() => this.#draw(), DRAW_MS);
    };
    this.#subscriptions = [
      host.ledger.listeners.add(
        (id) => (this.#threads.size > 0 || host.ledger.find(id)?.comments.length) && drawSoon(),
      ),
      vscode.workspace.onDidOpenTextDocument(({ uri }) => targetOfUri(uri) && drawSoon()),
      vscode.workspace.onDidChangeTextDocument(({ document }) => targetOfUri(document.uri) && drawSoon()),
    ];
  }

  /** Opens a comment box at a hunk's bar, or at the cursor. The editor's own + is not offered on a line that has a bar. */
  begin(given: unknown): void {
    const editor = vscode.window.activeTextEditor;
    const bar = given instanceof Object && 'comments' in given ? (given as vscode.CommentThread) : undefined;
    const [uri, range] = bar ? [bar.uri, bar.range] : [editor?.document.uri, editor?.selection];
    if (!uri || !range || !targetOfUri(uri))
      throw new Refusal(t("Put the cursor on a line of a proposal's diff first."));
    const thread = this.#controller.createCommentThread(uri, range, []);
    thread.label = t('Comment for the subagent');
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
  }

  /** Keeps what was typed into a comment box, and gives the id of its run. */
  async add({ thread, text }: vscode.CommentReply): Promise<string> {
    const target = targetOfUri(thread.uri);
    if (!target) throw new Refusal(t("Comments for a subagent go on a proposal's diff."));
    const document = await vscode.workspace.openTextDocument(thread.uri);
    const { start, end } = thread.range ?? new vscode.Range(0, 0, 0, 0);
    const code = document.getText(new vscode.Range(start.with({ character: 0 }), document.lineAt(end.line).range.end));
    const { id, path, side } = target;
    if (text.trim()) addComment(this.host.ledger, id, { path, side, line: start.line, code, text: text.trim() });
    thread.dispose();
    return id;
  }

  remove(given: unknown): void {
    for (const [id, { runId, thread }] of this.#threads)
      if (thread === given) removeComments(this.host.ledger, runId, [id]);
  }

  dispose(): void {
    clearTimeout(this.#timer);
    vscode.Disposable.from(this.#controller, ...this.#subscriptions).dispose();
  }

  #draw(): void {
    this.#timer = undefined;
    const runs = this.host.ledger.open().filter(reviewable);
    const shown = new Set(runs.flatMap(({ comments }) => comments.map(({ id }) => id)));
    for (const [id, { thread }] of this.#threads) if (!shown.has(id) && this.#threads.delete(id)) thread.dispose();
    for (const run of runs) for (const comment of run.comments) this.#drawOne(run.id, comment);
  }

  #drawOne(runId: string, comment: LineComment): void {
    const uri = sideUri({ id: runId, path: comment.path }, comment.side);
    const line = lineOf(
      comment,
      vscode.workspace.textDocuments.find((open) => open.uri.toString() === uri.toString()),
    );
    const range = new vscode.Range(line, 0, line, 0);
    const known = this.#threads.get(comment.id)?.thread;
    if (known) {
      if (!known.range?.isEqual(range)) known.range = range;
      return;
    }
    const body = { author: { name: t('You') }, body: comment.text, mode: vscode.CommentMode.Preview };
    const thread = this.#controller.createCommentThread(uri, range, [body]);
    thread.canReply = false;
    thread.label = t('Not sent yet');
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    this.#threads.set(comment.id, { runId, thread });
  }
}

/** Deciding on a hunk moves lines, so a comment is shown under the nearest one that reads as its own last line did. */
function lineOf({ line, code }: LineComment, document: vscode.TextDocument | undefined): number {
  const quoted = code.split(/\r?\n/);
  const last = line + quoted.length - 1;
  const lines = document?.getText().split(/\r?\n/) ?? [];
  const matches = lines.flatMap((text, at) => (text === quoted.at(-1) ? at : []));
  return matches.sort((a, b) => Math.abs(a - last) - Math.abs(b - last))[0] ?? last;
}
