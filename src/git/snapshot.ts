import { join } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { type FileStore, statIfPresent } from '../files/store.ts';
import { type Checkout, git, gitFields, nulTerminated } from './run.ts';
import { type Stage, withStagedFiles } from './stage.ts';
import { commitTree, setEntries, writeBlob } from './trees.ts';

const MAX_UNTRACKED_BYTES = 50 * 2 ** 20;
const MAX_NAMES_IN_NOTICE = 5;

export interface Snapshot {
  commit: string;
  /** What the user and the agent should know about it. */
  notices: string[];
}

/** Commits what the user sees (staged, unstaged, untracked and unsaved) without touching their index or HEAD. */
export async function takeSnapshot(checkout: Required<Checkout>, store: FileStore): Promise<Snapshot> {
  const [head, { tree, notices }] = await Promise.all([
    git(checkout, ['rev-parse', '--quiet', '--verify', 'HEAD^{commit}'], { accept: (code) => code === 1 }),
    withStagedFiles(checkout, { maxUntrackedBytes: MAX_UNTRACKED_BYTES }, async (stage) => {
      await addUnsaved(checkout, stage.indexFile, store);
      return { tree: await git(checkout, ['write-tree'], { indexFile: stage.indexFile }), notices: noticesOf(stage) };
    }),
  ]);
  if (!head) notices.push('This repository has no commits yet, so the subagent started from the files as they are.');
  return { commit: await commitTree(checkout, tree, head || undefined, 'Working state'), notices };
}

function noticesOf({ submodules, repositories, tooLarge }: Stage): string[] {
  const kinds: [string[], string][] = [
    [submodules, 'submodules'],
    [repositories, 'git repositories of their own'],
    [tooLarge, `untracked files over ${MAX_UNTRACKED_BYTES / 2 ** 20} MB`],
  ];
  return kinds.flatMap(([paths, kind]) => {
    const names =
      paths.slice(0, MAX_NAMES_IN_NOTICE).join(', ') + (paths.length > MAX_NAMES_IN_NOTICE ? ' and more' : '');
    return paths.length > 0 ? `The subagent's copy leaves out ${kind}: ${names}.` : [];
  });
}

/**
 * A worktree's files as a tree, whatever was committed, staged or untracked there since `start`. Nothing is
 * too large, and a repository that was made inside it counts as plain files. A submodule's content cannot be held.
 */
export function writeWorktree(
  worktree: Required<Checkout>,
  start: string,
): Promise<{ tree: string; submodules: string[] }> {
  return withStagedFiles(
    worktree,
    { keepTracking: start, flattenRepositories: true },
    async ({ indexFile, submodules }) => ({
      tree: await git(worktree, ['write-tree'], { indexFile }),
      submodules,
    }),
  );
}

async function addUnsaved(checkout: Checkout, indexFile: string, store: FileStore): Promise<void> {
  const unsaved = store.unsavedPaths().filter((path) => isInside(checkout.root, path));
  if (unsaved.length === 0) return;
  const paths = unsaved.map((path) => shortPath(checkout.root, path));
  // Only what the index now holds: that leaves out ignored files and those of other repositories.
  const listing = ['ls-files', '-z', '--stage', '--', ...paths.map((path) => `:(literal)${path}`)];
  const rows = await gitFields(checkout, listing, { indexFile });
  const modes = new Map(rows.map((row) => [row.slice(row.indexOf('\t') + 1), row.slice(0, 6)]));
  const notOnDisk = paths.filter((path) => !statIfPresent(join(checkout.root, path)));
  const ignored = new Set(await ignoredAmong(checkout, notOnDisk));
  for (const path of notOnDisk) if (!ignored.has(path)) modes.set(path, '100644');

  const entries = await Promise.all(
    paths.map(async (path) => {
      const mode = modes.get(path);
      const state = mode && (await store.read(join(checkout.root, path)));
      if (!state) return [];
      const oid = await writeBlob(checkout, path, state.bytes);
      return [{ path, blob: { mode, oid } }];
    }),
  );
  await setEntries(checkout, indexFile, entries.flat());
}

/** Those of `paths` that git ignores, so that no snapshot holds them. */
export async function ignoredAmong(checkout: Checkout, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  // 1 is "none of them"; 128 is a path inside a submodule, after which the answer so far stands.
  const options = { input: nulTerminated(paths.map((path) => `./${path}`)), accept: () => true };
  return (await gitFields(checkout, ['check-ignore', '-z', '--stdin'], options)).map((path) => path.slice(2));
}
