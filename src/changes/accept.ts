import { rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { type FileChange, type FileStore, sameState, statIfPresent } from '../files/store.ts';
import type { Checkout } from '../git/run.ts';
import { type ChangedFile, readEntries } from '../git/trees.ts';
import { CONFLICT, mergeFile } from './merge.ts';

export interface Accepted {
  applied: string[];
  conflicts: string[];
}

const MAX_ATTEMPTS = 10;

/**
 * Merges `files` into what a checkout holds now. If any conflicts, nothing is written. If the user types
 * between the merge and the write, the merge is made again.
 */
export async function applyFiles(checkout: Checkout, store: FileStore, files: ChangedFile[]): Promise<Accepted> {
  const [bases, heads] = await Promise.all([
    readEntries(
      checkout,
      files.map(({ path, before }) => ({ path, blob: before })),
    ),
    readEntries(
      checkout,
      files.map(({ path, after }) => ({ path, blob: after })),
    ),
  ]);
  const deleted = new Set(files.filter(({ after }) => !after).map(({ path }) => join(checkout.root, path)));
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const changes: FileChange[] = [];
    const conflicts: string[] = [];
    for (const [i, file] of files.entries()) {
      const path = join(checkout.root, file.path);
      if (isBlocked(checkout.root, path, deleted)) {
        conflicts.push(file.path);
        continue;
      }
      const before = await store.read(path);
      const after = await mergeFile(bases[i], heads[i], before);
      if (after === CONFLICT) conflicts.push(file.path);
      else if (!sameState(before, after)) changes.push({ path, before, after });
    }
    if (conflicts.length > 0) return { applied: [], conflicts };
    if (await store.write(changes)) {
      for (const path of deleted) await removeEmptyParents(checkout.root, path);
      return { applied: files.map(({ path }) => path), conflicts };
    }
  }
  throw new Refusal('The files kept changing during the merge, so nothing was accepted. Try again.');
}

/** Whether a link or a file stands where a folder on the way should be. A write through a link could land anywhere. */
function isBlocked(root: string, path: string, deleted: Set<string>): boolean {
  for (let folder = dirname(path); folder.length > root.length; folder = dirname(folder)) {
    const stats = statIfPresent(folder);
    if (stats && !stats.isDirectory() && !(stats.isFile() && deleted.has(folder))) return true;
  }
  return false;
}

async function removeEmptyParents(root: string, path: string): Promise<void> {
  try {
    for (let folder = dirname(path); folder.length > root.length; folder = dirname(folder)) await rmdir(folder);
  } catch {
    // The first folder that still holds something ends it.
  }
}
