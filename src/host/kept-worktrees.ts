import { lstat, readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { isInside } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { emptyTrash } from '../git/spares.ts';
import { removeWorktree } from '../git/worktree.ts';
import { Proposals } from '../proposals/proposals.ts';
import { Receipts } from '../proposals/receipts.ts';
import { Ledger } from '../runs/ledger.ts';
import { visitsOf, worktreesDirOf } from '../runs/places.ts';
import { isActive, type Placement, type Run } from '../runs/run.ts';
import { WindowLease } from '../session/window.ts';
import { sweepWorktrees } from '../subagents/sweep.ts';
import type { Host } from './host.ts';

export interface KeptWorktree {
  path: string;
  title: string;
  /** The user's folder that it is a copy of. */
  folder: string;
  /** Why it cannot be cleaned up now. */
  inUse?: string;
  /** Its repository is gone, so no ref can hold its changes. */
  isOrphan: boolean;
  /** Saves its changes under the proposal's ref, and removes it. It is checked out again when it is next needed. */
  cleanUp(): Promise<void>;
}

type Books = Pick<Host, 'platform' | 'ledger' | 'lease' | 'proposals'>;

/**
 * The worktrees of runs, in this workspace and in all others, which may never be opened again. Only what a ledger
 * names is listed, so none that the user made ever is.
 */
export async function listWorktrees(host: Host): Promise<KeptWorktree[]> {
  const { storageDir } = host.platform;
  const all = dirname(storageDir);
  const others = (await readdir(all).catch(() => []))
    .map((name) => join(all, name))
    .filter((dir) => dir !== storageDir);
  const kept: KeptWorktree[] = [];
  for (const books of [host, ...others.map((dir) => booksOf(host, dir))]) {
    // A window that crashed leaves its spares.
    if (books !== host && books.lease.others().length === 0) void emptyTrash(worktreesDirOf(books.platform));
    if ((await readdir(worktreesDirOf(books.platform)).catch(() => [])).length === 0) continue;
    await books.ledger.load();
    await sweepWorktrees(books);
    for (const run of books.ledger.all()) {
      if (run.placement && statIfPresent(run.placement.worktreePath)) kept.push(keptOf(books, run, run.placement));
    }
  }
  return kept;
}

function booksOf(host: Host, storageDir: string): Books {
  const platform = { ...host.platform, storageDir };
  const ledger = new Ledger(join(storageDir, 'runs.jsonl'), platform.warn);
  const lease = new WindowLease(join(storageDir, 'windows'));
  return {
    platform,
    ledger,
    lease,
    proposals: new Proposals(ledger, new Receipts(platform, ledger, lease), platform.warn),
  };
}

function keptOf({ platform, ledger, lease, proposals }: Books, run: Run, placement: Placement): KeptWorktree {
  const { repository, worktreePath: path } = placement;
  const isOrphan = !statIfPresent(repository.commonDir);
  const useOf = (): string | undefined => {
    if (isActive(ledger.get(run.id)))
      return lease.isAlive(run.window) ? 'Running' : 'Interrupted: open its folder first';
    if (visitsOf(path).others().length > 0) return 'Open in a window or terminal';
    // Which of its proposals that window has open cannot be told from here.
    return lease.others().length > 0 ? 'Its workspace is open in another window' : undefined;
  };
  return {
    path,
    title: run.title,
    folder: run.folder,
    inUse: useOf(),
    isOrphan,
    async cleanUp() {
      const use = useOf();
      if (use) throw new Refusal(`${basename(path)} was left alone. ${use}.`);
      if (platform.store.unsavedPaths().some((file) => isInside(path, file)))
        throw new Refusal(`The worktree of "${run.title}" has unsaved files, and was left alone.`);
      await (isOrphan
        ? removeWorktree(repository, path)
        : proposals.withRun(run.id, () => removeWorktree(repository, path)));
    },
  };
}

/** In bytes. What vanishes meanwhile counts as nothing. */
export async function diskUseOf(path: string, signal: AbortSignal): Promise<number> {
  const entries = signal.aborted ? [] : await readdir(path, { withFileTypes: true }).catch(() => []);
  const sizes = await Promise.all(entries.map(({ name }) => lstat(join(path, name)).catch(() => undefined)));
  let bytes = sizes.reduce((sum, stats) => sum + (stats ? stats.blocks * 512 || stats.size : 0), 0);
  for (const entry of entries) if (entry.isDirectory()) bytes += await diskUseOf(join(path, entry.name), signal);
  return bytes;
}
