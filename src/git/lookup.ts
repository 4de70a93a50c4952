import { fold } from '../files/store.ts';
import { type Checkout, gitFields } from './run.ts';
import type { Blob } from './trees.ts';

export const FOLDER_MODE = '040000';
/** Each run's commit adds a listing of its own. */
const MAX_REMEMBERED = 100;

/** One folder of a commit. */
export interface Listing {
  entries: Map<string, Blob>;
  /** Whether a disk that ignores case could take `name` for another of its entries. */
  hasTwinOf(name: string): boolean;
}

/** Shares the answers to questions about git's objects, which never change. A failure is not shared. */
export function memo<T>(): (key: string, ask: () => Promise<T>) => Promise<T> {
  const answers = new Map<string, Promise<T>>();
  return (key, ask) => {
    const answer = answers.get(key)?.catch(ask) ?? ask();
    answers.delete(key);
    answers.set(key, answer);
    const [leastRecent = key] = answers.keys();
    if (answers.size > MAX_REMEMBERED) answers.delete(leastRecent);
    return answer;
  };
}

const listings = memo<Listing>();

function listingOf(checkout: Checkout, oid: string): Promise<Listing> {
  return listings(oid, async () => {
    const entries = new Map<string, Blob>();
    const counts = new Map<string, number>();
    for (const row of await gitFields(checkout, ['ls-tree', '-z', oid])) {
      const name = row.slice(row.indexOf('\t') + 1);
      const [mode = '', , id = ''] = row.split(/[ \t]/, 3);
      entries.set(name, { mode, oid: id });
      counts.set(fold(name), (counts.get(fold(name)) ?? 0) + 1);
    }
    return { entries, hasTwinOf: (name) => (counts.get(fold(name)) ?? 0) > Number(entries.has(name)) };
  });
}

export interface Stop {
  /** The folder's path with a slash, or nothing at the root. */
  prefix: string;
  listing: Listing;
  name: string;
  /** What the folder has by that name. */
  blob?: Blob;
}

/** The folders that `commit` has on the way to `path`. Only those are read, and each only once. */
export async function wayTo(checkout: Checkout, commit: string, path: string): Promise<Stop[]> {
  const way: Stop[] = [];
  let [prefix, oid] = ['', commit];
  for (const name of path.split('/')) {
    const listing = await listingOf(checkout, oid);
    const blob = listing.entries.get(name);
    way.push({ prefix, listing, name, blob });
    if (blob?.mode !== FOLDER_MODE) break;
    [prefix, oid] = [`${prefix}${name}/`, blob.oid];
  }
  return way;
}

/** The file that `commit` has at `path`. */
export async function blobAt(checkout: Checkout, commit: string, path: string): Promise<Blob | undefined> {
  const end = (await wayTo(checkout, commit, path)).at(-1);
  return end && end.prefix + end.name === path && end.blob?.mode !== FOLDER_MODE ? end.blob : undefined;
}
