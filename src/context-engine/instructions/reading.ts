import { readFile, stat } from 'node:fs/promises';
import { Refusal } from '../../agent/refusal.ts';
import { readText } from '../../files/text.ts';
import type { FrontMatter } from '../agent-files/front-matter.ts';
import type { AgentProblem } from '../agent-files/problems.ts';

/** Asked with a real path. `import-outside` means that the project leads to a file that is not its own. */
export type MayRead = (path: string, why: 'own' | 'import-outside') => Promise<boolean>;

export type EncodingOf = (path: string) => Promise<string>;

export interface ReaderOptions {
  home: string;
  /** For files without a BOM. UTF-8 if absent. */
  encodingOf?: EncodingOf;
  /** Told each thing once. */
  warn(message: string): void;
}

const MAX_FILE_BYTES = 1024 * 1024;

/** A line of dashes with prose after it is only a rule. */
const FRONT_MATTER = /^\s*-{3,}[ \t]*(#.*)?\n([ \t]*(#.*)?\n){0,50}[ \t]*(["']?[\w.-]+["']?[ \t]*[:：=]|-{3})/;

/** A file's text with LF endings, and what to tell the user if some of it could not be decoded. */
export async function readPlainText(path: string, encoding = 'utf8'): Promise<{ text: string; flaw?: string }> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Refusal('It is not a regular file.');
  if (stats.size > MAX_FILE_BYTES) throw new Refusal('The file is larger than 1 MiB.');
  const file = await readText(await readFile(path), encoding);
  if (file.text.includes('\0')) throw new Refusal('The file is not text in the expected encoding. Save it as UTF-8.');
  const text = file.text.replace(/^\ufeff+/, '').replace(/\r\n?/g, '\n');
  if (file.exact) return { text };
  return { text, flaw: `Some characters are not valid ${file.encoding}. Save it as UTF-8, or set files.encoding.` };
}

/** Loads the YAML reader only for a text that needs it. */
export async function splitFrontMatter(
  file: string,
  text: string,
  extraKeys: string[],
): Promise<FrontMatter | AgentProblem> {
  const whole = { fields: [], body: text.trim() };
  if (!FRONT_MATTER.test(text)) return whole;
  const { tryFrontMatter } = await import('../agent-files/index.ts');
  return tryFrontMatter(file, text, extraKeys) ?? whole;
}

export function describeProblem({ file, line, message }: AgentProblem): string {
  return `${file}:${line}: ${message}`;
}

export function onceEach(warn: (message: string) => void): (message: string) => void {
  const said = new Set<string>();
  return (message) => {
    if (!said.has(message)) warn(message);
    said.add(message);
  };
}
