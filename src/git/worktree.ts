import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { statIfPresent } from '../files/store.ts';
import { checkOut } from './check-out.ts';
import type { Repository } from './repository.ts';
import { git } from './run.ts';

const THOROUGHLY = { recursive: true, force: true, maxRetries: 3 };

/** The worktree at `path`. Its folder name is unique, so git names its directory the same. */
export function worktreeAt(repository: Repository, path: string): Repository {
  return {
    root: path,
    gitDir: join(repository.commonDir, 'worktrees', basename(path)),
    commonDir: repository.commonDir,
  };
}

/** The index is written last, so a worktree without one was never fully checked out. */
export function isWhole(worktree: Repository): boolean {
  return !!statIfPresent(worktree.root) && !!statIfPresent(join(worktree.gitDir, 'index'));
}

const queues = new Map<string, Promise<unknown>>();

/** `git worktree add` reads the records of all worktrees, and fails on one that is half written or half gone. */
function inTurn<T>({ commonDir }: Repository, work: () => Promise<T>): Promise<T> {
  const done = (queues.get(commonDir) ?? Promise.resolve()).then(work, work);
  queues.set(commonDir, done);
  return done;
}

/** Checks `commit` out at `path`, detached. */
export async function addWorktree(
  repository: Repository,
  path: string,
  commit: string,
  signal?: AbortSignal,
): Promise<void> {
  await removeWorktree(repository, path);
  await mkdir(dirname(path), { recursive: true });
  await inTurn(repository, () => git(repository, ['worktree', 'add', '--no-checkout', '--detach', path, commit]));
  await checkOut({ original: repository, copy: worktreeAt(repository, path), commit, signal });
}

/** Puts a worktree on `branch`, whose tip must hold the files that it has. They are not touched. */
export async function attachWorktree(worktree: Repository, branch: string): Promise<void> {
  await Promise.all([
    git(worktree, ['symbolic-ref', 'HEAD', `refs/heads/${branch}`]),
    git(worktree, ['read-tree', '--reset', `refs/heads/${branch}`]),
  ]);
}

/**
 * Removes this worktree alone: `git worktree prune` would also forget the user's own on a drive that is not
 * mounted. The folder is moved aside at once, and deleted while nobody waits.
 */
export async function removeWorktree(repository: Repository, path: string): Promise<void> {
  await unregisterWorktree(repository, path);
  if (!statIfPresent(path)) return;
  const aside = join(trashBeside(dirname(path)), randomUUID());
  await mkdir(dirname(aside), { recursive: true });
  await rename(path, aside);
  void discardFolder(aside);
}

/** Has git forget a worktree, which frees its branch. Its folder stays. */
export async function unregisterWorktree(repository: Repository, path: string): Promise<void> {
  const { gitDir } = worktreeAt(repository, path);
  if (!statIfPresent(gitDir)) return;
  await inTurn(repository, async () => {
    // The index first, so that what a crash leaves is not taken for whole. Without `gitdir`, git passes the rest over.
    for (const name of ['index', 'gitdir', '.']) await rm(join(gitDir, name), THOROUGHLY);
  });
}

/** Deletes what a window that closed too soon left in the trash. */
export async function emptyTrash(worktreesFolder: string): Promise<void> {
  const trash = trashBeside(worktreesFolder);
  for (const name of await readdir(trash).catch(() => [])) await discardFolder(join(trash, name));
}

function trashBeside(worktreesFolder: string): string {
  return join(dirname(worktreesFolder), 'trash');
}

/** What cannot be deleted now is tried again at the next start. */
function discardFolder(path: string): Promise<void> {
  return rm(path, THOROUGHLY).catch(() => {});
}
