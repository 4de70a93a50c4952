import { join, resolve } from 'node:path';
import * as z from 'zod';
import { realPath, shortPath } from '../files/paths.ts';
import { StampCache } from '../files/stamps.ts';
import { statIfPresent } from '../files/store.ts';
import { GitFailure, git } from './run.ts';
import { ignoredAmong } from './snapshot.ts';

export const Repository = z.object({
  root: z.string(),
  gitDir: z.string(),
  /** Holds the objects and refs. It differs from `gitDir` when the checkout is itself a worktree. */
  commonDir: z.string(),
});
export type Repository = z.infer<typeof Repository>;

const atRoots = new StampCache<Repository | undefined>(16);

/** A folder that a repository ignores, as one of dotfiles in the home folder may, is in none. */
export async function findRepository(folder: string): Promise<Repository | undefined> {
  const config = join(folder, '.git', 'config');
  if (!statIfPresent(config)) return askGit(folder);
  // The usual case, in which nothing but that file can change the answer.
  const found = await atRoots.get(folder, (dependOn) => {
    dependOn(config);
    return askGit(folder);
  });
  return found && { ...found };
}

async function askGit(folder: string): Promise<Repository | undefined> {
  try {
    const answer = await git({ root: folder }, ['rev-parse', '--show-toplevel', '--git-dir', '--git-common-dir']);
    const [root, gitDir, commonDir] = answer.split('\n').map((path) => realPath(resolve(folder, path)));
    const repository = Repository.parse({ root, gitDir, commonDir });
    const ignored = root === folder ? [] : await ignoredAmong(repository, [shortPath(repository.root, folder)]);
    return ignored.length > 0 ? undefined : repository;
  } catch (error) {
    if (error instanceof GitFailure && error.fault === 'not-a-repository') return undefined;
    throw error;
  }
}

export async function initRepository(folder: string): Promise<void> {
  await git({ root: folder }, ['init']);
}

/** Where a branch is, and which checkout is on it, if any. */
export async function findBranch(repository: Repository, name: string): Promise<{ tip: string; checkedOutIn: string }> {
  const row = await git(repository, ['for-each-ref', '--format=%(objectname)%00%(worktreepath)', `refs/heads/${name}`]);
  const [tip = '', checkedOutIn = ''] = row.split('\0');
  return { tip, checkedOutIn };
}

/** Also drops any settings for it, such as those that the editor's Git view adds. One that is checked out stays. */
export async function deleteBranch(repository: Repository, name: string): Promise<void> {
  await git(repository, ['branch', '-D', name], { accept: (code) => code === 1 });
}

/** Points each ref at its commit, or deletes it, in one transaction. */
export async function updateRefs(repository: Repository, refs: Record<string, string | undefined>): Promise<void> {
  const lines = Object.entries(refs).map(([ref, commit]) => (commit ? `update ${ref} ${commit}\n` : `delete ${ref}\n`));
  await git(repository, ['update-ref', '--stdin'], { input: lines.join('') });
}
