import { diffArrays } from 'diff';
import { splitLines, withEol } from './text.ts';

/** Lines `start` (from 0) up to `end` of the old text give way to `lines`. */
export interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

/** Past this many differing lines, one coarse hunk is better than a stalled editor. */
const MAX_EDIT_LENGTH = 1000;
const CONTEXT_LINES = 3;

export function hunksBetween(before: string[], after: string[]): Hunk[] {
  const shared = Math.min(before.length, after.length);
  let head = 0;
  while (head < shared && before[head] === after[head]) head++;
  let tail = 0;
  while (tail < shared - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const old = before.slice(head, before.length - tail);
  const fresh = after.slice(head, after.length - tail);
  const parts = diffArrays(old, fresh, { maxEditLength: MAX_EDIT_LENGTH });
  if (!parts) return [{ start: head, end: head + old.length, lines: fresh }];

  const hunks: Hunk[] = [];
  let line = head;
  for (const { added, removed, value } of parts) {
    const start = line;
    if (!added) line += value.length;
    if (!added && !removed) continue;
    let hunk = hunks.at(-1);
    if (hunk?.end !== start) {
      hunk = { start, end: start, lines: [] };
      hunks.push(hunk);
    }
    hunk.end = line;
    if (added) hunk.lines = hunk.lines.concat(value);
  }
  return hunks;
}

/** A unified diff without file headers, for people and models to read. */
export function unifiedDiff(before: string, after: string): string {
  const old = splitLines(withEol(before, '\n'));
  const hunks = hunksBetween(old, splitLines(withEol(after, '\n')));
  const mark = (sign: string, lines: string[]): string =>
    lines.map((line) => sign + (line.endsWith('\n') ? line : `${line}\n`)).join('');
  let text = '';
  let shown = -1;
  hunks.forEach(({ start, end, lines }, i) => {
    const from = Math.max(start - CONTEXT_LINES, shown, 0);
    if (from > shown) text += `@@ line ${from + 1} @@\n`;
    shown = Math.min(end + CONTEXT_LINES, hunks[i + 1]?.start ?? old.length);
    text += mark(' ', old.slice(from, start)) + mark('-', old.slice(start, end));
    text += mark('+', lines) + mark(' ', old.slice(end, shown));
  });
  return text;
}
