import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { basename, join, sep } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { keyedQueue } from '../agent/turns.ts';
import { statIfPresent } from '../files/store.ts';
import { checkOut } from './check-out.ts';
import { markAsCopy } from './filters.ts';
import type { Repository } from './repository.ts';
import { git } from './run.ts';
import { isLarge, markClean, recordsForSpare, recycle, settingsOf, takeSpare } from './spares.ts';
import { inheritSparseness, mayBeSparse } from './sparse.ts';
import { mayHaveSubmodules } from './submodules.ts';
import { discardFolder, emptyIfHeld, folderBeside, moveToTrash, THOROUGHLY } from './trash.ts';

/** The worktree at `path`. Its folder name is unique, so git names its directory the same. */
export function worktreeAt(repository: Repository, path: string): Repository {
  return {
    root: path,
    gitDir: join(repository.commonDir, 'worktrees', basename(path)),
    commonDir: repository.commonDir,
  };
}

export function lazyMarkOf({ gitDir }: Repository): string {
  return join(gitDir, 'offshoot-lazy');
}

/** The index is written last, so a worktree without one was never fully checked out. A user's git can give a lazy one an index. */
export function isWhole(worktree: Repository): boolean {
  return (
    !!statIfPresent(worktree.root) &&
    !!statIfPresent(join(worktree.gitDir, 'index')) &&
    !statIfPresent(lazyMarkOf(worktree))
  );
}

/** Where a lazy worktree's files are while it is being made whole. */
export function asideOf(path: string): string {
  return join(folderBeside(path, 'aside'), basename(path));
}

/** Whether the three files that `register` writes are all that `git worktree add` would. */
export function isPlain(repository: Repository): boolean {
  const extras = [join(repository.gitDir, 'config.worktree'), join(repository.commonDir, 'reftable')];
  return !mayBeSparse(repository) && !extras.some((path) => statIfPresent(path));
}

const enqueue = keyedQueue();

/** `git worktree add` reads the records of all worktrees, and fails on one that is half written or half gone. */
function inTurn<T>({ commonDir }: Repository, work: () => Promise<T>): Promise<T> {
  return enqueue(commonDir, work);
}

const forGit = (path: string): string => path.replaceAll(sep, '/');

/** Makes an empty worktree at `path`, detached at `commit`, in place of any that is there. */
export async function register(repository: Repository, path: string, commit: string): Promise<Repository> {
  const worktree = worktreeAt(repository, path);
  await removeWorktree(repository, path, { reuse: true });
  await mkdir(path, { recursive: true });
  if (isPlain(repository) && /^[0-9a-f]{40,}$/.test(commit)) {
    mkdirSync(worktree.gitDir, { recursive: true });
    // The lock keeps git from pruning it while it has no `.git` file. Without `gitdir`, git passes the rest over.
    const records = {
      locked: 'Offshoot checks it out when it is needed',
      HEAD: commit,
      commondir: '../..',
      gitdir: forGit(join(path, '.git')),
    };
    for (const [name, text] of Object.entries(records)) writeFileSync(join(worktree.gitDir, name), `${text}\n`);
  } else {
    await inTurn(repository, () => git(repository, ['worktree', 'add', '--no-checkout', '--detach', path, commit]));
    await inheritSparseness(repository, worktree);
  }
  markAsCopy(worktree.gitDir, repository);
  return worktree;
}

/** Checks `commit` out at `path`, detached. */
export async function addWorktree(
  repository: Repository,
  path: string,
  commit: string,
  signal?: AbortSignal,
): Promise<void> {
  await fill(repository, await register(repository, path, commit), commit, { signal });
}

/** Makes an empty worktree whole. `last` may write over its files before it counts as that. */
export async function fill(
  original: Repository,
  copy: Repository,
  commit: string,
  { signal, last }: { signal?: AbortSignal; last?(): Promise<void> },
): Promise<void> {
  const inGitDir = (name: string): string => join(copy.gitDir, name);
  const indexFile = inGitDir(`offshoot-index-${randomUUID()}`);
  writeFileSync(inGitDir('offshoot-filling'), indexFile);
  const job = { original, copy, commit, indexFile, signal };
  // On Windows, any program can set a change time back, so a spare could not be trusted.
  const isReusable =
    process.platform !== 'win32' && isLarge(original) && isPlain(original) && !mayHaveSubmodules(original);
  const settings = isReusable && (await settingsOf(copy));
  const isReused = settings && (await takeSpare(job, settings));
  await checkOut(job);
  // A folder that was renamed holds files that are unchanged, but not where they belong.
  if (isReused) await git(copy, ['clean', '-ffdxq'], { indexFile, signal });
  // On Windows, git makes it a hidden file, which cannot be opened to be overwritten.
  rmSync(join(copy.root, '.git'), { force: true });
  writeFileSync(join(copy.root, '.git'), `gitdir: ${forGit(copy.gitDir)}\n`);
  if (settings) await markClean(job, settings);
  await last?.();
  if (readFileSync(inGitDir('offshoot-filling'), 'utf8') !== indexFile)
    throw new Refusal(`Another window is checking out ${copy.root}. Try again.`);
  renameSync(indexFile, inGitDir('index'));
  rmSync(inGitDir('locked'), { force: true });
}

/** Puts a worktree on `branch`, whose tip must hold the files that it has. They are not touched. */
export async function attachWorktree(worktree: Repository, branch: string): Promise<void> {
  const ref = `refs/heads/${branch}`;
  if (isWhole(worktree)) {
    // Without `-i`, git refuses to reset the entry of a changed file that is marked skip-worktree or assume-unchanged.
    const reset = ['read-tree', '--reset', '-i', ref];
    await Promise.all([git(worktree, ['symbolic-ref', 'HEAD', ref]), git(worktree, reset)]);
  } else {
    writeFileSync(join(worktree.gitDir, 'offshoot-head'), `ref: ${ref}\n`);
    renameSync(join(worktree.gitDir, 'offshoot-head'), join(worktree.gitDir, 'HEAD'));
  }
}

/**
 * Removes this worktree alone: `git worktree prune` would also forget the user's own on a drive that is not
 * mounted. The folder is moved aside at once, and deleted, or with `reuse` made a spare, while nobody waits.
 * `between` runs once git has forgotten it, which frees its branch, and while its folder is still there.
 */
export async function removeWorktree(
  repository: Repository,
  path: string,
  { reuse, between }: { reuse?: boolean; between?(): Promise<void> } = {},
): Promise<void> {
  const worktree = worktreeAt(repository, path);
  const records = reuse && isWhole(worktree) ? recordsForSpare(worktree) : undefined;
  if (statIfPresent(worktree.gitDir)) {
    await inTurn(repository, async () => {
      // In this order, what a crash leaves is taken for neither lazy nor whole, and git passes it over.
      for (const name of ['index', 'offshoot-lazy', 'gitdir', '.']) await rm(join(worktree.gitDir, name), THOROUGHLY);
    });
  }
  await between?.();
  if (statIfPresent(asideOf(path))) void discardFolder(moveToTrash(asideOf(path)));
  if (!statIfPresent(path)) return;
  try {
    if (records) recycle(moveToTrash(path), records);
    else void discardFolder(moveToTrash(path));
  } catch (error) {
    await emptyIfHeld(path, error);
  }
}
