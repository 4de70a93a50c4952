import { readdir, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { Refusal } from '../agent/refusal.ts';
import {
  type FileChange,
  type FileState,
  type FileStore,
  respellingOf,
  sameState,
  statIfPresent,
} from '../files/store.ts';
import { mergeAsStored } from '../git/renormalize.ts';
import type { Checkout } from '../git/run.ts';
import { MAX_PROPOSED_BYTES } from '../git/snapshot.ts';
import { notCheckedOut } from '../git/sparse.ts';
import { type ChangedFile, readEntries } from '../git/trees.ts';
import { CONFLICT, mergeFile } from './merge.ts';

export interface Accepted {
  applied: string[];
  conflicts: string[];
}

/** A changed file before and after, as a checkout would hold it. */
export interface Sides {
  path: string;
  base?: FileState;
  head?: FileState;
  /** A sparse checkout leaves it out. */
  hidden?: boolean;
}

/** Steady typing, such as a held key, can outrun many merges in a row, so it is waited out. */
const MIN_ATTEMPTS = 10;
const PATIENCE_MS = 15_000;
const MERGES_AT_ONCE = 250;

export async function readSides(checkout: Checkout, files: ChangedFile[]): Promise<Sides[]> {
  const read = (side: 'before' | 'after'): Promise<(FileState | undefined)[]> =>
    readEntries(
      checkout,
      files.map((file) => ({ path: file.path, blob: file[side] })),
    );
  const paths = files.map(({ path }) => path);
  const [bases, heads, hidden] = await Promise.all([read('before'), read('after'), notCheckedOut(checkout, paths)]);
  return files.map(({ path }, at) => ({ path, base: bases[at], head: heads[at], hidden: hidden.has(path) }));
}

export async function applyFiles(checkout: Checkout, store: FileStore, files: ChangedFile[]): Promise<Accepted> {
  return mergeSides(checkout, store, await readSides(checkout, files));
}

/**
 * Merges `files` into what a checkout holds now. If any conflicts, nothing is written. If the user types
 * between the merge and the write, the merge is made again.
 */
export async function mergeSides(
  checkout: Checkout,
  store: FileStore,
  files: Sides[],
  beforeWrite?: (changes: FileChange[]) => Promise<void>,
): Promise<Accepted> {
  const plan = planner(checkout, store, files);
  const deadline = Date.now() + PATIENCE_MS;
  for (let attempt = 0; attempt < MIN_ATTEMPTS || Date.now() < deadline; attempt++) {
    if (attempt > 0) await nextTick();
    const plans: (FileChange | typeof CONFLICT)[] = [];
    for (let at = 0; at < files.length; at += MERGES_AT_ONCE) {
      plans.push(...(await Promise.all(files.slice(at, at + MERGES_AT_ONCE).map(plan))));
    }
    const conflicts = files.filter((_, at) => plans[at] === CONFLICT).map(({ path }) => path);
    const changes = plans.flatMap((each) => (each === CONFLICT || sameState(each.before, each.after) ? [] : each));
    if (conflicts.length > 0) return { applied: [], conflicts };
    await beforeWrite?.(changes);
    if (await store.write(changes)) {
      for (const { path, after } of changes) if (!after) await removeEmptyParents(checkout.root, path);
      return { applied: files.map(({ path }) => path), conflicts };
    }
  }
  throw new Refusal('The files kept changing during the merge, so nothing was written. Try again.');
}

/** Works out what accepting would do to one of `all`, which are accepted together. It writes nothing. */
export function planner(
  checkout: Checkout,
  store: FileStore,
  all: Sides[],
): (file: Sides) => Promise<FileChange | typeof CONFLICT> {
  const { root } = checkout;
  const deleted = new Set(all.filter(({ head }) => !head).map(({ path }) => join(root, path)));
  const isOldName = respellingOf([...deleted]);
  return async ({ path: name, base, head, hidden }) => {
    const path = join(root, name);
    // A name that is not UTF-8 cannot be given to the disk as it was.
    if (name.includes('\ufffd') || (await isBlocked(root, path, deleted))) return CONFLICT;
    const before = isOldName(path)
      ? undefined
      : await store.read(path, Math.max(MAX_PROPOSED_BYTES, base?.bytes.length ?? 0));
    if (hidden && !before) return head ? { path, after: head } : CONFLICT;
    let after = await mergeFile(base, head, before);
    if (after === CONFLICT) after = (await mergeAsStored(checkout, name, { base, head, present: before })) ?? CONFLICT;
    return after === CONFLICT ? CONFLICT : { path, before, after };
  };
}

/** Whether something of the user's is in the way: a folder at the path, or a file or link where a folder should be. */
async function isBlocked(root: string, path: string, deleted: Set<string>): Promise<boolean> {
  for (let folder = dirname(path); folder.length > root.length; folder = dirname(folder)) {
    const stats = statIfPresent(folder);
    if (stats && !stats.isDirectory() && !(stats.isFile() && deleted.has(folder))) return true;
  }
  if (deleted.has(path) || !statIfPresent(path)?.isDirectory()) return false;
  const inside = await readdir(path, { recursive: true, withFileTypes: true });
  return inside.some((entry) => !entry.isDirectory() && !deleted.has(join(entry.parentPath, entry.name)));
}

export async function removeEmptyParents(root: string, path: string): Promise<void> {
  try {
    for (let folder = dirname(path); folder.length > root.length; folder = dirname(folder)) await rmdir(folder);
  } catch {
    // The first folder that still holds something ends it.
  }
}
