import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { defineTool } from './define.ts';
import { fitting } from './output.ts';
import { type Gate, type Place, reach, type Site } from './place.ts';
import { missing, openTextFile } from './text-file.ts';

const MAX_ROWS = 100;
const MAX_ROW_CHARS = 400;

/** A place in a file: its real path, and a line and a column from 1. */
export interface Spot {
  path: string;
  line: number;
  column: number;
}

export interface Problem extends Spot {
  severity: 'error' | 'warning';
  message: string;
  /** Who found it, and under what code. */
  source: string;
}

/** What the editor's language servers know. */
export interface Language {
  problems(): Problem[];
  /** For each open file, a number that changes whenever its text does. */
  versions(): Map<string, number>;
  /** Gives the servers that watch these files a bounded time to answer a change. With none, it does not wait. */
  settle(paths: string[], signal: AbortSignal): Promise<void>;
  /** Shows a file to its server, and waits a bounded time. Gives whether one is known to check it. */
  open(path: string, signal: AbortSignal): Promise<boolean>;
  find(what: 'definition' | 'references', at: Spot, signal: AbortSignal): Promise<Spot[]>;
}

export interface Sight extends Pick<Site, 'cwd' | 'roots'> {
  gate: Pick<Gate, 'withheld'>;
}

/** Those in files that the agent could read without asking. */
export async function readable<T extends Spot>({ roots, gate }: Sight, spots: T[]): Promise<T[]> {
  const inside = [...new Set(spots.map(({ path }) => path))].filter((path) =>
    roots.some((root) => isInside(root, path)),
  );
  const shown = new Set(inside);
  for (const path of await gate.withheld(inside, 'read')) shown.delete(path);
  return spots.filter(({ path }) => shown.has(path));
}

export function listProblems(cwd: string, problems: Problem[], limit: number): string {
  const rows = problems.slice(0, limit).map(({ path, line, column, severity, message, source }) => {
    const said = message.slice(0, MAX_ROW_CHARS).replace(/\s+/g, ' ');
    return `${shortPath(cwd, path)}:${line}:${column} ${severity}: ${said}${source && ` (${source})`}`;
  });
  return listOf(rows, problems.length);
}

function listOf(rows: string[], total: number): string {
  const shown = fitting(rows);
  return [...shown, ...(total > shown.length ? [`[${total - shown.length} more.]`] : [])].join('\n');
}

type LanguagePlace = Place & { language: Language };

export const lsp = defineTool({
  name: 'LSP',
  effect: 'read',
  description:
    "Ask the editor's language servers for the errors and warnings of a file or of all files, " +
    'or for the definition of, or references to, a symbol on a line.',
  input: z.object({
    operation: z.enum(['diagnostics', 'definition', 'references']),
    file_path: z.string().min(1).optional(),
    line: z.int().min(1).optional(),
    symbol: z.string().min(1).optional(),
  }),
  async run({ operation, file_path, line, symbol }, place: LanguagePlace, context) {
    const path = file_path && (await reach(place, context, file_path));
    const file = path ? await openTextFile(place, path) : undefined;
    if (path && !file) throw missing(place, path);
    if (operation === 'diagnostics') return { text: await diagnose(place, path, context.signal) };

    if (!path || !file || !line || !symbol) throw new Refusal(`${operation} needs file_path, line and symbol.`);
    const column = columnOf(file.text.split('\n')[line - 1] ?? '', symbol);
    if (!column) throw new Refusal(`Line ${line} of ${file_path} does not hold "${symbol}".`);
    const spots = await readable(place, await place.language.find(operation, { path, line, column }, context.signal));
    if (spots.length === 0)
      return { text: 'None found in the workspace. Its language server may be missing or still loading: try Grep.' };
    return { text: listOf(await quote(place, spots.slice(0, MAX_ROWS)), spots.length) };
  },
});

async function diagnose(place: LanguagePlace, path: string | undefined, signal: AbortSignal): Promise<string> {
  const isChecked = path && (await place.language.open(path, signal));
  const all = place.language.problems().filter((problem) => !path || problem.path === path);
  const problems = (await readable(place, all)).sort((a, b) => a.severity.localeCompare(b.severity));
  if (problems.length > 0) return listProblems(place.cwd, problems, MAX_ROWS);
  return isChecked
    ? 'No problems are reported.'
    : "No problems are reported, but many language servers check only the files that the user has open. To be sure, run the project's own checks.";
}

/** Where the last name of `symbol` starts, as in `basket.total`. 0 if the line does not hold it as a word. */
function columnOf(text: string, symbol: string): number {
  const word = /[\p{L}\p{N}_$]+/gu;
  const name = symbol.match(word)?.at(-1);
  const from = Math.max(text.indexOf(symbol), 0);
  return ([...text.matchAll(word)].find((match) => match[0] === name && match.index >= from)?.index ?? -1) + 1;
}

async function quote(place: Place, spots: Spot[]): Promise<string[]> {
  const files = new Map<string, string[] | undefined>();
  const rows: string[] = [];
  for (const { path, line } of spots) {
    if (!files.has(path)) files.set(path, (await openTextFile(place, path).catch(() => undefined))?.text.split('\n'));
    const text = files.get(path)?.[line - 1] ?? '';
    rows.push(`${shortPath(place.cwd, path)}:${line}:${text.trim().slice(0, MAX_ROW_CHARS)}`);
  }
  return rows;
}
