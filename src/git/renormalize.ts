import { hunksBetween } from '../files/hunks.ts';
import type { FileState } from '../files/store.ts';
import { splitLines } from '../files/text.ts';
import { mergeBytes } from './merge.ts';
import { type Checkout, git, runGit } from './run.ts';
import { readBlob, writeBlob } from './trees.ts';

/**
 * Merges a file in the form in which git stores it, for when its line endings, encoding, `$Id$` or filter make the
 * files themselves conflict. What that form drops from the user's file is kept. Nothing if it still conflicts.
 */
export async function mergeAsStored(
  checkout: Checkout,
  path: string,
  { base, head, present }: { base?: FileState; head?: FileState; present?: FileState },
): Promise<FileState | undefined> {
  if (!base || !head || !present || [base, head, present].some(({ kind }) => kind === 'link')) return undefined;
  const store = async ({ bytes }: FileState): Promise<{ oid: string; bytes: Buffer }> => {
    const oid = await writeBlob(checkout, path, bytes);
    return { oid, bytes: (await runGit(checkout, ['cat-file', 'blob', oid])).stdout };
  };
  const ours = await store(present);
  const plain = await readBlob(checkout, path, ours.oid);
  const [isStoredAsIs, isWrittenAsIs] = [ours.bytes.equals(present.bytes), plain.equals(present.bytes)];
  if (isStoredAsIs && isWrittenAsIs) return undefined;
  const [before, theirs] = await Promise.all([store(base), store(head)]);
  const merged = await mergeBytes({ base: before.bytes, ours: ours.bytes, theirs: theirs.bytes });
  if (!merged) return undefined;
  const oid = await git(checkout, ['hash-object', '-w', '--stdin', '--no-filters'], { input: merged });
  const result = await readBlob(checkout, path, oid);
  const bytes = isStoredAsIs || isWrittenAsIs ? result : withDroppedParts(present.bytes, plain, result);
  return bytes && { bytes, kind: head.kind === base.kind ? present.kind : head.kind };
}

/** Makes in `present` the changes that lead from `plain`, which is `present` after a trip through git, to `result`. */
function withDroppedParts(present: Buffer, plain: Buffer, result: Buffer): Buffer | undefined {
  if (present.includes(0)) {
    // Git writes UTF-16 in the byte order of the machine.
    const swapped = (bytes: Buffer): Buffer | undefined => (bytes.length % 2 ? undefined : Buffer.from(bytes).swap16());
    return swapped(plain)?.equals(present) ? swapped(result) : undefined;
  }
  // Latin-1 keeps every byte, whatever the real encoding.
  const [mine = [], common = [], theirs = []] = [present, plain, result].map((bytes) =>
    splitLines(bytes.toString('latin1')),
  );
  const bare = (lines: string[]): string[] =>
    lines.map((line) => line.replace(/\r\n$/, '\n').replace(/\$Id:[^$]*\$/g, () => '$Id$'));
  const dropped = hunksBetween(bare(common), bare(mine));
  const pieces: string[][] = [];
  let next = 0;
  for (const { start, end, lines } of hunksBetween(bare(common), bare(theirs))) {
    if (dropped.some((other) => other.start < end && start < other.end)) return undefined;
    const earlier = dropped.filter((other) => other.end <= start);
    const at = earlier.reduce((line, other) => line + other.lines.length - (other.end - other.start), start);
    const eol = (mine[at] ?? mine.at(-1))?.endsWith('\r\n') ? '\r\n' : '\n';
    pieces.push(
      mine.slice(next, at),
      lines.map((line) => line.replace(/\n$/, eol)),
    );
    next = at + end - start;
  }
  return Buffer.from([...pieces, mine.slice(next)].flat().join(''), 'latin1');
}
