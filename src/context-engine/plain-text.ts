import { readFile, stat } from 'node:fs/promises';
import { Refusal } from '../agent/refusal.ts';
import { readText } from '../files/text.ts';

/** The VS Code encoding id of a file that has no BOM. */
export type EncodingOf = (path: string) => Promise<string>;

export interface PlainText {
  /** With LF endings. */
  text: string;
  /** What to tell the user if some of it could not be decoded. */
  flaw?: string;
}

const MAX_FILE_BYTES = 1024 * 1024;

/** Reads an agent file, an instruction file or a skill's. */
export async function readPlainText(path: string, encoding: string): Promise<PlainText> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Refusal('It is not a regular file.');
  if (stats.size > MAX_FILE_BYTES) throw new Refusal('The file is larger than 1 MiB.');
  const file = await readText(await readFile(path), encoding);
  // Its limits could not be seen, and it would pass for a prompt that has none.
  if (file.text.includes('\0')) throw new Refusal('The file is not text in the expected encoding. Save it as UTF-8.');
  const text = file.text.replace(/^\ufeff+/, '').replace(/\r\n?/g, '\n');
  if (file.exact) return { text };
  return { text, flaw: `Some characters are not valid ${file.encoding}. Save it as UTF-8, or set files.encoding.` };
}
