import { createHash, randomUUID } from 'node:crypto';
import { lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmdirSync, rmSync } from 'node:fs';
import { copyFile, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod';
import { giveWay } from '../agent/turns.ts';
import { statIfPresent } from '../files/store.ts';
import type { Repository } from './repository.ts';
import { git, gitFields } from './run.ts';
import { discardFolder, folderBeside, moveToTrash } from './trash.ts';

// A spare is what a used worktree still has of its checkout, with the index that git wrote then. Its folder is named
// for when it was made, its size and its settings, and is taken by renaming it, so windows need no lock.

const MAX_SPARES = 8;
const MAX_BYTES = 2 * 2 ** 30;
const IDLE_MS = 10 * 60_000;
/** Runs tend to end together, and should not wait for this work. */
const QUIET_MS = 1000;
/** About 400 files. Fewer are written anew as fast as they are reset. */
const MIN_INDEX_BYTES = 2 ** 15;

const FILTERED = '-filtered';
const RECORD = 'offshoot-clean';
const INDEX = 'offshoot-clean-index';
/** Whatever has a change time of `at` or later is not the checkout's. No program can set that time back. */
const Clean = z.object({ commit: z.string(), settings: z.string(), at: z.number() });

interface Job {
  copy: Repository;
  commit: string;
  indexFile: string;
  signal?: AbortSignal;
}

/** Used worktrees in the trash, with their records, that are still to be made spares. */
const used = new Map<string, Map<string, Buffer>>();
let recycling: Promise<void> | undefined;
let quiet: NodeJS.Timeout | undefined;

/** Whether a checkout is large enough to have spares. */
export function isLarge({ gitDir }: Repository): boolean {
  return (statIfPresent(join(gitDir, 'index'))?.size ?? 0) >= MIN_INDEX_BYTES;
}

/** A digest of all outside a commit that decides how its files are written. */
export async function settingsOf(copy: Repository): Promise<string> {
  const rows = await gitFields(copy, ['config', '-z', '--get-regexp', '^(core|filter)\\.']);
  const named = rows.findLast((row) => row.startsWith('core.attributesfile\n'))?.split('\n')[1];
  const files = [
    join(copy.commonDir, 'info', 'attributes'),
    named?.replace(/^~/, homedir()) ??
      join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git/attributes'),
  ];
  const attributes = await Promise.all(files.map((file) => readFile(file, 'latin1').catch(() => '')));
  const digest = createHash('sha1').update(JSON.stringify([copy.commonDir, rows, attributes]));
  return digest.digest('hex') + (rows.some((row) => row.startsWith('filter.')) ? FILTERED : '');
}

/** Records a checkout that nothing has touched yet, and whose `.git` file was written last. */
export async function markClean({ copy, commit, indexFile }: Job, settings: string): Promise<void> {
  const clean = { commit, settings, at: lstatSync(join(copy.root, '.git')).ctimeMs };
  await copyFile(indexFile, join(copy.gitDir, INDEX));
  await writeFile(join(copy.gitDir, RECORD), JSON.stringify(clean));
}

/** Fills a worktree's empty folder and `indexFile` from a spare, for git to reset. False if there is none that fits. */
export async function takeSpare(job: Job, settings: string): Promise<boolean> {
  const spares = folderBeside(job.copy.root, 'spares');
  for (;;) {
    const next = recycleAll();
    for (const spare of (await newestIn(spares)).filter((each) => each.endsWith(settings))) {
      if (await take(spare, job).catch(() => false)) return true;
    }
    if (!next) return false;
    await next;
  }
}

async function take(path: string, { copy, commit, indexFile, signal }: Job): Promise<boolean> {
  signal?.throwIfAborted();
  const spare = moveToTrash(path);
  try {
    const clean = Clean.parse(JSON.parse(readFileSync(join(spare, RECORD), 'utf8')));
    const rules = ['diff-tree', '-r', '--name-only', clean.commit, commit, '--', ':(glob)**/.gitattributes'];
    if (clean.commit !== commit && (await git(copy, rules))) return false;
    // A copy is newer than the files, so git trusts their times and need not read them.
    await copyFile(join(spare, INDEX), indexFile);
    // What a filter gives can change, as when Git LFS has since been given a file's content.
    const filtered = ['rm', '-rqf', '--cached', '--ignore-unmatch', '--', '.', ':(exclude,attr:!filter)'];
    if (path.endsWith(FILTERED)) await git(copy, filtered, { indexFile, signal });
    rmdirSync(copy.root);
    renameSync(join(spare, 'files'), copy.root);
    return true;
  } catch {
    rmSync(indexFile, { force: true });
    mkdirSync(copy.root, { recursive: true });
    return false;
  } finally {
    void discardFolder(spare);
  }
}

/** For a worktree whose path has been given away: a process may be in it for any time after. */
export function neverReuse({ gitDir }: Repository): void {
  rmSync(join(gitDir, RECORD), { force: true });
}

/** What is needed to make a spare of a worktree, which must be read before git forgets it. Nothing if it cannot be one. */
export function recordsForSpare({ root, gitDir }: Repository): Map<string, Buffer> | undefined {
  // The user's terminal may still be in it.
  const wasVisited = statIfPresent(join(folderBeside(root, 'visits'), basename(root)));
  if (wasVisited || !statIfPresent(join(gitDir, RECORD))) return undefined;
  return new Map([RECORD, INDEX].map((name) => [name, readFileSync(join(gitDir, name))]));
}

/** Has a worktree's folder in the trash made a spare, once things are quiet or one is wanted. */
export function recycle(folder: string, records: Map<string, Buffer>): void {
  if (used.size >= MAX_SPARES) return void discardFolder(folder);
  used.set(folder, records);
  clearTimeout(quiet);
  quiet = setTimeout(recycleAll, QUIET_MS).unref();
}

/** One at a time. Resolves when the next is done; nothing if there is none. */
function recycleAll(): Promise<void> | undefined {
  const [next] = used;
  if (recycling || !next) return recycling;
  used.delete(next[0]);
  recycling = makeSpare(...next).then(() => {
    recycling = undefined;
    void recycleAll();
  });
  return recycling;
}

async function makeSpare(folder: string, records: Map<string, Buffer>): Promise<void> {
  const [draft, waste] = [`${folder}-spare`, `${folder}-waste`];
  try {
    const { at, settings } = Clean.parse(JSON.parse(String(records.get(RECORD))));
    for (const each of [draft, waste]) mkdirSync(each);
    const bytes = await scrub(folder, true, { at, waste });
    for (const [name, content] of records) await writeFile(join(draft, name), content);
    await rename(folder, join(draft, 'files'));
    if (bytes <= MAX_BYTES) await keep(draft, `${Date.now()}-${bytes}-${randomUUID().slice(0, 8)}-${settings}`);
  } catch {
    // Such as a folder that may not be read. The next run checks its files out anew.
  }
  for (const each of [folder, draft, waste]) void discardFolder(each);
}

/**
 * Takes out all that has changed since `at`, and gives the size of the rest. A folder that has changed is made anew
 * around its old subfolders, so that its mode and attributes go too.
 */
async function scrub(folder: string, isChanged: boolean, since: { at: number; waste: string }): Promise<number> {
  const { at, waste } = since;
  const from = isChanged ? join(waste, randomUUID()) : folder;
  if (isChanged) {
    renameSync(folder, from);
    mkdirSync(folder);
  }
  let bytes = 0;
  for (const name of readdirSync(from)) {
    await giveWay();
    const stats = lstatSync(`${from}/${name}`);
    if (stats.isDirectory()) {
      if (isChanged && stats.birthtimeMs >= at) continue;
      if (isChanged) renameSync(join(from, name), join(folder, name));
      bytes += await scrub(join(folder, name), stats.ctimeMs >= at, since);
    } else if (!isChanged) {
      if (stats.ctimeMs >= at) rmSync(join(folder, name));
      else bytes += stats.blocks * 512 || stats.size;
    }
  }
  return bytes;
}

async function keep(draft: string, name: string): Promise<void> {
  const spares = folderBeside(draft, 'spares');
  mkdirSync(spares, { recursive: true });
  renameSync(draft, join(spares, name));
  setTimeout(() => drop(join(spares, name)), IDLE_MS).unref();
  let bytes = 0;
  for (const [count, each] of (await newestIn(spares)).entries()) {
    bytes += Number(basename(each).split('-')[1]);
    if (count >= MAX_SPARES || bytes > MAX_BYTES) void drop(each);
  }
}

async function newestIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names
    .sort()
    .reverse()
    .map((name) => join(folder, name));
}

async function drop(spare: string): Promise<void> {
  try {
    await discardFolder(moveToTrash(spare));
  } catch {
    // It has been taken.
  }
}

/** Deletes the spares, and what a window that closed too soon left in the trash. */
export async function emptyTrash(worktreesFolder: string): Promise<void> {
  for (const folder of used.keys()) if (dirname(dirname(folder)) === dirname(worktreesFolder)) used.delete(folder);
  await recycling;
  const inside = (name: string): Promise<string[]> => newestIn(join(dirname(worktreesFolder), name));
  const left = await inside('trash');
  await Promise.all((await inside('spares')).map(drop));
  for (const path of left) await discardFolder(path);
}
