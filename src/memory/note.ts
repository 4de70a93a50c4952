import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { Refusal } from '../agent/refusal.ts';
import { type FileState, readFromDisk, writeToDisk } from '../files/store.ts';
import { encodeExactly, encodeText, isBinary, mainEol, readText, type TextFile, withEol } from '../files/text.ts';

const MAX_NOTE_BYTES = 2 * 2 ** 20;
const HOLDS_NUL = 'it holds NUL bytes, as UTF-16 without a BOM does. Save it as UTF-8, without them.';

/** One note's file. `path` is its name in messages, and `encoding` applies if it has no BOM. */
export interface NoteFile {
  path: string;
  file: string;
  encoding: string;
}

export interface Note {
  /** With LF line endings, and no BOM or NUL, however it is saved. */
  text: string;
  digest: string;
  /** Why some of the text is wrong, if it is. */
  flaw?: string;
}

interface Saved extends TextFile {
  state: FileState;
}

const digestOf = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex').slice(0, 16);

async function load({ path, file, encoding }: NoteFile): Promise<Saved | undefined> {
  const state = readFromDisk(file, MAX_NOTE_BYTES);
  if (!state) return undefined;
  if (state.kind === 'link') throw new Refusal(`${path} is a link, not a note.`);
  const saved = { ...(await readText(state.bytes, encoding)), state };
  if (!saved.exact && isBinary(state.bytes)) throw new Refusal(`${path} is not text: ${HOLDS_NUL}`);
  return saved;
}

export async function readNote(note: NoteFile): Promise<Note | undefined> {
  const saved = await load(note);
  if (!saved) return undefined;
  const text = saved.text.replaceAll('\0', '').replace(/\r\n?/g, '\n');
  return { text, digest: digestOf(saved.state.bytes), ...(!saved.exact && { flaw: misencoded(note, saved) }) };
}

/** Without a digest the note must be new. Returns the new digest. */
export async function replaceNote(note: NoteFile, text: string, digest?: string): Promise<string> {
  const saved = await load(note);
  if (saved && !digest) throw new Refusal(`${note.path} already exists. Append to it, or read it and then replace it.`);
  if (digest && digest !== (saved && digestOf(saved.state.bytes))) throw changed(note);
  return swap(note, saved, withEol(text, mainEol(saved?.text ?? '') ?? '\n'));
}

/** Adds whole lines. The file is appended to and not replaced, so that what other programs append is safe too. */
export async function appendToNote(note: NoteFile, text: string): Promise<string> {
  const saved = await load(note);
  const lines = text.endsWith('\n') ? text : `${text}\n`;
  if (!saved) return replaceNote(note, lines);
  checkEditable(note, saved);
  const added = withEol(/[^\n]$/.test(saved.text.slice(-1)) ? `\n${lines}` : lines, mainEol(saved.text) ?? '\n');
  const bom = await encodeText('', saved.encoding);
  const bytes = (await encodeExactly(added, saved.encoding)).subarray(bom.length);
  checkSize(note, saved.state.bytes.length + bytes.length);
  appendFileSync(note.file, bytes);
  return digestOf(Buffer.concat([saved.state.bytes, bytes]));
}

/** Takes its line along if only a list marker would be left there, and the note if nothing would be. */
export async function removePassage(note: NoteFile, passage: string): Promise<void> {
  const saved = await load(note);
  if (!saved) throw new Refusal(`There is no note ${note.path}.`);
  checkEditable(note, saved);
  const { text, state } = saved;
  const wanted = passage.trim();
  if (!wanted) throw new Refusal('The passage to forget is empty.');
  const found = ['\n', '\r\n', '\r'].map((eol) => wanted.replace(/\r\n?|\n/g, eol)).find((form) => text.includes(form));
  if (!found) throw new Refusal(`${note.path} does not hold that passage. Quote it exactly.`);
  const at = text.indexOf(found);
  if (text.includes(found, at + 1)) throw new Refusal(`${note.path} holds that passage more than once. Quote more.`);
  const before = text.slice(0, at);
  const after = text.slice(at + found.length);
  const lineStart = Math.max(before.lastIndexOf('\n'), before.lastIndexOf('\r')) + 1;
  const lineEnd = /^\s*([-*+]|\d+[.)])?\s*$/.test(before.slice(lineStart)) && /^[ \t]*(\r\n?|\n|$)/.exec(after);
  const rest = lineEnd ? before.slice(0, lineStart) + after.slice(lineEnd[0].length) : before + after;
  if (rest.trim()) await swap(note, saved, rest);
  else if (!writeToDisk([{ path: note.file, before: state }])) throw changed(note);
}

async function swap(note: NoteFile, saved: Saved | undefined, text: string): Promise<string> {
  // A new note is UTF-8. Where files are taken to be something else, a BOM tells the editor so.
  const bytes = await encodeExactly(text, saved?.encoding ?? (note.encoding === 'utf8' ? 'utf8' : 'utf8bom'));
  checkSize(note, bytes.length);
  const after = { bytes, kind: saved?.state.kind ?? 'file' };
  if (!writeToDisk([{ path: note.file, before: saved?.state, after }])) throw changed(note);
  return digestOf(bytes);
}

function changed({ path }: NoteFile): Refusal {
  return new Refusal(`${path} has changed since it was read. Nothing was written: read it again.`);
}

function misencoded({ path }: NoteFile, { encoding }: Saved): string {
  return `${path} is not valid ${encoding}. Save it as UTF-8, or set files.encoding to match.`;
}

/** A change to a part must not leave the note in two encodings. */
function checkEditable(note: NoteFile, saved: Saved): void {
  if (!saved.exact) throw new Refusal(misencoded(note, saved));
  if (isBinary(saved.state.bytes)) throw new Refusal(`${note.path} can only be replaced whole: ${HOLDS_NUL}`);
}

function checkSize({ path }: NoteFile, bytes: number): void {
  if (bytes <= MAX_NOTE_BYTES) return;
  throw new Refusal(`${path} would be over ${MAX_NOTE_BYTES / 2 ** 20} MB, the limit for a note. Start another.`);
}
