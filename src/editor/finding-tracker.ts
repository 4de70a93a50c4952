import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { readFromDisk } from '../files/store.ts';
import { decodeFile } from '../files/text.ts';
import type { Host } from '../host/host.ts';
import { Anchors } from '../reviews/anchors.ts';
import { encodingOf, openDocuments, pathOf, uriOf } from './documents.ts';

const SETTLE_MS = 100;

/** Tells the findings of every change to their files: typed, reloaded, or made on disk while they are closed. */
export class FindingTracker implements vscode.Disposable {
  readonly #anchors: Anchors;
  readonly #watchers = new Map<string, vscode.Disposable>();
  readonly #stale = new Set<string>();
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;

  constructor(host: Host) {
    this.#anchors = new Anchors(host.findings);
    const changed = (document: vscode.TextDocument): void => {
      if (this.#watchers.size > 0 && document.uri.scheme === 'file') this.#touch(pathOf(document));
    };
    this.#subscriptions = [
      vscode.workspace.onDidChangeTextDocument(({ document }) => changed(document)),
      vscode.workspace.onDidOpenTextDocument(changed),
      vscode.workspace.onDidCloseTextDocument(changed),
    ];
  }

  /** Follows exactly these files from now on, and looks again at those in `fresh`. */
  follow(paths: Set<string>, fresh: Iterable<string>): void {
    for (const [path, watcher] of this.#watchers)
      if (!paths.has(path) && this.#watchers.delete(path)) watcher.dispose();
    for (const path of paths) {
      if (this.#watchers.has(path)) continue;
      const name = basename(path).replace(/[[\]{}*?]/g, '?');
      const watcher = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(uriOf(dirname(path)), name));
      for (const on of [watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete]) on(() => this.#touch(path));
      this.#watchers.set(path, watcher);
    }
    for (const path of fresh) this.#touch(path);
  }

  dispose(): void {
    clearTimeout(this.#timer);
    vscode.Disposable.from(...this.#subscriptions, ...this.#watchers.values()).dispose();
  }

  #touch(path: string): void {
    if (!this.#watchers.has(path)) return;
    this.#stale.add(path);
    this.#timer ??= setTimeout(() => void this.#update(), SETTLE_MS);
  }

  async #update(): Promise<void> {
    for (const path of this.#stale) {
      this.#stale.delete(path);
      this.#anchors.update(path, await textOf(path).catch(() => undefined));
    }
    this.#timer = undefined;
  }
}

async function textOf(path: string): Promise<string | undefined> {
  const open = openDocuments().get(path);
  const onDisk = open?.isDirty ? undefined : readFromDisk(path);
  if (open && (open.isDirty || onDisk)) return open.getText();
  return onDisk && decodeFile(onDisk.bytes, encodingOf(path));
}
