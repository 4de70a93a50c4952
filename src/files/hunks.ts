import { diffArrays } from 'diff';
import { splitLines, withEol } from './text.ts';

/** Lines `start` (from 0) up to `end` of the old text give way to `lines`. */
export interface Hunk {
  start: number;
  end: number;
  lines: string[];
  /** It spans many changes, and the unchanged lines between them. */
  isCoarse?: true;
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
  if (!parts) return [{ start: head, end: head + old.length, lines: fresh, isCoarse: true }];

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

/** How much of each end two texts share, in whole lines and short of the context, and the first line after that. */
function sharedEnds(a: string, b: string): { head: number; tail: number; line: number } {
  const shortest = Math.min(a.length, b.length);
  let head = 0;
  while (head < shortest && a.charCodeAt(head) === b.charCodeAt(head)) head++;
  let end = a.length;
  while (a.length - end < shortest - head && a.charCodeAt(end - 1) === b.charCodeAt(b.length - a.length + end - 1))
    end--;
  for (let lines = 0; lines <= CONTEXT_LINES; lines++) {
    head = head < 2 ? 0 : a.lastIndexOf('\n', head - 2) + 1;
    end = a.indexOf('\n', end) + 1 || a.length;
  }
  let line = 1;
  for (let at = a.indexOf('\n'); at >= 0 && at < head; at = a.indexOf('\n', at + 1)) line++;
  return { head, tail: a.length - end, line };
}

/** A unified diff without file headers, for people and models to read. */
export function unifiedDiff(before: string, after: string): string {
  const { head, tail, line } = sharedEnds(before, after);
  const [old = [], fresh = []] = [before, after].map((text) =>
    splitLines(withEol(text.slice(head, text.length - tail), '\n')),
  );
  const hunks = hunksBetween(old, fresh);
  const mark = (sign: string, lines: string[]): string =>
    lines.map((line) => sign + (line.endsWith('\n') ? line : `${line}\n`)).join('');
  let text = '';
  let shown = -1;
  hunks.forEach(({ start, end, lines }, i) => {
    const from = Math.max(start - CONTEXT_LINES, shown, 0);
    if (from > shown) text += `@@ line ${line + from} @@\n`;
    shown = Math.min(end + CONTEXT_LINES, hunks[i + 1]?.start ?? old.length);
    text += mark(' ', old.slice(from, start)) + mark('-', old.slice(start, end));
    text += mark('+', lines) + mark(' ', old.slice(end, shown));
  });
  return text;
}
