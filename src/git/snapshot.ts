import { join } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { type FileStore, readFromDisk, statIfPresent } from '../files/store.ts';
import { noticeOf } from './notices.ts';
import { type Checkout, git, gitFields, nulTerminated, runGit } from './run.ts';
import { type Stage, type StageOptions, withStagedFiles } from './stage.ts';
import { byHome, copyBlobs, isUnder, type Submodule, subtreeOf } from './submodules.ts';
import { commitTree, headOf, setEntries, writeBlob, writeVariant } from './trees.ts';

const MAX_UNTRACKED_BYTES = 50 * 2 ** 20;
export const MAX_PROPOSED_BYTES = 100 * 2 ** 20;

export interface Snapshot {
  commit: string;
  /** What the user and the agent should know about it. */
  notices: string[];
}

/** What no tree could hold, by its path from the outermost checkout. */
type LeftOut = Pick<Stage, 'submodules' | 'repositories' | 'tooLarge'>;

interface Capture extends StageOptions {
  /** Has the unsaved text. */
  store?: FileStore;
}

export interface SnapshotOptions extends Pick<StageOptions, 'keepLinks' | 'isWithheld'> {
  /** Called with the notices once all has been read, so that no later edit can get in. The commit is still to make. */
  onRead?(notices: string[]): void;
}

/**
 * Commits what the user sees (staged, unstaged, untracked and unsaved) without touching their index or HEAD.
 * It holds the files of their submodules, unless `keepLinks`, which suits a comparison with their own commits.
 */
export async function takeSnapshot(
  checkout: Required<Checkout>,
  store: FileStore,
  { keepLinks, isWithheld, onRead }: SnapshotOptions = {},
): Promise<Snapshot> {
  const options = { maxUntrackedBytes: MAX_UNTRACKED_BYTES, keepLinks, isWithheld, store };
  const heading = headOf(checkout);
  const snapshot = withEverything(checkout, options, async (indexFile, leftOut) => {
    const head = await heading;
    const notices = noticesOf(keepLinks ? { ...leftOut, submodules: [] } : leftOut);
    if (!head) notices.push('This repository has no commits yet, so the subagent started from the files as they are.');
    onRead?.(notices);
    return { commit: await commitTree(checkout, await treeOf(checkout, indexFile), head, 'Working state'), notices };
  });
  return (await Promise.all([heading, snapshot]))[1];
}

function noticesOf({ submodules, repositories, tooLarge }: LeftOut): string[] {
  const kinds: [string[], string][] = [
    [submodules, 'submodules that are not initialised, or that hold a .git folder of their own'],
    [repositories, 'git repositories of their own'],
    [tooLarge, `untracked files over ${MAX_UNTRACKED_BYTES / 2 ** 20} MB`],
  ];
  return kinds.flatMap(([paths, kind]) => noticeOf(`The subagent's copy leaves out ${kind}`, paths));
}

/**
 * A worktree's files as a tree, whatever was committed, staged or untracked there since `start`. A
 * repository that was made inside it counts as plain files. `submodules` are those that are
 * only links, whose content cannot be held.
 */
export function writeWorktree(
  worktree: Required<Checkout>,
  start: string,
): Promise<{ tree: string; submodules: string[]; tooLarge: string[] }> {
  const options = { keepTracking: start, flattenRepositories: true, maxChangedBytes: MAX_PROPOSED_BYTES };
  return withEverything(worktree, options, async (indexFile, leftOut) => ({
    ...leftOut,
    tree: await treeOf(worktree, indexFile),
  }));
}

function treeOf(checkout: Checkout, indexFile: string): Promise<string> {
  // A partial clone lacks the files that it has not checked out.
  return git(checkout, ['write-tree', '--missing-ok'], { indexFile });
}

/** Lends `use` an index of the checkout's files, with unsaved text and with the files of its submodules. */
function withEverything<T>(
  checkout: Required<Checkout>,
  options: Capture,
  use: (indexFile: string, leftOut: LeftOut) => Promise<T>,
): Promise<T> {
  return withStagedFiles(checkout, options, async (stage) => {
    const { indexFile, initialised, ...leftOut } = stage;
    if (options.store) await addUnsaved(checkout, stage, options.store, options.isWithheld);
    for (const submodule of initialised) {
      const inner = await addSubmodule(checkout, indexFile, submodule, options);
      for (const kind of ['submodules', 'repositories', 'tooLarge'] as const) {
        leftOut[kind] = [...leftOut[kind], ...inner[kind].map((path) => `${submodule.path}/${path}`)];
      }
    }
    return use(indexFile, leftOut);
  });
}

