import { copyFile, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { basename, dirname } from 'node:path/posix';
import { StampCache } from '../files/stamps.ts';
import { isDraft, statIfPresent } from '../files/store.ts';
import { providedIn } from './provided.ts';
import { type Checkout, git, nulTerminated, runGit } from './run.ts';
import { withScratch } from './scratch.ts';
import { initialisedIn, isUnder, type Submodule } from './submodules.ts';

// Paths here are bytes held in Latin-1 strings, so that a name which is not UTF-8 goes back to git as it came.

export interface StageOptions {
  maxUntrackedBytes?: number;
  /** The same limit for tracked files too. */
  maxChangedBytes?: number;
  /** Given an absolute path. Such a file stays as the checkout's own index has it. */
  isWithheld?(path: string): boolean;
  /** A commit whose files count for as long as they are on disk, even if they are now untracked and ignored. */
  keepTracking?: string;
  flattenRepositories?: boolean;
  /** Leaves every submodule a link. */
  keepLinks?: boolean;
}

/** A temporary index that holds a checkout's files as they are on disk, and what it could not hold. */
export interface Stage {
  indexFile: string;
  /** The initialised submodules. Nothing at or under their paths has been staged. */
  initialised: Submodule[];
  /** The submodules that stay links. */
  submodules: string[];
  repositories: string[];
  tooLarge: string[];
}

const readable = (path: string): string => Buffer.from(path, 'latin1').toString();

/** Works on a copy of the checkout's index, whose record of what is unchanged makes this fast. */
export function withStagedFiles<T>(
  checkout: Required<Checkout>,
  options: StageOptions,
  use: (stage: Stage) => Promise<T>,
): Promise<T> {
  return withScratch(async (scratch) => {
    const indexFile = join(scratch, 'index');
    await copyIndex(join(checkout.gitDir, 'index'), indexFile);
    return use({ indexFile, ...(await stageFiles(checkout, indexFile, options)) });
  });
}

export async function copyIndex(from: string, to: string): Promise<void> {
  const stats = statIfPresent(from);
  if (!stats) return;
  await copyFile(from, to);
  // Git re-reads files that are as new as the index. A newer copy would hide an edit made in that instant.
  await utimes(to, stats.atime, new Date(Math.floor(stats.mtimeMs)));
}

const unusualEntries = new StampCache<{ links: string[]; overlooked: string[] }>(16);

/** Listing a large index takes as long as comparing it with the disk, so that is done once for each version of it. */
function unusualEntriesOf(checkout: Required<Checkout>): ReturnType<typeof unusualEntries.get> {
  return unusualEntries.get(checkout.gitDir, async (dependOn) => {
    dependOn(join(checkout.gitDir, 'index'));
    const entries = (await runGit(checkout, ['ls-files', '-z', '--stage', '-v'])).stdout.toString('latin1');
    const like = (start: string): string[] =>
      [...entries.matchAll(new RegExp(`(?:^|\0)${start}[^\t]*\t([^\0]*)`, 'g'))].map((match) => match[1] ?? '');
    return { links: like('. 160000'), overlooked: like('[hsS] 1[02]') };
  });
}

async function stageFiles(
  checkout: Required<Checkout>,
  indexFile: string,
  options: StageOptions,
): Promise<Omit<Stage, 'indexFile'>> {
  const { maxChangedBytes = Infinity, maxUntrackedBytes = maxChangedBytes, keepTracking, isWithheld } = options;
  const list = async (...args: string[]): Promise<string[]> =>
    (await runGit(checkout, args, { indexFile })).stdout.toString('latin1').split('\0').slice(0, -1);
  const update = async (flags: string[], paths: string[]): Promise<void> => {
    const input = Buffer.from(nulTerminated(paths), 'latin1');
    if (paths.length > 0) await git(checkout, ['update-index', ...flags, '-z', '--stdin'], { indexFile, input });
  };
  const stat = (path: string): ReturnType<typeof statIfPresent> =>
    statIfPresent(Buffer.concat([Buffer.from(`${checkout.root}/`), Buffer.from(path, 'latin1')]));
  const isFile = (path: string): boolean => stat(path)?.isDirectory() === false;

  const [changes, untracked, unusual, untrackedSince] = await Promise.all([
    list('diff-files', '-z', '--name-status', '--ignore-submodules'),
    list('ls-files', '-z', '--others', '--exclude-standard'),
    unusualEntriesOf(checkout),
    keepTracking ? list('diff-index', '-z', '--cached', '--name-only', '--diff-filter=D', keepTracking) : [],
  ]);
  const links = [...new Set(unusual.links.map(readable))];
  const initialised = options.keepLinks ? [] : initialisedIn(checkout, links);
  const isOwn = (path: string): boolean =>
    !initialised.some((submodule) => isUnder(submodule.path, `${readable(path)}/`));
  // Git does not look at files marked assume-unchanged or skip-worktree, but the user sees them.
  const overlooked = unusual.overlooked.filter(isOwn).filter(isFile);
  const withStatus = (deleted: boolean): string[] =>
    changes.filter((_, at) => at % 2 === 1 && (changes[at - 1] === 'D') === deleted).filter(isOwn);
  // Removed by name, because a folder or a link may now stand where such a path led.
  await update(['--force-remove'], withStatus(true));
  if (initialised.length > 0)
    await update(
      ['--force-remove'],
      (await list('ls-files', '-z')).filter((path) => !isOwn(path)),
    );
  await update(['--no-assume-unchanged'], overlooked);
  await update(['--no-skip-worktree'], overlooked);

  const provided = new Set(providedIn(checkout));
  const isProvided = (path: string): boolean => path !== '.' && (provided.has(path) || isProvided(dirname(path)));
  const others = untracked.filter((path) => isOwn(path) && !isProvided(readable(path).replace(/\/$/, '')));
  const repositories = others.filter((path) => path.endsWith('/'));
  const files = others.filter((path) => !path.endsWith('/') && !isDraft(basename(path)));
  const inside = options.flattenRepositories
    ? await Promise.all(repositories.map((path) => filesOf(checkout, path)))
    : [];
  const changed = [
    withStatus(false),
    overlooked,
    [untrackedSince.filter(isOwn), ...inside].flat().filter(isFile),
  ].flat();
  const over = (limit: number, paths: string[]): string[] => paths.filter((path) => (stat(path)?.size ?? 0) > limit);
  const tooLarge = new Set([...over(maxUntrackedBytes, files), ...over(maxChangedBytes, changed)]);
  const isWanted = (path: string): boolean => !tooLarge.has(path) && !isWithheld?.(join(checkout.root, readable(path)));
  await update(['--add', '--remove', '--replace'], [...changed, ...files].filter(isWanted));
  return {
    initialised,
    submodules: links.filter((path) => !initialised.some((submodule) => isUnder(submodule.path, `${path}/`))),
    repositories: repositories.map(readable),
    tooLarge: [...tooLarge].map(readable),
  };
}

/** The files of a repository inside a checkout. The outer git directory lists them, so the inner one's config is never read. */
async function filesOf(outer: Checkout, folder: string): Promise<string[]> {
  const inner = { root: join(outer.root, readable(folder)), gitDir: outer.gitDir };
  const { stdout } = await withScratch((scratch) =>
    runGit(inner, ['ls-files', '-z', '--others', '--exclude-standard'], { indexFile: join(scratch, 'empty') }),
  );
  const paths = stdout
    .toString('latin1')
    .split('\0')
    .slice(0, -1)
    .map((path) => folder + path);
  return (await Promise.all(paths.map((path) => (path.endsWith('/') ? filesOf(outer, path) : [path])))).flat();
}
