import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import type { Host } from '../host/host.ts';
import { Anchors } from '../reviews/anchors.ts';
import type { Finding } from '../reviews/findings.ts';
import { pathOf, presentText, uriOf } from './documents.ts';
import { commentsOf, headingOf, workOn } from './finding-comments.ts';
import { PathWatcher } from './path-watcher.ts';

const DRAW_MS = 30;
const SETTLE_MS = 100;
const { Error: ERROR, Warning, Information } = vscode.DiagnosticSeverity;
const SEVERITIES = { high: ERROR, medium: Warning, low: Information };
const quickFixLabels = (): Record<string, string> => ({
  fixFinding: t('Fix with subagent'),
  verifyFinding: t('Verify finding'),
  askAboutFinding: t('Ask about finding'),
  dismissFinding: t('Dismiss finding'),
});

/** Shows the open findings as comment threads and in Problems. */
export class FindingThreads implements vscode.Disposable {
  readonly #controller = vscode.comments.createCommentController('offshoot', 'Offshoot');
  readonly #diagnostics = vscode.languages.createDiagnosticCollection('offshoot-review');
  readonly #threads = new Map<string, { thread: vscode.CommentThread; drawn: string }>();
  readonly #tracker: PathWatcher;
  readonly #subscriptions: vscode.Disposable[];
  /** Those that have been checked against their file since this window opened. */
  readonly #tracked = new WeakSet<Finding>();
  #work = new Set<string | undefined>();
  #problems = '';
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly host: Host) {
    this.#controller.options = { prompt: t('Ask about this finding'), placeHolder: t('Ask about this finding') };
    const anchors = new Anchors(host.findings);
    this.#tracker = new PathWatcher(SETTLE_MS, async (path) => anchors.update(path, await presentText(path)));
    const drawSoon = (): void => {
      this.#timer ??= setTimeout(() => this.#draw(), DRAW_MS);
    };
    this.#subscriptions = [
      host.findings.listeners.add(drawSoon),
      host.ledger.listeners.add((id) => this.#work.has(id) && drawSoon()),
      vscode.languages.registerCodeActionsProvider(
        { scheme: 'file' },
        { provideCodeActions: (document, range) => this.#quickFixes(document, range) },
        { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] },
      ),
    ];
  }

  /** The finding that a thread, a reply in one, or a quick fix stands for. */
  idOf(argument: unknown): string | undefined {
    if (typeof argument === 'string') return argument;
    const given = (argument as vscode.CommentReply | undefined)?.thread ?? argument;
    return [...this.#threads].find(([, { thread }]) => thread === given)?.[0];
  }

  dispose(): void {
    clearTimeout(this.#timer);
    vscode.Disposable.from(this.#controller, this.#diagnostics, this.#tracker, ...this.#subscriptions).dispose();
  }

  #draw(): void {
    this.#timer = undefined;
    const open = this.host.findings.open();
    this.#work = new Set(open.flatMap(workOn));
    const fresh = open.filter((finding) => !this.#tracked.has(finding) && this.#tracked.add(finding));
    this.#tracker.follow(
      new Set(open.map(({ path }) => path)),
      fresh.map(({ path }) => path),
    );
    const shown = new Map(open.filter(({ outdated }) => !outdated).map((finding) => [finding.id, finding]));
    for (const [id, { thread }] of this.#threads) if (!shown.has(id) && this.#threads.delete(id)) thread.dispose();
    for (const finding of shown.values()) this.#drawThread(finding);

    const problems = [...shown.values()].filter(({ check }) => check?.outcome !== 'refuted');
    const stamp = JSON.stringify(problems.map((finding) => [finding.id, rangeOf(finding), headingOf(finding)]));
    if (stamp === this.#problems) return;
    this.#problems = stamp;
    this.#diagnostics.clear();
    this.#diagnostics.set(problems.map((finding) => [uriOf(finding.path), [diagnosticOf(finding)]]));
  }

  #drawThread(finding: Finding): void {
    const range = rangeOf(finding);
    const comments = commentsOf(this.host, finding);
    const known = this.#threads.get(finding.id);
    // A thread that is created empty opens its reply box, and takes the focus from the user's typing.
    const entry = known ?? {
      thread: this.#controller.createCommentThread(uriOf(finding.path), range, comments),
      drawn: '',
    };
    const { thread } = entry;
    this.#threads.set(finding.id, entry);
    if (!thread.range?.isEqual(range)) thread.range = range;
    const drawn = JSON.stringify(comments.map(({ body, label }) => [(body as vscode.MarkdownString).value, label]));
    if (drawn === entry.drawn) return;
    const refuted = finding.check?.outcome === 'refuted';
    entry.drawn = drawn;
    thread.label = headingOf(finding);
    thread.comments = comments;
    thread.state = refuted ? vscode.CommentThreadState.Resolved : vscode.CommentThreadState.Unresolved;
    if (!known && !refuted) thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
  }

  #quickFixes(document: vscode.TextDocument, range: vscode.Range): vscode.CodeAction[] {
    if (this.#threads.size === 0) return [];
    const here = this.host.findings
      .open()
      .filter((each) => !each.outdated && each.path === pathOf(document) && rangeOf(each).intersection(range));
    return here.flatMap((finding) =>
      Object.entries(quickFixLabels()).map(([name, label]) => {
        const title = here.length > 1 ? t('{0}: {1}', label, finding.title) : label;
        return {
          title,
          kind: vscode.CodeActionKind.QuickFix,
          diagnostics: [diagnosticOf(finding)],
          command: { title, command: `offshoot.${name}`, arguments: [finding.id] },
        };
      }),
    );
  }
}

function rangeOf({ line, endLine, code }: Finding): vscode.Range {
  return new vscode.Range(
    line - 1,
    Math.max(code.search(/\S/), 0),
    endLine - 1,
    code.length - code.lastIndexOf('\n') - 1,
  );
}

export function isFinding({ source, code }: vscode.Diagnostic): boolean {
  return source === 'Offshoot' && code !== undefined;
}

function diagnosticOf(finding: Finding): vscode.Diagnostic {
  const diagnostic = new vscode.Diagnostic(rangeOf(finding), headingOf(finding), SEVERITIES[finding.severity]);
  return Object.assign(diagnostic, { source: 'Offshoot', code: finding.agent });
}