async function addSubmodule(
  outer: Required<Checkout>,
  outerIndex: string,
  submodule: Submodule,
  options: Capture,
): Promise<LeftOut> {
  const keepTracking = options.keepTracking && (await subtreeOf(outer, options.keepTracking, submodule.path));
  return withEverything(submodule, { ...options, keepTracking }, async (indexFile, leftOut) => {
    // Latin-1 keeps the bytes of any name. `S` marks a file that a sparse checkout leaves out.
    const { stdout } = await runGit(submodule, ['ls-files', '-z', '--stage', '-t'], { indexFile });
    const rows = [...stdout.toString('latin1').matchAll(/(?:^|\0)H (\d+) (\w+) 0\t([^\0]*)/g)];
    const blobs = rows.flatMap(([, mode, oid = '']) => (mode === '160000' ? [] : oid));
    await copyBlobs(submodule, outer, blobs);
    const folder = Buffer.from(submodule.path).toString('latin1');
    const entries = nulTerminated(rows.map(([, mode, oid, path]) => `${mode} ${oid}\t${folder}/${path}`));
    const input = Buffer.from(entries, 'latin1');
    await git(outer, ['update-index', '-z', '--index-info'], { indexFile: outerIndex, input });
    return leftOut;
  });
}

async function addUnsaved(
  checkout: Checkout,
  stage: Stage,
  store: FileStore,
  isWithheld: Capture['isWithheld'],
): Promise<void> {
  const { indexFile } = stage;
  const submodules = [...stage.submodules, ...stage.initialised.map(({ path }) => path)];
  const paths = store
    .unsavedPaths()
    .filter((path) => isInside(checkout.root, path) && !isWithheld?.(path))
    .map((path) => shortPath(checkout.root, path))
    .filter((path) => !submodules.some((folder) => isUnder(folder, path)));
  if (paths.length === 0) return;
  // Only what the index now holds: that leaves out ignored files and those of other repositories.
  const listing = ['ls-files', '-z', '--stage', '--', ...paths.map((path) => `:(literal)${path}`)];
  const rows = await gitFields(checkout, listing, { indexFile });
  const staged = new Map(rows.map((row) => [row.slice(row.indexOf('\t') + 1), row.split(' ', 2)]));
  const notOnDisk = paths.filter((path) => !statIfPresent(join(checkout.root, path)));
  const ignored = new Set(await ignoredAmong(checkout, notOnDisk));
  for (const path of notOnDisk) if (!ignored.has(path)) staged.set(path, ['100644']);

  const entries = await Promise.all(
    paths.map(async (path) => {
      const [mode, savedOid] = staged.get(path) ?? [];
      const state = mode && (await store.read(join(checkout.root, path)));
      if (!state) return [];
      const saved = readFromDisk(join(checkout.root, path));
      const oid = await (saved && savedOid
        ? writeVariant(checkout, { path, before: { mode, oid: savedOid } }, saved.bytes, state.bytes)
        : writeBlob(checkout, path, state.bytes));
      return [{ path, blob: { mode, oid } }];
    }),
  );
  await setEntries(checkout, indexFile, entries.flat());
}

/** Those of `paths` that git ignores, so that no snapshot holds them. */
export async function ignoredAmong(checkout: Checkout, paths: string[]): Promise<string[]> {
  const ignored: string[] = [];
  for (const { checkout: home, files } of byHome(
    checkout,
    paths.map((path) => ({ path })),
  )) {
    // 1 is "none of them"; 128 is a path inside a submodule's link, after which the answer so far stands.
    const options = { input: nulTerminated(files.map(({ name }) => `./${name}`)), accept: () => true };
    const answer = new Set(await gitFields(home, ['check-ignore', '-z', '--stdin'], options));
    ignored.push(...files.filter(({ name }) => answer.has(`./${name}`)).map(({ path }) => path));
  }
  return ignored;
}
