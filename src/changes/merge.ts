import { type FileState, sameState } from '../files/store.ts';
import { bomEncoding, decodeFile, encodeText, hasMixedEols, isBinary, mainEol, withEol } from '../files/text.ts';
import { mergeBytes } from '../git/merge.ts';

type Side = FileState | undefined;

export const CONFLICT = Symbol('conflict');

/** What a file should become, given what the agent started from, what it made, and what the user has now. */
export async function mergeFile(base: Side, head: Side, present: Side): Promise<Side | typeof CONFLICT> {
  if (sameState(present, base) || sameState(present, head)) return head;
  if (!present) return CONFLICT;
  if (!head) return base && sameContent(base, present) ? undefined : CONFLICT;
  if (!base) return sameContent(head, present) ? present : CONFLICT;
  if ([base, head, present].some(({ kind }) => kind === 'link')) return CONFLICT;
  const bytes = await mergeContent(base.bytes, head.bytes, present.bytes);
  return bytes ? { bytes, kind: head.kind === base.kind ? present.kind : head.kind } : CONFLICT;
}

function sameContent(a: FileState, b: FileState): boolean {
  const plain = ({ bytes }: FileState): string => withEol(bytes.toString('latin1'), '\n');
  // Not every disk keeps the executable bit, so it is no sign of the user's work.
  if ((a.kind === 'link') !== (b.kind === 'link')) return false;
  return a.bytes.equals(b.bytes) || (!isBinary(a.bytes) && plain(a) === plain(b));
}

async function mergeContent(base: Buffer, head: Buffer, present: Buffer): Promise<Buffer | undefined> {
  if (head.equals(base) || head.equals(present)) return present;
  if (present.equals(base)) return head;
  const encoding = bomEncoding(present);
  if (!encoding?.startsWith('utf16')) return mergeLines(base, head, present);
  // Git takes UTF-16 for binary.
  if (bomEncoding(base) !== encoding || bomEncoding(head) !== encoding) return undefined;
  const toUtf8 = async (bytes: Buffer): Promise<Buffer> => Buffer.from(await decodeFile(bytes, encoding));
  const merged = await mergeLines(await toUtf8(base), await toUtf8(head), await toUtf8(present));
  return merged && encodeText(merged.toString(), encoding);
}

/** Git's merge; failing that, one that sets aside line endings which the agent did not change. */
async function mergeLines(base: Buffer, theirs: Buffer, ours: Buffer): Promise<Buffer | undefined> {
  const merged = await mergeBytes({ base, ours, theirs });
  if (merged || isBinary(ours)) return merged;
  // Latin-1 keeps every byte, whatever the real encoding.
  const [baseText = '', theirText = '', ourText = ''] = [base, theirs, ours].map((bytes) => bytes.toString('latin1'));
  const eol = mainEol(ourText);
  if (!eol || hasMixedEols(ourText) || mainEol(baseText) !== mainEol(theirText)) return undefined;
  const convert = (text: string): Buffer => Buffer.from(withEol(text, eol), 'latin1');
  return convert(baseText).equals(base)
    ? undefined
    : mergeBytes({ base: convert(baseText), ours, theirs: convert(theirText) });
}
