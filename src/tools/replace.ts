import { Refusal } from '../agent/refusal.ts';
import { hunksBetween } from '../files/hunks.ts';
import { hasMixedEols, mainEol, splitLines, withEol } from '../files/text.ts';

/** `wanted`, with the line endings of `original`: a line that stays keeps its own, and a new one takes its neighbour's. */
export function keepEols(original: string, wanted: string): string {
  const eol = mainEol(original);
  if (!eol) return wanted;
  if (!hasMixedEols(original)) return withEol(wanted, eol);
  const lines = splitLines(original);
  let result = '';
  let at = 0;
  for (const hunk of hunksBetween(splitLines(withEol(original, '\n')), splitLines(withEol(wanted, '\n')))) {
    result +=
      lines.slice(at, hunk.start).join('') + withEol(hunk.lines.join(''), mainEol(lines[hunk.start] ?? '') ?? eol);
    at = hunk.end;
  }
  return result + lines.slice(at).join('');
}

/** Replaces literal text. A line break in `find` matches either ending, and the file's own are kept. */
export function replaceText(text: string, find: string, replacement: string, all: boolean): string {
  const plain = withEol(text, '\n');
  const needle = withEol(find, '\n');
  const starts: number[] = [];
  // Overlapping matches count when one is wanted: `aa` in `aaa` is ambiguous.
  for (let at = plain.indexOf(needle); at >= 0; at = plain.indexOf(needle, at + (all ? needle.length : 1)))
    starts.push(at);
  if (starts.length === 0) throw new Refusal(`old_string is not in the file. ${hint(plain, needle)}`);
  if (starts.length > 1 && !all) {
    throw new Refusal(
      `old_string occurs ${starts.length} times. Add neighbouring lines to make it unique, or set replace_all.`,
    );
  }

  const eol = mainEol(text);
  let source = 0;
  let position = 0;
  /** The text up to an offset in `plain`, from where the last call ended. */
  const takeUntil = (offset: number): string => {
    const from = source;
    for (; position < offset; position++) source += text[source] === '\r' && text[source + 1] === '\n' ? 2 : 1;
    return text.slice(from, source);
  };
  let result = '';
  for (const start of starts) {
    result += takeUntil(start);
    const old = takeUntil(start + needle.length);
    result += keepEols(old, eol ? withEol(replacement, eol) : replacement);
  }
  return result + text.slice(source);
}

function hint(text: string, needle: string): string {
  const squeeze = (value: string): string => value.replace(/\s+/g, '');
  if (/^\d+\t/.test(needle)) return 'Leave out the line numbers that Read puts before each line.';
  if (/\r(?!\n)/.test(text)) return 'The file ends lines with a lone carriage return: change one line at a time.';
  if (squeeze(text).includes(squeeze(needle))) return 'It differs only in whitespace: copy the indentation exactly.';
  return 'Read the file again and copy the text exactly.';
}
