import { isUtf8 } from 'node:buffer';
import { Refusal } from '../agent/refusal.ts';

/** A file's text, with all that is needed to write it back as the same bytes. */
export interface TextFile {
  text: string;
  /** A VS Code encoding id. `utf8bom` and the UTF-16 ids imply a BOM. */
  encoding: string;
  /** False when the bytes are not valid in the encoding, so that writing `text` back would change them. */
  exact: boolean;
}

const BOMS = new Map([
  ['utf8bom', Buffer.from([0xef, 0xbb, 0xbf])],
  ['utf16le', Buffer.from([0xff, 0xfe])],
  ['utf16be', Buffer.from([0xfe, 0xff])],
]);

export function bomEncoding(bytes: Buffer): string | undefined {
  return [...BOMS].find(([, bom]) => bom.equals(bytes.subarray(0, bom.length)))?.[0];
}

/** Git's own rule, except that UTF-16 is text. */
export function isBinary(bytes: Buffer): boolean {
  return !bomEncoding(bytes) && bytes.subarray(0, 8000).includes(0);
}

export async function readText(bytes: Buffer, configured: string): Promise<TextFile> {
  // A setting that implies a BOM is for new files: one that has none is UTF-8, and stays without.
  const encoding = bomEncoding(bytes) ?? (BOMS.has(configured) ? 'utf8' : configured);
  const body = bytes.subarray(BOMS.get(encoding)?.length ?? 0);
  if (encoding.startsWith('utf8')) return { text: body.toString(), encoding, exact: isUtf8(body) };
  const { decode, encode } = await import('./codecs.ts');
  const text = decode(body, encoding, { stripBOM: false });
  return { text, encoding, exact: body.equals(encode(text, encoding, { addBOM: false })) };
}

export async function decodeFile(bytes: Buffer, encoding: string): Promise<string> {
  return (await readText(bytes, encoding)).text;
}

/** The bytes that the editor would save: a character that the encoding lacks becomes `?`. */
export async function encodeText(text: string, encoding: string): Promise<Buffer> {
  const body = encoding.startsWith('utf8')
    ? Buffer.from(text)
    : (await import('./codecs.ts')).encode(text, encoding, { addBOM: false });
  const bom = BOMS.get(encoding);
  return bom ? Buffer.concat([bom, body]) : body;
}

/** Like `encodeText`, but refuses text that the encoding cannot hold. */
export async function encodeExactly(text: string, encoding: string): Promise<Buffer> {
  const bytes = await encodeText(text, encoding);
  if (encoding.startsWith('utf')) return bytes;
  const back = await decodeFile(bytes, encoding);
  if (back === text) return bytes;
  const lost = [...new Set(text)].find((char) => !back.includes(char)) ?? '';
  throw new Refusal(`The file's encoding, ${encoding}, cannot hold the character "${lost}". Nothing was written.`);
}

export type Eol = '\n' | '\r\n';

function countEols(text: string): { crlf: number; lf: number } {
  const counts = { crlf: 0, lf: 0 };
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) {
    counts[text[at - 1] === '\r' ? 'crlf' : 'lf']++;
  }
  return counts;
}

/** The ending that most lines have; nothing for text of one line. */
export function mainEol(text: string): Eol | undefined {
  const { crlf, lf } = countEols(text);
  if (crlf + lf === 0) return undefined;
  return crlf > lf ? '\r\n' : '\n';
}

export function hasMixedEols(text: string): boolean {
  const { crlf, lf } = countEols(text);
  return crlf > 0 && lf > 0;
}

export function withEol(text: string, eol: Eol): string {
  const plain = text.replaceAll('\r\n', '\n');
  return eol === '\n' ? plain : plain.replaceAll('\n', eol);
}

/** Lines with their endings, so that joining them gives the text back. */
export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}
