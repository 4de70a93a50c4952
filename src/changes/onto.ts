import { dirname } from 'node:path/posix';
import { blobsAt, sameBlob } from '../git/blobs.ts';
import type { Checkout } from '../git/run.ts';
import { type ChangedFile, type Entry, readEntries, writeVariant } from '../git/trees.ts';
import { readSides } from './accept.ts';
import { CONFLICT, mergeFile } from './merge.ts';

const MODES = { file: '100644', executable: '100755', link: '120000' };

function foldersOf(path: string): string[] {
  const folder = dirname(path);
  return folder === '.' ? [] : [folder, ...foldersOf(folder)];
}

/** The merge that an accept makes, but into a commit rather than a checkout: the entries that would change in it. */
export async function mergeOnto(
  checkout: Checkout,
  commit: string,
  files: ChangedFile[],
): Promise<{ entries: Entry[]; conflicts: string[] }> {
  const tops = new Set(files.map(({ path }) => path.split('/', 1)[0] ?? path));
  const held = await blobsAt(checkout, commit, [...tops]);
  const deleted = new Set(files.filter(({ after }) => !after).map(({ path }) => path));
  const staying = new Set([...held.keys()].filter((path) => !deleted.has(path)));
  const folders = new Set<string>();
  for (const path of staying) for (let at = dirname(path); !folders.has(at); at = dirname(at)) folders.add(at);
  const isBlocked = ({ path, after }: ChangedFile): boolean =>
    (!!after && folders.has(path)) || foldersOf(path).some((folder) => staying.has(folder));

  const conflicts = files.filter(isBlocked).map(({ path }) => path);
  const open = files.filter((file) => !isBlocked(file) && !sameBlob(held.get(file.path), file.after));
  const isUntouched = ({ path, before }: ChangedFile): boolean => sameBlob(held.get(path), before);
  const entries: Entry[] = open.filter(isUntouched).map(({ path, after }) => ({ path, blob: after }));
  const both = open.filter((file) => !isUntouched(file));
  const [sides, presents] = await Promise.all([
    readSides(checkout, both),
    readEntries(
      checkout,
      both.map(({ path }) => ({ path, blob: held.get(path) })),
    ),
  ]);
  for (const [at, file] of both.entries()) {
    const { path } = file;
    const merged = await mergeFile(sides[at]?.base, sides[at]?.head, presents[at]);
    if (merged === CONFLICT) {
      conflicts.push(path);
    } else if (merged) {
      const present = presents[at]?.bytes ?? Buffer.alloc(0);
      const oid = await writeVariant(checkout, { ...file, before: held.get(path) }, present, merged.bytes);
      entries.push({ path, blob: { mode: MODES[merged.kind], oid } });
    } else {
      entries.push({ path });
    }
  }
  return { entries, conflicts };
}
