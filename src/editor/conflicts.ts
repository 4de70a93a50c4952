import * as vscode from 'vscode';
import { queue } from '../agent/turns.ts';
import type { Host } from '../host/host.ts';
import { isActive } from '../runs/run.ts';
import { PathWatcher } from './path-watcher.ts';

const SETTLE_MS = 300;

/** Keeps the conflicts of pending proposals up to date with the ledger and with what the user types. */
export function watchConflicts({ conflicts, ledger, platform }: Host): vscode.Disposable {
  const watcher = new PathWatcher(SETTLE_MS, (path) => conflicts.check(path));
  let timer: NodeJS.Timeout | undefined;
  const inTurn = queue();
  const sync = async (): Promise<void> => {
    timer = undefined;
    const { paths, stale } = await conflicts.sync();
    watcher.follow(paths, stale);
  };
  const changed = ledger.listeners.add((id) => {
    const run = ledger.find(id);
    if (!run || (isActive(run) && !run.proposal)) return;
    timer ??= setTimeout(() => {
      inTurn(sync).catch((error: Error) => platform.warn(error.message));
    }, SETTLE_MS);
  });
  return vscode.Disposable.from(watcher, changed, { dispose: () => clearTimeout(timer) });
}
