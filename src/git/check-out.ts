import { cp, mkdir, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { statIfPresent } from '../files/store.ts';
import { commonDirOf, markAsCopy } from './filters.ts';
import { type Checkout, git, gitFields, nulTerminated } from './run.ts';
import { mayBeSparse } from './sparse.ts';
import { objectsOf, privateGitDir, type Submodule, submodulesOf, subtreeOf } from './submodules.ts';
import { commitTree, setEntries } from './trees.ts';

interface Job {
  original: Required<Checkout>;
  copy: Required<Checkout>;
  commit: string;
  /** It becomes the copy's own index only once the copy is whole. */
  indexFile: string;
  signal?: AbortSignal;
}

let writing = 0;

/** Writes the files of `commit` into a copy of the user's checkout, which is empty or has only what `indexFile` lists. */
export async function checkOut({ original, copy, commit, indexFile, signal }: Job): Promise<void> {
  const options = { indexFile, signal };
  const submodules = await submodulesHeld(original, copy, commit);
  let ownFiles = commit;
  if (submodules.length > 0) {
    // With links in their place, git leaves the submodules' files to be written by their own rules.
    const links = submodules.map(({ submodule, tree }) => ({
      path: submodule.path,
      blob: { mode: '160000', oid: tree },
    }));
    const linked = { indexFile: `${indexFile}-linked` };
    await git(copy, ['read-tree', commit], linked);
    await setEntries(copy, linked.indexFile, links);
    ownFiles = await git(copy, ['write-tree', '--missing-ok'], linked);
  }
  // Git's own helpers only get in each other's way when several checkouts share the cores.
  const config = { 'checkout.workers': writing++ === 0 ? '0' : '1' };
  await git(copy, ['read-tree', '--reset', '-u', ownFiles], { ...options, config }).finally(() => writing--);
  if (mayBeSparse(copy)) await addChangedOutsideCone({ original, copy, commit: ownFiles, indexFile, signal });
  for (const { submodule, tree } of submodules) {
    const inner = await copySubmodule(submodule, copy, tree);
    // An earlier try that was killed, or that outlived its window, may still have the lock of its own index.
    const draft = join(inner.copy.gitDir, basename(indexFile));
    await checkOut({ original: submodule, ...inner, indexFile: draft, signal });
    await rename(draft, join(inner.copy.gitDir, 'index'));
  }
  if (submodules.length > 0) await git(copy, ['read-tree', '--reset', commit], options);
}

/** The user's submodules whose files `commit` holds. */
async function submodulesHeld(
  original: Required<Checkout>,
  copy: Checkout,
  commit: string,
): Promise<{ submodule: Submodule; tree: string }[]> {
  const held = [];
  for (const submodule of await submodulesOf(original)) {
    const tree = await subtreeOf(copy, commit, submodule.path);
    if (tree) held.push({ submodule, tree });
  }
  return held;
}

/** A sparse checkout would hide the files that the user, or an earlier run, has written outside it. */
async function addChangedOutsideCone({ original, copy, commit, indexFile, signal }: Job): Promise<void> {
  const compare = ['diff-tree', '-r', '-z', '--name-only', '--diff-filter=d', '--ignore-submodules', 'HEAD', commit];
  // 128 is a repository with no commits.
  const changed = await gitFields(original, compare, { accept: (code) => code === 128 });
  const hidden = changed.filter((path) => !statIfPresent(join(copy.root, path)));
  const options = { indexFile, signal, input: nulTerminated(hidden) };
  if (hidden.length === 0) return;
  await git(copy, ['update-index', '--no-skip-worktree', '-z', '--stdin'], options);
  await git(copy, ['checkout-index', '-u', '-z', '--stdin'], options);
}

/** A repository of its own for the submodule's folder, which borrows the user's objects and settings and changes neither. */
async function copySubmodule(
  submodule: Submodule,
  outer: Required<Checkout>,
  tree: string,
): Promise<Pick<Job, 'copy' | 'commit'>> {
  const copy = { root: join(outer.root, submodule.path), gitDir: privateGitDir(outer, submodule.path) };
  const source = commonDirOf(submodule.gitDir);
  const quoted = (path: string): string => `"${path.replace(/["\\]/g, '\\$&')}"`;
  const config = [
    `[lfs]\nstorage = ${quoted(join(source, 'lfs'))}`,
    `[include]\npath = ${quoted(join(source, 'config'))}`,
    `[core]\nbare = false\nsparseCheckout = false\nrepositoryFormatVersion = 1`,
    `[extensions]\nobjectFormat = ${tree.length === 40 ? 'sha1' : 'sha256'}`,
  ];
  for (const folder of ['objects/info', 'objects/pack', 'refs']) {
    await mkdir(join(copy.gitDir, folder), { recursive: true });
  }
  for (const name of ['info/attributes', 'info/exclude', 'shallow']) {
    if (statIfPresent(join(source, name))) await cp(join(source, name), join(copy.gitDir, name), { dereference: true });
  }
  const write = (name: string, lines: string[]): Promise<void> =>
    writeFile(join(copy.gitDir, name), `${lines.join('\n')}\n`);
  await write('config', config);
  await write('objects/info/alternates', [objectsOf(submodule), objectsOf(outer)]);
  await write('HEAD', ['ref: refs/heads/unborn']);
  await mkdir(copy.root, { recursive: true });
  await writeFile(join(copy.root, '.git'), `gitdir: ${copy.gitDir}\n`);
  const head = await git(submodule, ['rev-parse', '--quiet', '--verify', 'HEAD'], { accept: (code) => code === 1 });
  const commit = await commitTree(copy, tree, head || undefined, 'Working state');
  await write('HEAD', [commit]);
  markAsCopy(copy.gitDir, submodule);
  return { copy, commit };
}
