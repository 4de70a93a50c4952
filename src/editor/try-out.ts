import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { isInside } from '../files/paths.ts';
import { guardFor } from '../guard/index.ts';
import type { Host } from '../host/host.ts';
import { pendingOf } from '../proposals/proposals.ts';
import { postInWorktree, visitsOf } from '../runs/places.ts';
import { reviewable } from '../runs/run.ts';
import type { WindowLease } from '../session/window.ts';
import { plain } from './platform.ts';

const SETTLE_MS = 500;

interface Visit {
  lease: WindowLease;
  watcher: vscode.Disposable;
  /** What has the worktree open. A window cannot be seen to close, so it counts until this one does. */
  guests: Set<vscode.Terminal | 'window'>;
}

/** Terminals and windows in proposals' worktrees. While one is open, edits there show at once, and clean-up keeps away. */
export class TryOuts implements vscode.Disposable {
  readonly #visits = new Map<string, Visit>();
  readonly #subscriptions: vscode.Disposable[];

  constructor(private readonly host: Host) {
    const { ledger, platform } = host;
    // A terminal outlasts a reload.
    const adopt = (terminal: vscode.Terminal): void =>
      void host.ready.then(
        () => this.#adopt(terminal),
        () => {},
      );
    vscode.window.terminals.forEach(adopt);
    this.#subscriptions = [
      vscode.window.onDidOpenTerminal(adopt),
      vscode.window.onDidChangeTerminalShellIntegration(({ terminal }) => adopt(terminal)),
      vscode.window.onDidCloseTerminal((terminal) => {
        for (const [id, { guests }] of this.#visits) if (guests.delete(terminal) && guests.size === 0) this.#leave(id);
      }),
      ledger.listeners.add((id) => {
        const run = ledger.find(id);
        if (!run || run.fate) this.#leave(id);
      }),
    ];
    // This window may itself be one that was opened on a worktree.
    for (const folder of platform.folders().filter((each) => isInside(dirname(platform.storageDir), each))) {
      let root = folder;
      while (basename(dirname(root)) !== 'worktrees' && dirname(root) !== root) root = dirname(root);
      if (dirname(root) === root) continue;
      const lease = visitsOf(root);
      lease.claim();
      this.#subscriptions.push({ dispose: () => lease.release() });
    }
  }

  async openTerminal(id: string): Promise<void> {
    const { cwd, env, guests } = await this.#enter(id);
    const name = plain(this.host.ledger.get(id).title);
    const terminal = vscode.window.createTerminal({ name, cwd, env, iconPath: new vscode.ThemeIcon('git-branch') });
    guests.add(terminal);
    terminal.show();
  }

  async openWindow(id: string): Promise<void> {
    const { cwd, guests } = await this.#enter(id);
    guests.add('window');
    await vscode.commands.executeCommand('vscode.openFolder', vscode.Uri.file(cwd), { forceNewWindow: true });
  }

  dispose(): void {
    for (const id of this.#visits.keys()) this.#leave(id);
    vscode.Disposable.from(...this.#subscriptions).dispose();
  }

  async #enter(id: string): Promise<{ cwd: string; env: Record<string, string>; guests: Visit['guests'] }> {
    const { proposals, furnisher, platform } = this.host;
    const { run, placement } = pendingOf(await proposals.refreshed(id));
    const { signal } = new AbortController();
    const guard = guardFor(this.host, postInWorktree(platform, run, placement, signal));
    // Asked about first, so that the proposal is not held while the question waits.
    await furnisher.setupCommand(placement.repository.root, run.folder, signal).catch(() => {});
    const { env, notices } = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: t('Preparing the worktree') },
      () => proposals.withRun(id, () => furnisher.furnish(guard, run.folder)).finally(guard.dispose),
    );
    for (const notice of notices) platform.warn(notice);
    return { cwd: guard.post.site.cwd, env, guests: this.#visitOf(id, placement.worktreePath).guests };
  }

  #adopt(terminal: vscode.Terminal): void {
    const where = terminal.shellIntegration?.cwd ?? (terminal.creationOptions as vscode.TerminalOptions).cwd;
    const cwd = typeof where === 'string' ? where : where?.fsPath;
    for (const { id, placement } of cwd ? this.host.ledger.open().filter(reviewable) : []) {
      if (cwd && placement && isInside(placement.worktreePath, cwd))
        this.#visitOf(id, placement.worktreePath).guests.add(terminal);
    }
  }

  #visitOf(id: string, worktreePath: string): Visit {
    const visit = this.#visits.get(id) ?? this.#visit(id, worktreePath);
    this.#visits.set(id, visit);
    return visit;
  }

  #visit(id: string, worktreePath: string): Visit {
    const { ledger, proposals } = this.host;
    const lease = visitsOf(worktreePath);
    lease.claim();
    let timer: NodeJS.Timeout | undefined;
    const refresh = (): void => {
      timer = undefined;
      const run = ledger.find(id);
      // Whatever stops this also stops an accept, which says so.
      if (run && reviewable(run)) proposals.refreshed(id).catch(() => {});
    };
    const changed = (): void => {
      timer ??= setTimeout(refresh, SETTLE_MS);
    };
    const files = vscode.workspace.createFileSystemWatcher(
      new vscode.RelativePattern(vscode.Uri.file(worktreePath), '**'),
    );
    const events = [files.onDidChange, files.onDidCreate, files.onDidDelete].map((on) => on(changed));
    const watcher = vscode.Disposable.from(files, ...events, { dispose: () => clearTimeout(timer) });
    return { lease, watcher, guests: new Set() };
  }

  #leave(id: string): void {
    const visit = this.#visits.get(id);
    this.#visits.delete(id);
    visit?.watcher.dispose();
    visit?.lease.release();
  }
}
