import { basename } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import * as vscode from 'vscode';
import { realPath } from '../files/paths.ts';

const AT_ONCE = 100;

/** Calls `look` for a file soon after it changes: typed in, reloaded, or written on disk while it is closed. */
export class PathWatcher implements vscode.Disposable {
  #paths = new Set<string>();
  #names = new Set<string>();
  readonly #stale = new Set<string>();
  #listening: vscode.Disposable | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly settleMs: number,
    private readonly look: (path: string) => Promise<void>,
  ) {}

  /** Follows exactly these real paths from now on, and looks again at those in `stale`. With none, it costs nothing. */
  follow(paths: Set<string>, stale: Iterable<string>): void {
    this.#paths = paths;
    this.#names = new Set([...paths].map((path) => basename(path)));
    if (paths.size > 0) {
      this.#listening ??= this.#listen();
    } else {
      this.#listening?.dispose();
      this.#listening = undefined;
    }
    for (const path of stale) this.#touch(path);
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#listening?.dispose();
  }

  #listen(): vscode.Disposable {
    const changed = ({ scheme, fsPath }: vscode.Uri): void => {
      if (scheme === 'file' && this.#names.has(basename(fsPath))) this.#touch(realPath(fsPath));
    };
    const watcher = vscode.workspace.createFileSystemWatcher('**');
    return vscode.Disposable.from(
      watcher,
      ...[watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete].map((on) => on(changed)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => changed(document.uri)),
      vscode.workspace.onDidOpenTextDocument(({ uri }) => changed(uri)),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => changed(uri)),
    );
  }

  #touch(path: string): void {
    if (!this.#paths.has(path)) return;
    this.#stale.add(path);
    this.#timer ??= setTimeout(() => void this.#lookAtStale(), this.settleMs);
  }

  /** Many at a time, so that their merges share processes. One that cannot be read now is looked at again when it next changes. */
  async #lookAtStale(): Promise<void> {
    for (const all = [...this.#stale]; all.length > 0; await nextTick()) {
      const paths = all.splice(0, AT_ONCE);
      for (const path of paths) this.#stale.delete(path);
      await Promise.allSettled(paths.map((path) => this.look(path)));
    }
    this.#timer = undefined;
    for (const path of this.#stale) this.#touch(path);
  }
}
