import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isInside, realPath } from '../files/paths.ts';
import { readFromDisk, statIfPresent } from '../files/store.ts';
import { commonDirOf, originalOf } from './filters.ts';
import { type Checkout, git } from './run.ts';

// Offshoot's commits hold the files of an initialised submodule in place of its link, so they are proposed and
// merged like any others. Only line endings and filters differ: those are the submodule's own.

const MODULES = 'offshoot-modules';

export interface Submodule extends Required<Checkout> {
  /** From the root of the checkout that holds it. */
  path: string;
}

export const objectsOf = ({ gitDir }: Required<Checkout>): string => join(commonDirOf(gitDir), 'objects');

export const isUnder = (folder: string, path: string): boolean => path.startsWith(`${folder}/`);

/** Where a worktree keeps the git directory of its copy of a submodule. */
export function privateGitDir({ gitDir }: Required<Checkout>, path: string): string {
  return join(gitDir, MODULES, encodeURIComponent(path));
}

/** Starts no process, so that a repository without submodules pays nothing for them. */
export function mayHaveSubmodules({ root, gitDir }: Required<Checkout>): boolean {
  return !!statIfPresent(originalOf(gitDir) ? join(gitDir, MODULES) : join(root, '.gitmodules'));
}

/** The initialised submodule at `path`, if there is one. In a worktree, no file of the agent's has a say in that. */
function submoduleAt(checkout: Required<Checkout>, path: string): Submodule | undefined {
  const root = join(checkout.root, path);
  if (!statIfPresent(root)?.isDirectory() || realPath(root) !== join(realPath(checkout.root), path)) return undefined;
  const gitDir = originalOf(checkout.gitDir) ? privateGitDir(checkout, path) : gitDirIn(root);
  const isOwn = originalOf(checkout.gitDir) || isKeptBy(checkout, gitDir);
  return isOwn && statIfPresent(join(gitDir, 'HEAD')) ? { path, root, gitDir } : undefined;
}

export function registersSubmodules(commonDir: string): boolean {
  return /^\s*\[submodule /im.test(readFromDisk(join(commonDir, 'config'))?.bytes.toString() ?? '');
}

/** A git directory anywhere else could have been made by a sandboxed command, with filters that would then run outside. */
function isKeptBy({ gitDir }: Required<Checkout>, inner: string): boolean {
  const commonDir = commonDirOf(gitDir);
  return (
    registersSubmodules(commonDir) &&
    [gitDir, commonDir].some((dir) => isInside(join(realPath(dir), 'modules'), realPath(inner)))
  );
}

/** `links` are those of the checkout's index. A worktree's has the submodules' files instead, so it goes by its records. */
export function initialisedIn(checkout: Required<Checkout>, links: string[]): Submodule[] {
  if (!mayHaveSubmodules(checkout)) return [];
  const paths = originalOf(checkout.gitDir)
    ? readdirSync(join(checkout.gitDir, MODULES)).map(decodeURIComponent)
    : links;
  return paths.flatMap((path) => submoduleAt(checkout, path) ?? []);
}

function gitDirIn(root: string): string {
  const dotGit = join(root, '.git');
  if (!statIfPresent(dotGit)?.isFile()) return dotGit;
  return resolve(root, readFileSync(dotGit, 'utf8').replace(/^gitdir: |\s+$/g, ''));
}

/** The outermost initialised submodule that holds the file at `path`. */
function submoduleAround(checkout: Required<Checkout>, path: string): Submodule | undefined {
  for (let end = path.indexOf('/'); end > 0; end = path.indexOf('/', end + 1)) {
    const submodule = submoduleAt(checkout, path.slice(0, end));
    if (submodule) return submodule;
  }
  return undefined;
}

/** The checkout whose settings apply to a file, and the file's name there. Objects still come from `checkout`. */
interface Home {
  checkout: Checkout;
  path: string;
  objects?: string;
}

export function homeOf(checkout: Checkout, path: string): Home {
  const { root, gitDir } = checkout;
  if (!gitDir || !mayHaveSubmodules({ root, gitDir })) return { checkout, path };
  const submodule = submoduleAround({ root, gitDir }, path);
  if (!submodule) return { checkout, path };
  return { ...homeOf(submodule, path.slice(submodule.path.length + 1)), objects: objectsOf({ root, gitDir }) };
}

/** Files grouped by the checkout whose settings apply to them, each with its `name` there. */
export function byHome<T extends { path: string }>(
  checkout: Checkout,
  files: T[],
): (Omit<Home, 'path'> & { files: (T & { name: string })[] })[] {
  const groups = new Map<string, Home & { files: (T & { name: string })[] }>();
  for (const file of files) {
    const home = homeOf(checkout, file.path);
    const group = groups.get(home.checkout.root) ?? { ...home, files: [] };
    groups.set(home.checkout.root, group);
    group.files.push({ ...file, name: home.path });
  }
  return [...groups.values()];
}

/** The initialised submodules of a checkout, by its own index. */
export async function submodulesOf(checkout: Required<Checkout>): Promise<Submodule[]> {
  if (!mayHaveSubmodules(checkout)) return [];
  const listing = await git(checkout, ['ls-files', '-z', '--stage']);
  const links = [...listing.matchAll(/(?:^|\0)160000 [^\t]*\t([^\0]*)/g)].map(([, path = '']) => path);
  return initialisedIn(checkout, [...new Set(links)]);
}

/** The tree that `treeish` has at `path`, if any. */
export async function subtreeOf(checkout: Checkout, treeish: string, path: string): Promise<string | undefined> {
  return /^\d+ tree (\w+)/.exec(await git(checkout, ['ls-tree', treeish, '--', `:(literal)${path}`]))?.[1];
}

/** Gives `to` those of the blobs that it lacks, in one pack. */
export async function copyBlobs(from: Checkout, to: Required<Checkout>, oids: string[]): Promise<void> {
  // Git's own list of what is missing, in a partial clone, would try to fetch each one.
  const args = ['rev-list', '--objects', '--no-object-names', '--missing=allow-any', '--ignore-missing', '--stdin'];
  const lines = (ids: string[]): string => ids.map((oid) => `${oid}\n`).join('');
  const present = new Set((await git(to, args, { input: lines(oids) })).split('\n'));
  const missing = oids.filter((oid) => !present.has(oid));
  if (missing.length === 0) return;
  const pack = join(objectsOf(to), 'pack', 'pack');
  await git(from, ['pack-objects', '--quiet', '--window=0', pack], { input: lines(missing) });
}
