import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { findRepository } from '../git/repository.ts';
import { removeWorktree } from '../git/worktree.ts';
import { windowOfWorktree, worktreesDirOf } from '../runs/places.ts';
import type { SupervisorParts } from './supervisor.ts';

/** Removes the worktrees that windows which are gone kept for their own use. */
export async function sweepWorktrees({
  platform,
  ledger,
  lease,
}: Pick<SupervisorParts, 'platform' | 'ledger' | 'lease'>): Promise<void> {
  const folder = worktreesDirOf(platform);
  for (const name of await readdir(folder).catch(() => [])) {
    const window = windowOfWorktree(name);
    if (!window || lease.isAlive(window)) continue;
    const open = await Promise.all(platform.folders().map(findRepository));
    const repositories = [...open, ...ledger.all().map(({ placement }) => placement?.repository)].flatMap(
      (each) => each ?? [],
    );
    for (const repository of new Map(repositories.map((each) => [each.commonDir, each])).values())
      await removeWorktree(repository, join(folder, name));
  }
}
