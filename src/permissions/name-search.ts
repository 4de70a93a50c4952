import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { stampOf } from '../files/stamps.ts';
import { statIfPresent } from '../files/store.ts';
import { DEPENDENCY_FOLDERS } from './secrets.ts';

const SKIPPED = new Set(['.git', ...DEPENDENCY_FOLDERS]);
const TIMEOUT_MS = 30_000;
const SLICE_MS = 10;
const MAX_SEARCHES = 32;

export interface NameSearch {
  /** Names of files, in which `*` stands for any text. Case is ignored. */
  files: string[];
  /** The same, of folders whose files all count. */
  folders: string[];
  /** A search with a limit also keeps to one file system. */
  depth?: number;
}

interface Listing {
  stamp: unknown;
  found: string[];
  folders: string[];
}

/** A name comes or goes only with a change to its folder, so the next search lists only the folders that have one. */
const earlier = new Map<string, Map<string, Listing>>();
/** Each slice has a turn of the event loop to itself, however many agents search at once. */
let turn: Promise<void> = Promise.resolve();

/** The files and links under `top` that have one of the names, outside `.git` and dependencies. No link is followed. */
export async function findNamed(top: string, search: NameSearch, signal: AbortSignal): Promise<string[]> {
  const key = JSON.stringify([top, search]);
  const [before, now] = [earlier.get(key), new Map<string, Listing>()];
  const [isFile, isFolder] = [matcherOf(search.files), matcherOf(search.folders)];
  const device = statIfPresent(join(top, '/'))?.dev;
  let restedAt = await rest(signal);
  let workedMs = 0;
  const queue = [{ path: top, depth: 1, isAll: false }];
  for (const { path, depth, isAll } of queue) {
    if (performance.now() - restedAt > SLICE_MS) {
      workedMs += performance.now() - restedAt;
      if (workedMs > TIMEOUT_MS)
        throw new Refusal(`Looking for protected files in ${top} took more than ${TIMEOUT_MS / 1000} s.`);
      restedAt = await rest(signal);
    }
    const stamp = stampOf(path);
    const known = before?.get(path);
    const listing =
      known && known.stamp === stamp
        ? known
        : { stamp, ...list(path, isAll ? () => true : isFile, search.depth ? device : undefined) };
    now.set(path, listing);
    if (depth === search.depth) continue;
    for (const name of listing.folders)
      queue.push({ path: join(path, name), depth: depth + 1, isAll: isAll || isFolder(name) });
  }
  earlier.delete(key);
  earlier.set(key, now);
  if (earlier.size > MAX_SEARCHES) earlier.delete(earlier.keys().next().value as string);
  return [...now.values()].flatMap(({ found }) => found);
}

/** Gives the time at which the next slice begins. */
async function rest(signal: AbortSignal): Promise<number> {
  turn = turn.then(() => nextTick());
  await turn;
  signal.throwIfAborted();
  return performance.now();
}

function list(path: string, isWanted: (name: string) => boolean, device: number | undefined): Omit<Listing, 'stamp'> {
  const listing = { found: [] as string[], folders: [] as string[] };
  try {
    if (device !== undefined && statIfPresent(join(path, '/'))?.dev !== device) return listing;
    for (const entry of readdirSync(path, { withFileTypes: true })) {
      if (SKIPPED.has(entry.name)) continue;
      if (entry.isDirectory()) listing.folders.push(entry.name);
      else if (isWanted(entry.name)) listing.found.push(join(path, entry.name));
    }
  } catch (error) {
    // Any other folder that cannot be listed is closed to commands too.
    if (/^E(MFILE|NFILE|NOMEM|IO)$/.test(codeOf(error) ?? '')) throw error;
  }
  return listing;
}

/** Past the second star of a name, only its end is compared: that finds more, and keeps a match quick. */
function matcherOf(names: string[]): (name: string) => boolean {
  const sources = names.map((name) => {
    const parts = name.split(/\*+/).map((part) => part.replace(/[^\w-]/g, '\\$&'));
    return parts.length === 1
      ? parts[0]
      : [parts[0], parts.slice(1, -1).find(Boolean), parts.at(-1)].filter((part) => part !== undefined).join('.*');
  });
  const pattern = new RegExp(`^(?:${sources.join('|')})$`, 'is');
  return (name) => pattern.test(name);
}
