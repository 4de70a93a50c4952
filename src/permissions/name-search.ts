import { statfsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { ownTurn } from '../agent/turns.ts';
import { stampOf } from '../files/stamps.ts';
import { statIfPresent } from '../files/store.ts';
import { DEPENDENCY_FOLDERS } from './secrets.ts';

const SKIPPED = new Set(['.git', ...DEPENDENCY_FOLDERS]);
const TIMEOUT_MS = 60_000;
const FOLDERS_AT_ONCE = 32;
/** Worktrees come and go. */
const KEPT_MS = 60_000;
/** Linux's numbers for ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs. */
const LOCAL_TYPES = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0xca451a4e, 0x01021994, 0x794c7630];

interface NameSearch {
  /** Names of files, in which `*` stands for any text. Case is ignored. */
  files: string[];
  /** The same, of folders whose files all count. */
  folders: string[];
  /** A search with a limit also keeps to one file system. */
  depth?: number;
}

interface Listing {
  /** Absent where it would not show a change. */
  stamp?: unknown;
  found: string[];
  folders: string[];
}

/** A name comes or goes only with a change to its folder, so the next search lists only the folders that have one. */
const earlier = new Map<string, Map<string, Listing>>();

function listingsFor(key: string): Map<string, Listing> {
  const listings = earlier.get(key) ?? new Map<string, Listing>();
  if (!earlier.has(key)) setTimeout(() => earlier.delete(key), KEPT_MS).unref();
  earlier.set(key, listings);
  return listings;
}

/** The files and links under `top` that have one of the names, outside `.git` and dependencies. No link is followed. */
export async function findNamed(top: string, search: NameSearch, signal: AbortSignal): Promise<string[]> {
  const listings = listingsFor(JSON.stringify([top, search]));
  const [isFile, isFolder] = [matcherOf(search.files), matcherOf(search.folders)];
  const device = search.depth ? statIfPresent(join(top, '/'))?.dev : undefined;
  const deadline = Date.now() + TIMEOUT_MS;
  const queue = [{ path: top, depth: 1, isAll: false }];
  const found: string[][] = [];
  const visit = async ({ path, depth, isAll }: (typeof queue)[number]): Promise<void> => {
    let listing = listings.get(path);
    if (!listing?.stamp || listing.stamp !== stampOf(path))
      listing = await list(path, isAll ? () => true : isFile, device);
    listings.set(path, listing);
    found.push(listing.found);
    for (const name of depth === search.depth ? [] : listing.folders)
      queue.push({ path: join(path, name), depth: depth + 1, isAll: isAll || isFolder(name) });
  };
  while (queue.length > 0) {
    await ownTurn();
    signal.throwIfAborted();
    if (Date.now() > deadline)
      throw new Refusal(`Looking for protected files in ${top} took more than ${TIMEOUT_MS / 1000} s.`);
    await Promise.all(queue.splice(-FOLDERS_AT_ONCE).map(visit));
  }
  return found.flat();
}

/** Network drives, FAT and the shares of virtual machines may not. Outside Linux, types have no fixed numbers. */
function keepsFolderTimes(path: string): boolean {
  const { type } = statfsSync(path);
  return process.platform === 'linux' ? LOCAL_TYPES.includes(type) : type === statfsSync('/').type;
}

async function list(path: string, isWanted: (name: string) => boolean, device: number | undefined): Promise<Listing> {
  const listing: Listing = { found: [], folders: [] };
  const stamp = stampOf(path);
  try {
    if (device !== undefined && statIfPresent(join(path, '/'))?.dev !== device) return listing;
    for (const entry of await readdir(path, { withFileTypes: true })) {
      if (SKIPPED.has(entry.name)) continue;
      if (entry.isDirectory()) listing.folders.push(entry.name);
      else if (isWanted(entry.name)) listing.found.push(join(path, entry.name));
    }
    if (keepsFolderTimes(path)) listing.stamp = stamp;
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
