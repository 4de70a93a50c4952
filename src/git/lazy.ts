import { mkdirSync, readFileSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { cp, lstat, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { type FileState, isDraft, statIfPresent } from '../files/store.ts';
import { blobAt, FOLDER_MODE, memo, wayTo } from './lookup.ts';
import type { Repository } from './repository.ts';
import { GitFailure, git, gitFields, nulTerminated } from './run.ts';
import { withScratch } from './scratch.ts';
import { homeOf } from './submodules.ts';
import { discardFolder, moveToTrash } from './trash.ts';
import { type Entry, headOf, readEntries, setEntries, writeEntries } from './trees.ts';
import { addWorktree, asideOf, fill, isPlain, lazyMarkOf, register } from './worktree.ts';

// A lazy worktree stands for a commit with the files of its folder laid over it. The folder has only those that were
// written, and those that were fetched for a tool, which are known by their date. Nothing is ever deleted in it.

const FETCHED = new Date('2000-01-01T00:00:00Z');
/** A fetched file passes through the host's memory. */
const MAX_FILE_BYTES = 2 ** 20;
/** Git reads these in each folder above a file. */
const RULES = ['.gitattributes', '.gitignore'];

const rulesRead = memo<(FileState | undefined)[]>();

/** Writes no files, and starts no process. A sparse checkout, which is small already, is made whole at once. */
export async function addLazyWorktree(
  repository: Repository,
  path: string,
  commit: string,
  signal: AbortSignal,
): Promise<void> {
  if (!isPlain(repository)) return addWorktree(repository, path, commit, signal);
  writeFileSync(lazyMarkOf(await register(repository, path, commit)), commit);
}

/** The commit that a worktree stands for, if it is lazy. */
export function lazyCommitOf(worktree: Repository): string | undefined {
  const isLazy = statIfPresent(lazyMarkOf(worktree));
  return (isLazy && statIfPresent(folderOf(worktree)) && readFileSync(lazyMarkOf(worktree), 'utf8')) || undefined;
}

/** Where a lazy worktree's files are. They stay aside if making it whole was cut short. */
export function folderOf({ root }: Repository): string {
  return statIfPresent(asideOf(root)) ? asideOf(root) : root;
}

/** Gives a lazy worktree what a whole one has at and on the way to `paths`. False if that takes a whole one. */
export async function fetchFiles(
  original: Repository,
  worktree: Repository,
  paths: string[],
  signal: AbortSignal,
): Promise<boolean> {
  const commit = lazyCommitOf(worktree);
  if (!commit || folderOf(worktree) !== worktree.root) return false;
  const [rules, files, folders] = [new Map<string, Entry>(), new Map<string, Entry>(), new Set<string>()];
  for (const wanted of paths) {
    if (homeOf(original, `${wanted}/`).checkout !== original) return false;
    for (const { prefix, listing, name, blob } of await wayTo(original, commit, wanted)) {
      const path = prefix + name;
      // What only the user has may be a dependency or an included file, or another spelling of a name.
      if (listing.hasTwinOf(name) || (!blob && statIfPresent(join(original.root, path)))) return false;
      if (RULES.includes(name.toLowerCase())) return false;
      for (const rule of RULES) rules.set(prefix + rule, { path: prefix + rule, blob: listing.entries.get(rule) });
      if (blob?.mode === FOLDER_MODE) folders.add(path);
      else files.set(path, { path, blob });
    }
  }
  const [newRules = [], newFiles = []] = [rules, files].map((entries) =>
    [...entries.values()].filter(({ path, blob }) => blob && !statIfPresent(join(worktree.root, path))),
  );
  // Links and submodules.
  if ([...newRules, ...newFiles].some(({ blob }) => !blob?.mode.startsWith('100'))) return false;
  for (const folder of folders) mkdirSync(join(worktree.root, folder), { recursive: true });
  const read = (entries: Entry[]): Promise<(FileState | undefined)[]> =>
    readEntries(worktree, entries, { maxBytes: MAX_FILE_BYTES, signal });
  try {
    // Most runs need the same rules.
    lay(worktree, newRules, await rulesRead(JSON.stringify([original, newRules]), () => read(newRules)));
    lay(worktree, newFiles, await read(newFiles));
    return true;
  } catch (error) {
    if (error instanceof Refusal && !(error instanceof GitFailure)) return false;
    throw error;
  }
}

/** Each appears with its date, so that no crash leaves one to be taken for written. */
function lay({ root }: Repository, entries: Entry[], states: (FileState | undefined)[]): void {
  const draft = join(root, '.offshoot-000000000000.tmp');
  for (const [at, { path }] of entries.entries()) {
    const state = states[at];
    if (!state) continue;
    writeFileSync(draft, state.bytes, { mode: state.kind === 'executable' ? 0o777 : 0o666 });
    utimesSync(draft, FETCHED, FETCHED);
    renameSync(draft, join(root, path));
  }
}

async function writtenIn(root: string, prefix = ''): Promise<string[]> {
  const entries = await readdir(join(root, prefix), { withFileTypes: true });
  const found = entries.map(async (entry) => {
    const path = prefix + entry.name;
    if (path === '.git') return [];
    if (entry.isDirectory()) return writtenIn(root, `${path}/`);
    return isDraft(entry.name) || (await lstat(join(root, path))).mtimeMs === FETCHED.getTime() ? [] : [path];
  });
  return (await Promise.all(found)).flat();
}

/**
 * What a lazy worktree of `commit` stands for, by git's own staging of the written files alone. Those that `tracked`
 * has count as tracked. `head` is a child of `commit`, and `ignored` are the files that it does not hold.
 */
export async function writeLazyWorktree(
  worktree: Repository,
  { commit, tracked, message }: { commit: string; tracked: string; message: string },
): Promise<{ head: string; tree: string; ignored: string[] }> {
  const folder = { ...worktree, root: folderOf(worktree) };
  const paths = await writtenIn(folder.root);
  const known: Entry[] = [];
  for (const path of paths) known.push({ path, blob: await blobAt(folder, tracked, path) });
  const rows = await withScratch(async (scratch) => {
    const indexFile = join(scratch, 'index');
    const seeds = known.filter(({ blob }) => blob);
    if (paths.length === 0) return [];
    if (seeds.length > 0) await setEntries(folder, indexFile, seeds);
    const add = ['add', '--no-ignore-errors', '--pathspec-from-file=-', '--pathspec-file-nul'];
    const input = nulTerminated(paths.map((path) => `:(literal)${path}`));
    // 1 is "some are ignored".
    await git(folder, add, { indexFile, input, accept: (code) => code === 1 });
    return gitFields(folder, ['ls-files', '-z', '--stage'], { indexFile });
  });
  const entries = rows.map((row) => {
    const [mode = '', oid = ''] = row.split(' ', 2);
    return { path: row.slice(row.indexOf('\t') + 1), blob: { mode, oid } };
  });
  const staged = new Set(entries.map(({ path }) => path.normalize()));
  const { commit: head, tree } = await writeEntries(folder, commit, entries, message);
  return { head, tree, ignored: paths.filter((path) => !staged.has(path.normalize())) };
}

/** Checks a worktree out if it is lazy, and says whether it was. Nothing else may be using its files meanwhile. */
export async function makeWhole(original: Repository, worktree: Repository, signal?: AbortSignal): Promise<boolean> {
  const commit = lazyCommitOf(worktree);
  if (!commit) return false;
  const { root } = worktree;
  const aside = asideOf(root);
  mkdirSync(dirname(aside), { recursive: true });
  if (!statIfPresent(aside)) renameSync(root, aside);
  else if (statIfPresent(root)) void discardFolder(moveToTrash(root));
  mkdirSync(root);
  const last = async (): Promise<void> => {
    for (const path of await writtenIn(aside))
      await cp(join(aside, path), join(root, path), { verbatimSymlinks: true });
  };
  const head = readFileSync(join(worktree.gitDir, 'HEAD'), 'utf8').trim() === commit ? commit : await headOf(worktree);
  await fill(original, worktree, head ?? commit, { signal, last });
  await rm(lazyMarkOf(worktree));
  void discardFolder(moveToTrash(aside));
  return true;
}
