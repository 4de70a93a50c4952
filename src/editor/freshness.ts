import * as vscode from 'vscode';
import { realPath } from '../files/paths.ts';
import type { Host } from '../host/host.ts';

const SETTLE_MS = 700;

/** Has checks looked at again when the user's files or a checked proposal change. With none that hold, it watches nothing. */
export function watchFreshness({ checks, ledger }: Host): vscode.Disposable {
  const { freshness } = checks;
  /** Absent when anything may have changed. */
  let paths: Set<string> | undefined = new Set();
  let listening: vscode.Disposable | undefined;
  let timer: NodeJS.Timeout | undefined;

  const look = async (): Promise<void> => {
    const changed = paths && [...paths].map(realPath);
    [paths, timer] = [new Set(), undefined];
    if (freshness.watched().length > 0) listening ??= listen();
    await freshness.look(changed);
    if (freshness.watched().length > 0) return;
    listening?.dispose();
    listening = undefined;
  };
  const lookSoon = (): void => {
    timer ??= setTimeout(() => look().catch(() => {}), SETTLE_MS);
  };
  const changed = ({ scheme, fsPath }: vscode.Uri): void => {
    if (scheme !== 'file' || /[\\/]\.git([\\/]|$)/.test(fsPath)) return;
    paths?.add(fsPath);
    lookSoon();
  };
  const listen = (): vscode.Disposable => {
    const watcher = vscode.workspace.createFileSystemWatcher('**');
    return vscode.Disposable.from(
      watcher,
      ...[watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete].map((on) => on(changed)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => changed(document.uri)),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => changed(uri)),
    );
  };
  const following = ledger.listeners.add((id) => {
    if (!ledger.find(id)?.check || ledger.find(id)?.status === 'running') return;
    paths = undefined;
    lookSoon();
  });
  return vscode.Disposable.from(following, {
    dispose() {
      clearTimeout(timer);
      listening?.dispose();
    },
  });
}
