import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { Refusal } from '../agent/refusal.ts';
import { realPath } from '../files/paths.ts';
import { untilAborted } from '../session/abort.ts';
import type { Language, Problem, Spot } from '../tools/language.ts';
import { isInTab, openDocuments, uriOf } from './documents.ts';

/** A server that finds nothing wrong may say nothing, so this is also what a sound edit costs. */
const SETTLE_MS = 1500;
/** Servers answer in parts: the syntax, then the types, then other files. */
const QUIET_MS = 250;
const POLL_MS = 25;
const FIND_TIMEOUT_MS = 20_000;
/** Extensions wake for these without checking them. */
const PROSE = ['plaintext', 'markdown'];
const SEVERITIES: Problem['severity'][] = ['error', 'warning'];
const COMMANDS = { definition: 'vscode.executeDefinitionProvider', references: 'vscode.executeReferenceProvider' };

/** The editor's diagnostics, definitions and references. */
export class EditorLanguage implements Language, vscode.Disposable {
  /** When each file's diagnostics last changed. */
  readonly #heard = new Map<string, number>();
  /** The URIs that have had any. Extensions also clear those of files that they never check. */
  readonly #checked = new Set<string>();
  readonly #realPaths = new Map<string, string>();
  readonly #changedAt = new WeakMap<vscode.TextDocument, number>();
  readonly #subscriptions = vscode.Disposable.from(
    vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      for (const uri of uris.filter(({ scheme }) => scheme === 'file')) {
        this.#heard.set(uri.toString(), Date.now());
        if (vscode.languages.getDiagnostics(uri).length > 0) this.#checked.add(uri.toString());
        this.#realPaths.delete(uri.fsPath);
      }
    }),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length > 0) this.#changedAt.set(document, Date.now());
    }),
  );

  problems(): Problem[] {
    return vscode.languages.getDiagnostics().flatMap(([uri, diagnostics]) =>
      diagnostics.flatMap((diagnostic) => {
        const severity = SEVERITIES[diagnostic.severity];
        const spot = severity && this.#spotOf(uri, diagnostic.range);
        return spot ? { ...spot, severity, message: diagnostic.message, source: sourceOf(diagnostic) } : [];
      }),
    );
  }

  versions(): Map<string, number> {
    return new Map([...openDocuments()].map(([path, { version }]) => [path, version]));
  }

  async settle(paths: string[], signal: AbortSignal): Promise<void> {
    const open = openDocuments();
    const watched = paths.flatMap((path) => open.get(path) ?? []).filter((document) => this.#isWatched(document));
    await this.#answers(watched, signal);
  }

  async open(path: string, signal: AbortSignal): Promise<boolean> {
    const wasOpen = openDocuments().has(path);
    const document = await inTime(load(path), signal);
    if (!wasOpen) this.#changedAt.set(document, Date.now());
    if (this.#isWatched(document) || isServed(document)) await this.#answers([document], signal);
    return this.#isWatched(document);
  }

  async find(what: keyof typeof COMMANDS, { path, line, column }: Spot, signal: AbortSignal): Promise<Spot[]> {
    const asking = load(path).then(({ uri }) =>
      vscode.commands.executeCommand<(vscode.Location | vscode.LocationLink)[]>(
        COMMANDS[what],
        uri,
        new vscode.Position(line - 1, column - 1),
      ),
    );
    return (await inTime(asking, signal)).flatMap(
      (found) =>
        ('uri' in found
          ? this.#spotOf(found.uri, found.range)
          : this.#spotOf(found.targetUri, found.targetSelectionRange ?? found.targetRange)) ?? [],
    );
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  /** The editor does not tell who checks a file, so this goes by who has, and by who wakes for its language. */
  #isWatched(document: vscode.TextDocument): boolean {
    return this.#checked.has(document.uri.toString()) || (isInTab(document) && isServed(document));
  }

  /** Waits until each document has been answered since its last change, or has had its time. */
  async #answers(documents: vscode.TextDocument[], signal: AbortSignal): Promise<void> {
    const deadline = Date.now() + SETTLE_MS;
    const isSettled = (document: vscode.TextDocument): boolean => {
      const changedAt = this.#changedAt.get(document) ?? 0;
      const heardAt = this.#heard.get(document.uri.toString()) ?? 0;
      return Date.now() >= (heardAt > changedAt ? heardAt + QUIET_MS : changedAt + SETTLE_MS);
    };
    while (!documents.every(isSettled) && Date.now() < deadline && !signal.aborted) await sleep(POLL_MS);
  }

  #spotOf({ scheme, fsPath }: vscode.Uri, { start }: vscode.Range): Spot | undefined {
    if (scheme !== 'file') return undefined;
    try {
      const path = this.#realPaths.get(fsPath) ?? realPath(fsPath);
      this.#realPaths.set(fsPath, path);
      return { path, line: start.line + 1, column: start.character + 1 };
    } catch {
      // A server may name any path, and one that cannot be followed must not fail an edit.
      return undefined;
    }
  }
}

export function sourceOf({ source, code }: vscode.Diagnostic): string {
  return [source, typeof code === 'object' ? code?.value : code].filter(Boolean).join(' ');
}

function serversOf({ languageId }: vscode.TextDocument): vscode.Extension<unknown>[] {
  return vscode.extensions.all.filter(({ packageJSON }) =>
    packageJSON.activationEvents?.includes(`onLanguage:${languageId}`),
  );
}

function isServed(document: vscode.TextDocument): boolean {
  return !PROSE.includes(document.languageId) && serversOf(document).length > 0;
}

/** Opens a file out of sight, with its servers started. */
async function load(path: string): Promise<vscode.TextDocument> {
  const document = openDocuments().get(path) ?? (await vscode.workspace.openTextDocument(uriOf(path)));
  await Promise.allSettled(serversOf(document).map((extension) => extension.activate()));
  return document;
}

async function inTime<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const timeout = AbortSignal.timeout(FIND_TIMEOUT_MS);
  return untilAborted(work, AbortSignal.any([signal, timeout])).catch((error) => {
    throw timeout.aborted ? new Refusal('The language server did not answer in time. Try Grep.') : error;
  });
}
