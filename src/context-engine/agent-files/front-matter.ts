import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { isLimit, type Key, keyOf } from './keys.ts';
import { FileFault } from './problems.ts';

export interface Field {
  /** The key as written. */
  label: string;
  /** Absent when no dialect has such a field. */
  key: Key | undefined;
  line: number;
  /** Text, or lists and maps of text. `''` when left empty, `undefined` when it cannot be read. */
  value: unknown;
}

export interface FrontMatter {
  fields: Field[];
  body: string;
  /** The first line at which it is not valid YAML, if it had to be read field by field. */
  invalidLine?: number;
}

/** The lines of one field, the first without its key. */
interface Chunk extends Omit<Field, 'value'> {
  indent: number;
  lines: string[];
}

// Parsing is synchronous, so these bound the time for which one file holds the event loop.
const MAX_CHARACTERS = 16_000;
const MAX_LINES = 500;
const MAX_ALIASES = 32;

const FENCE = /^-{3,}\s*(#.*)?$/;
const KEY_LINE = /^(\s*)["'\u200b]?([a-z][\w.-]*|<<)["']?\s*[:：=]\s*/i;
const OPENS_BLOCK = /^([|>][\d+-]*\s*$|[{[][^\]}]*$|[&#]|$)/;
const PROSE_KEYS: (Key | undefined)[] = ['name', 'description', 'argument-hint', 'initialPrompt'];

/** Nothing when the text does not open with front matter. `extraKeys` are fields that agents do not have. */
export function readFrontMatter(text: string, extraKeys: string[] = []): FrontMatter | undefined {
  const lines = text.split('\n');
  const open = lines.findIndex((line) => line.trim() !== '');
  if (!FENCE.test(lines[open]?.trim() ?? '')) return undefined;
  const close = lines.findIndex((line, index) => index > open && FENCE.test(line));
  if (close < 0)
    throw new FileFault(open + 1, 'The front matter never ends. Add a line of "---" after the last field.');

  const block = lines.slice(open + 1, close);
  // Text pasted from a web page is indented with no-break spaces.
  const source = block.join('\n').replaceAll('\u00a0', ' ');
  if (source.length > MAX_CHARACTERS || block.length > MAX_LINES) {
    throw new FileFault(
      open + 1,
      `The front matter is longer than ${MAX_CHARACTERS} characters or ${MAX_LINES} lines.`,
    );
  }
  // Terminal colour codes around a key would turn a limit into an unknown field.
  const garbled = block.findIndex((line) => /(?!\t)\p{Cc}/u.test(line));
  if (garbled >= 0) throw new FileFault(open + 2 + garbled, 'The line holds a control character. Type it again.');
  const body = lines.slice(close + 1).join('\n');
  return { ...readFields(source, open + 2, extraKeys), body: body.trim() };
}

/** Lines that look like fields, wherever they stand, for a text whose front matter is missing or broken. */
export function strayFields(text: string): { key: Key; line: number }[] {
  // A code block after some prose is an example. One that opens the file is a pasted agent.
  const example = text.search(/\n *(```|~~~)/);
  const lines = (example < 0 || /^\s*(```|~~~)/.test(text) ? text : text.slice(0, example)).split('\n', MAX_LINES);
  return lines.flatMap((line, index) => {
    const key = keyOf(KEY_LINE.exec(line)?.[2] ?? '');
    return key ? [{ key, line: index + 1 }] : [];
  });
}

function readFields(source: string, firstLine: number, extraKeys: string[]): Omit<FrontMatter, 'body'> {
  const lineCounter = new LineCounter();
  const { document, faultOffset } = parseYaml(source, firstLine, lineCounter);
  const lineAt = (offset: number): number => firstLine + lineCounter.linePos(offset).line - 1;
  if (faultOffset === undefined && document.contents === null) return { fields: [] };
  if (faultOffset !== undefined || !isMap(document.contents)) {
    const fields = splitFields(source, firstLine, extraKeys).map((chunk) => recoverField(chunk, extraKeys));
    return { fields, invalidLine: lineAt(faultOffset ?? 0) };
  }
  const fields = document.contents.items.map(({ key, value }): Field => {
    const label = String(isScalar(key) ? key.value : key);
    return { label, key: keyOf(label), line: lineAt(key?.range[0] ?? 0), value: toValue(value, document) };
  });
  return { fields };
}

/** The failsafe schema keeps `007` and `no` as text; each field decides what its text means. */
function parseYaml(
  source: string,
  line: number,
  lineCounter?: LineCounter,
): { document: Document.Parsed; faultOffset: number | undefined } {
  const document = parseDocument(source, {
    schema: 'failsafe',
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
    lineCounter,
  });
  // A warning is a fault too: an unknown tag, as in `[!Bash]`, would vanish from the value.
  let faultOffset = (document.errors[0] ?? document.warnings[0])?.pos[0];
  if (faultOffset !== undefined) return { document, faultOffset };
  let aliasCount = 0;
  visit(document, {
    Alias(_, alias): void {
      if (++aliasCount > MAX_ALIASES)
        throw new FileFault(line, `The front matter has more than ${MAX_ALIASES} aliases.`);
      if (!alias.resolve(document)) faultOffset ??= alias.range?.[0];
    },
  });
  return { document, faultOffset };
}

function toValue(node: unknown, document: Document): unknown {
  const isNull = isScalar(node) && node.type === 'PLAIN' && /^(~|null)$/i.test(String(node.value));
  return isNode(node) && !isNull ? (node.toJS(document) ?? '') : '';
}

/** Cuts invalid YAML into fields, so that a fault in one leaves the others readable. */
function splitFields(source: string, firstLine: number, extraKeys: string[]): Chunk[] {
  const chunks: Chunk[] = [];
  for (const [index, text] of source.split('\n').entries()) {
    const [head = '', indent = '', label = ''] = KEY_LINE.exec(text) ?? [];
    const lines = [text.slice(head.length)];
    const next = { label, key: keyOf(label), line: firstLine + index, indent: indent.length, lines };
    if (label && startsField(next, chunks, extraKeys)) chunks.push(next);
    else if (chunks.length > 0) chunks.at(-1)?.lines.push(text);
    else if (!/^\s*(#|$)/.test(text)) throw new FileFault(next.line, 'Expected a field, such as "name: reviewer".');
  }
  return chunks;
}

function startsField(next: Chunk, chunks: Chunk[], extraKeys: string[]): boolean {
  const current = chunks.at(-1);
  if (!current) return true;
  const isIndented = next.indent > current.indent;
  // Under a key that opens a block, indentation is nesting. After a one-line value it is a slip.
  if (isIndented && OPENS_BLOCK.test(current.lines[0] ?? '')) return false;
  if (isLimit(next.key) || next.label === '<<' || extraKeys.includes(next.label)) return true;
  // A description runs on over lines such as `user: …`, up to a known key that has not been seen yet.
  if (isIndented || current.key === 'description') {
    return next.key !== undefined && !chunks.some((chunk) => chunk.key === next.key);
  }
  return true;
}

function recoverField({ label, key, line, lines }: Chunk, extraKeys: string[]): Field {
  const source = lines.join('\n').replace(/^[\t ]+/gm, (indent) => ' '.repeat(indent.length));
  const { document, faultOffset } = parseYaml(`value: ${source}`, line);
  const items = faultOffset === undefined && isMap(document.contents) ? document.contents.items : [];
  const value = items.length === 1 ? toValue(items[0]?.value, document) : undefined;
  if (PROSE_KEYS.includes(key)) return { label, key, line, value: typeof value === 'string' ? value : asProse(lines) };
  return {
    label,
    key,
    line,
    value: value ?? (extraKeys.includes(label) ? asItems(lines) : undefined) ?? asOneLine(lines),
  };
}

function asProse(lines: string[]): string {
  const text = lines.map((line) => line.trim()).join('\n');
  return text
    .replace(/^[|>][+-]?\n/, '')
    .trim()
    .replace(/^(["'])(.*)\1$/s, '$2');
}

/** Covers a list of unquoted globs, in which YAML takes a leading `*` for an alias. */
function asItems(lines: string[]): string[] | undefined {
  const items = lines.map((line) => line.replace(/(^|\s)#.*/, '').trim()).filter(Boolean);
  return items.every((item) => item.startsWith('- ')) ? items.map((item) => asProse([item.slice(2)])) : undefined;
}

/** Covers `tools: *`. What several invalid lines mean would be a guess, so they stay unreadable. */
function asOneLine(lines: string[]): string | undefined {
  const [first, ...rest] = lines.map((line) => line.replace(/(^|\s)#.*/, '').trim()).filter(Boolean);
  return rest.length === 0 ? first?.replace(/^\[(.*)]$/, '$1') : undefined;
}
