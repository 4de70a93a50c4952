import { cp, mkdir, readdir, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { gitFields } from '../git/run.ts';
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
  const keep = leftOutDirOf(holder);
  for (const path of paths) await cp(join(root, path), join(keep, path), { recursive: true, verbatimSymlinks: true });
  return [`Not in the proposal, being git-ignored or in a submodule: ${paths.join(', ')}. There is a copy in ${keep}.`];
}

/** Moves out of a worktree the files that only a rejected `.gitignore` rule kept out of its proposal. */
export async function setAsideUntracked(holder: Holder, except: string[]): Promise<void> {
  const worktree = worktreeAt(holder.repository, holder.worktreePath);
  const exposed = await gitFields(worktree, ['ls-files', '-z', '--others', '--exclude-standard']);
  const keep = join(leftOutDirOf(holder), String(Date.now()));
  for (const path of exposed.filter((each) => !except.includes(each))) {
    await mkdir(dirname(join(keep, path)), { recursive: true });
    await rename(join(worktree.root, path), join(keep, path));
  }
}

function leftOutDirOf({ worktreePath, id }: Holder): string {
  return join(dirname(dirname(worktreePath)), 'left-out', id);
}
