import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { queue } from '../agent/turns.ts';
import type { Host } from '../host/host.ts';
import type { ShownHunk } from '../proposals/decisions.ts';
import { reviewable } from '../runs/run.ts';
import { sideUri, targetOfUri } from './proposal-files.ts';

const DRAW_MS = 30;
/** A file with more hunks gets bars for the first ones, and the rest follow as those are decided. */
const MAX_BARS = 100;

interface Bars {
  /** The state of the file that they were drawn for. */
  version: string;
  hunks: ShownHunk[];
  threads: vscode.CommentThread[];
}

/**
 * A bar with Accept and Reject under each hunk of a diff that is showing. They are comment threads with no
 * comments, because the stable API has no other buttons that a diff editor shows by default.
 */
export class HunkBars implements vscode.Disposable {
  readonly #controller = vscode.comments.createCommentController('offshoot-hunks', t('Offshoot changes'));
  readonly #byUri = new Map<string, Bars>();
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;
  readonly #inTurn = queue();

  constructor(private readonly host: Host) {
    const drawSoon = (): void => {
      this.#timer ??= setTimeout(() => void this.draw(), DRAW_MS);
    };
    this.#subscriptions = [
      vscode.window.onDidChangeVisibleTextEditors(drawSoon),
      vscode.workspace.onDidChangeTextDocument(({ document }) => targetOfUri(document.uri) && drawSoon()),
      host.ledger.listeners.add((id) => host.ledger.find(id)?.proposal && drawSoon()),
    ];
  }

  /** The hunk of a bar that was clicked or, from the keyboard, the one at or after the cursor, on either side. */
  hunkOf(argument: unknown): ShownHunk {
    for (const { threads, hunks } of this.#byUri.values()) {
      const clicked = hunks[threads.indexOf(argument as vscode.CommentThread)];
      if (clicked) return clicked;
    }
    const editor = this.#proposedEditor();
    const hunks = (editor && this.#byUri.get(editor.document.uri.toString())?.hunks) ?? [];
    const focused = vscode.window.activeTextEditor;
    const line = focused?.selection.active.line ?? 0;
    const hunk =
      hunks.find(({ end, baseEnd }) => (focused === editor ? end : baseEnd) > line || line === 0) ?? hunks.at(-1);
    // A bar that is gone stood for a hunk that is gone, and the cursor's is no stand-in for it.
    if (!hunk || (argument instanceof Object && 'comments' in argument))
      throw new Refusal(t('There is no separate change here. Accept or reject the whole file.'));
    return hunk;
  }

  /** Puts the cursor on the hunk that now has `index`, which is the one after a hunk that has just been decided. */
  async moveTo({ index }: ShownHunk): Promise<void> {
    await this.draw();
    const editor = this.#proposedEditor();
    const hunks = (editor && this.#byUri.get(editor.document.uri.toString())?.hunks) ?? [];
    const hunk = hunks[index] ?? hunks[0];
    if (!editor || !hunk) return;
    const line = Math.min(hunk.start, lastLineOf(hunk));
    editor.selection = new vscode.Selection(line, 0, line, 0);
    const focused = vscode.window.activeTextEditor;
    const baseLine = Math.max(hunk.baseEnd - 1, 0);
    if (focused && focused !== editor) focused.selection = new vscode.Selection(baseLine, 0, baseLine, 0);
    editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }

  draw(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return this.#inTurn(() => this.#drawVisible());
  }

  dispose(): void {
    clearTimeout(this.#timer);
    vscode.Disposable.from(this.#controller, ...this.#subscriptions).dispose();
  }

  #proposedEditor(): vscode.TextEditor | undefined {
    const target = vscode.window.activeTextEditor && targetOfUri(vscode.window.activeTextEditor.document.uri);
    const uri = target && sideUri(target, 'head').toString();
    return [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors].find(
      (editor) => uri && editor?.document.uri.toString() === uri,
    );
  }

  async #drawVisible(): Promise<void> {
    const visible = new Map(
      vscode.window.visibleTextEditors.map(({ document }) => [document.uri.toString(), document]),
    );
    for (const key of new Set([...this.#byUri.keys(), ...visible.keys()])) {
      const document = visible.get(key);
      const target = document && targetOfUri(document.uri);
      const run = target?.side === 'head' ? this.host.ledger.find(target.id) : undefined;
      const file = run && reviewable(run)?.files.find(({ path }) => path === target?.path);
      const version = [file?.before?.oid, file?.after?.oid, document?.version].join();
      if (this.#byUri.get(key)?.version === version) continue;
      const hunks = run && file ? await this.host.decisions.hunks(run.id, file.path).catch(() => []) : [];
      for (const thread of this.#byUri.get(key)?.threads ?? []) thread.dispose();
      this.#byUri.delete(key);
      if (!document || !file) continue;
      const threads = hunks.slice(0, MAX_BARS).map((hunk) => this.#bar(document.uri, hunk, hunks.length));
      this.#byUri.set(key, { version, hunks, threads });
    }
  }

  #bar(uri: vscode.Uri, hunk: ShownHunk, count: number): vscode.CommentThread {
    const line = lastLineOf(hunk);
    const thread = this.#controller.createCommentThread(uri, new vscode.Range(line, 0, line, 0), []);
    thread.canReply = false;
    thread.label = t('Change {0} of {1}', hunk.index + 1, count);
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    return thread;
  }
}

/** For a deletion, the line before it. */
function lastLineOf({ end }: ShownHunk): number {
  return Math.max(end - 1, 0);
}
