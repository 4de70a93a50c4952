import { type Hunk, hunksBetween } from '../files/hunks.ts';
import type { FileState } from '../files/store.ts';
import { bomEncoding, isBinary, splitLines } from '../files/text.ts';
import type { Sides } from './accept.ts';

/** One change within a file, with the two versions that deciding on it alone leads to. */
export interface FileHunk {
  /** Its lines in the proposed text, from 0. They are the same for a deletion. */
  start: number;
  end: number;
  /** Where it ends in the base. */
  baseEnd: number;
  base: Buffer;
  /** The base with only this change. */
  accepted(): Buffer;
  /** The proposed file without it. */
  rejected(): FileState;
}

/** Nothing for a file that can only be taken whole: an added, deleted, binary, UTF-16 or largely rewritten one, or a link. */
export function hunksOf({ base, head }: Sides): FileHunk[] {
  if (!base || !head) return [];
  const isPlain = ({ kind, bytes }: FileState): boolean =>
    kind !== 'link' && !isBinary(bytes) && !bomEncoding(bytes)?.startsWith('utf16');
  if (!isPlain(base) || !isPlain(head)) return [];
  // Latin-1 keeps every byte, whatever the real encoding.
  const [old = [], fresh = []] = [base, head].map(({ bytes }) => splitLines(bytes.toString('latin1')));
  const patched = (state: FileState, lines: string[], hunk: Hunk): FileState => ({
    kind: state.kind,
    bytes: Buffer.from([lines.slice(0, hunk.start), hunk.lines, lines.slice(hunk.end)].flat().join(''), 'latin1'),
  });
  let shift = 0;
  const hunks = hunksBetween(old, fresh);
  return (hunks[0]?.isCoarse ? [] : hunks).map((hunk) => {
    const [start, end] = [hunk.start + shift, hunk.start + shift + hunk.lines.length];
    shift += hunk.lines.length - (hunk.end - hunk.start);
    return {
      start,
      end,
      baseEnd: hunk.end,
      base: base.bytes,
      accepted: () => patched(base, old, hunk).bytes,
      rejected: () => patched(head, fresh, { start, end, lines: old.slice(hunk.start, hunk.end) }),
    };
  });
}
