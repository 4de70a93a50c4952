import { cp, mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { realPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { markProvided, providedIn } from '../git/provided.ts';
import type { Repository } from '../git/repository.ts';
import { recordsOf } from './dependencies.ts';
import { isDependency } from './kinds.ts';

/**
 * Has a worktree made anew, carrying over nothing but its copies of dependencies. A `refresh` then has only to undo
 * what was changed in them.
 */
export async function remakeAround(
  origin: Repository,
  worktree: Repository,
  remake: () => Promise<void>,
): Promise<void> {
  const records = recordsOf({ worktree });
  if (!statIfPresent(records)) return remake();
  // A command, or a proposal, may have put a link on the way that leads into the user's own folders.
  const isDirect = (path: string): boolean => realPath(join(worktree.root, path)) === join(worktree.root, path);
  const kept = [...new Set(providedIn(worktree))]
    .filter((path) => isDependency(origin.root, path))
    .filter((path) => isDirect(path) && statIfPresent(join(worktree.root, path)));
  const aside = `${worktree.root}-aside`;
  const heldAt = (at: number): string => join(aside, String(at));
  await mkdir(aside, { recursive: true });
  try {
    for (const [at, path] of kept.entries()) await rename(join(worktree.root, path), heldAt(at));
    await cp(records, join(aside, 'records'), { recursive: true });
    await remake();
    markProvided(worktree, kept);
    await cp(join(aside, 'records'), records, { recursive: true });
    for (const [at, path] of kept.entries()) {
      const to = join(worktree.root, path);
      if (isDirect(path) && statIfPresent(dirname(to))?.isDirectory() && !statIfPresent(to))
        await rename(heldAt(at), to);
    }
  } finally {
    await rm(aside, { recursive: true, force: true });
  }
}
