import { copyFile, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { type FileStore, statIfPresent } from '../files/store.ts';
import { type Checkout, git, gitFields, nulTerminated } from './run.ts';
import { withScratch } from './scratch.ts';
import { commitTree, setEntries } from './trees.ts';

const MAX_UNTRACKED_BYTES = 50 * 2 ** 20;

export interface Snapshot {
  commit: string;
  /** What the user should know about it. */
  notices: string[];
}

type OwnCheckout = Required<Checkout>;

/** Commits what the user sees (staged, unstaged, untracked and unsaved) without touching their index or HEAD. */
export async function takeSnapshot(checkout: OwnCheckout, store: FileStore): Promise<Snapshot> {
  const [head, { tree, notices }] = await Promise.all([
    git(checkout, ['rev-parse', '--quiet', '--verify', 'HEAD^{commit}'], { accept: (code) => code === 1 }),
    writeWorkingTree(checkout, { store, maxUntrackedBytes: MAX_UNTRACKED_BYTES }),
  ]);
  if (!head) notices.push('This repository has no commits yet, so the subagent started from the files as they are.');
  return { commit: await commitTree(checkout, tree, head || undefined, 'Working state'), notices };
}

/** Stores a checkout's files as a tree, through a copy of its index. */
export function writeWorkingTree(
  checkout: OwnCheckout,
  options: { store?: FileStore; maxUntrackedBytes?: number } = {},
): Promise<{ tree: string; notices: string[] }> {
  return withScratch(async (scratch) => {
    const indexFile = join(scratch, 'index');
    await copyIndex(join(checkout.gitDir, 'index'), indexFile);
    const { paths, notices } = await changedPaths(checkout, indexFile, options.maxUntrackedBytes ?? Infinity);
    if (paths.length > 0) {
      const input = nulTerminated(paths);
      await git(checkout, ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], { indexFile, input });
    }
    if (options.store) await addUnsaved(checkout, indexFile, options.store);
    return { tree: await git(checkout, ['write-tree'], { indexFile }), notices };
  });
}

async function copyIndex(from: string, to: string): Promise<void> {
  const stats = statIfPresent(from);
  if (!stats) return;
  await copyFile(from, to);
  // Git re-reads files that are as new as the index. A newer copy would hide an edit made in that instant.
  await utimes(to, stats.atime, new Date(Math.floor(stats.mtimeMs)));
}

async function changedPaths(
  checkout: OwnCheckout,
  indexFile: string,
  maxUntrackedBytes: number,
): Promise<{ paths: string[]; notices: string[] }> {
  const [tracked, untracked] = await Promise.all([
    gitFields(checkout, ['diff-files', '-z', '--name-status', '--ignore-submodules'], { indexFile }),
    gitFields(checkout, ['ls-files', '-z', '--others', '--exclude-standard'], { indexFile }),
  ]);
  const deleted: string[] = [];
  const present: string[] = [];
  for (let i = 0; i < tracked.length; i += 2) (tracked[i] === 'D' ? deleted : present).push(tracked[i + 1] ?? '');
  // Removed by name, because a folder or a link may now stand where such a path led.
  if (deleted.length > 0) {
    await git(checkout, ['update-index', '--force-remove', '-z', '--stdin'], {
      indexFile,
      input: nulTerminated(deleted),
    });
  }
  const notices: string[] = [];
  for (const path of untracked) {
    if (path.endsWith('/')) notices.push(`${path} was left out: it is a git repository of its own.`);
    else if ((statIfPresent(join(checkout.root, path))?.size ?? 0) <= maxUntrackedBytes) present.push(path);
    else notices.push(`${path} was left out: it is untracked and over ${maxUntrackedBytes / 2 ** 20} MB.`);
  }
  return { paths: present, notices };
}

async function addUnsaved(checkout: OwnCheckout, indexFile: string, store: FileStore): Promise<void> {
  const unsaved = store.unsavedPaths().filter((path) => isInside(checkout.root, path));
  if (unsaved.length === 0) return;
  const paths = unsaved.map((path) => shortPath(checkout.root, path));
  // Only what the index now holds: that leaves out ignored files and those of other repositories.
  const listing = ['ls-files', '-z', '--stage', '--', ...paths.map((path) => `:(literal)${path}`)];
  const modes = new Map(
    (await gitFields(checkout, listing, { indexFile })).map((row) => [
      row.slice(row.indexOf('\t') + 1),
      row.slice(0, 6),
    ]),
  );
  const notOnDisk = paths.filter((path) => !statIfPresent(join(checkout.root, path)));
  const ignored = new Set(await ignoredAmong(checkout, notOnDisk));
  for (const path of notOnDisk) if (!ignored.has(path)) modes.set(path, '100644');

  const entries = await Promise.all(
    paths.map(async (path) => {
      const mode = modes.get(path);
      const state = mode && (await store.read(join(checkout.root, path)));
      if (!state) return [];
      const oid = await git(checkout, ['hash-object', '-w', '--stdin', `--path=${path}`], { input: state.bytes });
      return [{ path, blob: { mode, oid } }];
    }),
  );
  await setEntries(checkout, indexFile, entries.flat());
}

export async function ignoredAmong(checkout: Checkout, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  // 1 is "none of them"; 128 is a path inside a submodule, after which the answer so far stands.
  const options = { input: nulTerminated(paths.map((path) => `./${path}`)), accept: () => true };
  return (await gitFields(checkout, ['check-ignore', '-z', '--stdin'], options)).map((path) => path.slice(2));
}
