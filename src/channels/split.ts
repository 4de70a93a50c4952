import { isBlock, isPlain, type Span, tidy } from './markdown.ts';

/** How much one message of a service holds. */
export interface Capacity {
  limit: number;
  /** What a span takes of the limit once converted: at least its length, and no more than its pieces would. */
  cost(span: Span): number;
}

const graphemes = new Intl.Segmenter();
const VISIBLE = /[^\s\p{Default_Ignorable_Code_Point}]/u;

/** The last boundary between graphemes at or before `at`. */
const boundary = (text: string, at: number): number =>
  graphemes.segment(text.slice(0, at + 2)).containing(at)?.index ?? text.length;

export const shorten = (text: string, length: number): string =>
  text.length <= length ? text : `${text.slice(0, boundary(text, length - 1))}…`;

function longestFit(span: Span, room: number, { cost }: Capacity): number {
  let [low, high] = [0, Math.min(room, span.text.length)];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (cost({ ...span, text: span.text.slice(0, middle) }) <= room) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Where to cut so that at most `fit` characters go first: after a line, else a word, else a grapheme. */
function cutAt(text: string, fit: number, mayBreakLine: boolean): number {
  const head = text.slice(0, fit);
  const afterLine = head.lastIndexOf('\n') + 1;
  const afterWord = head.lastIndexOf(' ') + 1;
  return afterLine || (mayBreakLine ? boundary(text, afterWord > fit / 2 ? afterWord : fit) : 0);
}

const splitsPair = (text: string, at: number): number => Number((text.codePointAt(at - 1) ?? 0) > 0xffff);

/** Lines of text and whole code blocks. */
function unitsOf(spans: Span[]): Span[][] {
  const units: Span[][] = [[]];
  for (const span of spans) {
    if (isBlock(span)) units.push([span], []);
    else if (!isPlain(span)) units.at(-1)?.push(span);
    else {
      for (const text of span.text.split(/(?<=\n)/)) {
        units.at(-1)?.push({ text });
        if (text.endsWith('\n')) units.push([]);
      }
    }
  }
  return units;
}

/** Cuts a message into one or more that fit. A line or code block that fits in one message is kept whole. */
export function splitSpans(spans: Span[], capacity: Capacity): Span[][] {
  const { limit, cost } = capacity;
  const parts: Span[][] = [[]];
  let room = limit;
  const nextPart = (): void => {
    parts.push([]);
    room = limit;
  };
  const add = (span: Span): void => {
    parts.at(-1)?.push(span);
    room -= cost(span);
  };
  for (const unit of unitsOf(spans)) {
    const total = unit.reduce((sum, span) => sum + cost(span), 0);
    if (total > room && total <= limit) nextPart();
    for (let span of unit) {
      while (span.text.length > room || cost(span) > room) {
        const fit = longestFit(span, room, capacity);
        // Only a grapheme longer than a whole message is broken, and then between code points.
        const at = cutAt(span.text, fit, room > limit / 2) || (room < limit ? 0 : fit - splitsPair(span.text, fit));
        const head = span.text.slice(0, at);
        add({ ...span, text: isBlock(span) ? head.replace(/\n$/, '') : head });
        span = { ...span, text: span.text.slice(at) };
        nextPart();
      }
      add(span);
    }
  }
  // Services refuse a blank message.
  const visible = parts.map(tidy).filter((part) => part.some(({ text }) => VISIBLE.test(text)));
  return visible.length > 0 ? visible : [[{ text: '…' }]];
}
