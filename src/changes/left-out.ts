import { cp, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { ignoredAmong } from '../git/snapshot.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Holder } from './proposal.ts';

/**
 * Copies out work that no commit can hold, before the worktree goes: git-ignored files that the agent wrote
 * with its file tools, and whatever it put where a submodule belongs. Gives a notice of where they are.
 */
export async function keepLeftOut(holder: Holder, written: string[], submodules: string[]): Promise<string[]> {
  const worktree = worktreeAt(holder.repository, holder.worktreePath);
  const { root } = worktree;
  const filled: string[] = [];
  for (const path of submodules) if ((await readdir(join(root, path)).catch(() => [])).length > 0) filled.push(path);
  const outside = written.filter(
    (path) => statIfPresent(path) && !filled.some((folder) => isInside(join(root, folder), path)),
  );
  const paths = [
    ...(await ignoredAmong(
      worktree,
      outside.map((path) => shortPath(root, path)),
    )),
    ...filled,
  ];
  if (paths.length === 0) return [];
  const keep = join(dirname(dirname(root)), 'left-out', holder.id);
  for (const path of paths) await cp(join(root, path), join(keep, path), { recursive: true, verbatimSymlinks: true });
  return [`Not in the proposal, being git-ignored or in a submodule: ${paths.join(', ')}. There is a copy in ${keep}.`];
}
