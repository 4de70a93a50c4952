import * as vscode from 'vscode';
import { realPath, upToRepositoryRoot } from '../files/paths.ts';
import type { Host } from '../host/host.ts';

const SETTLE_MS = 700;

/** Has checks looked at again when the user's files or a checked proposal change. With none that hold, it watches nothing. */
export function watchFreshness({ checks, ledger, platform }: Host): vscode.Disposable {
  const { freshness } = checks;
  /** Absent when anything may have changed. */
  let paths: Set<string> | undefined = new Set();
  let listening: vscode.Disposable | undefined;
  let timer: NodeJS.Timeout | undefined;

  const look = async (): Promise<void> => {
    const changed = paths && realPathsOf(paths);
    [paths, timer] = [new Set(), undefined];
    if (freshness.watched().length > 0) listening ??= listen();
    await freshness.look({ paths: changed });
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
    // The workspace may be only a part of its repository.
    const above = platform.folders().flatMap((folder) => upToRepositoryRoot(folder).slice(1).slice(-1));
    const patterns = ['**', ...above.map((root) => new vscode.RelativePattern(vscode.Uri.file(root), '**'))];
    const watchers = patterns.map((pattern) => vscode.workspace.createFileSystemWatcher(pattern));
    return vscode.Disposable.from(
      ...watchers,
      ...watchers.flatMap((each) => [each.onDidChange, each.onDidCreate, each.onDidDelete].map((on) => on(changed))),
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

/** Nothing if one cannot be followed, such as a link to itself: then anything may have changed. */
function realPathsOf(paths: Set<string>): string[] | undefined {
  try {
    return [...paths].map(realPath);
  } catch {
    return undefined;
  }
}
