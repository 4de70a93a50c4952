/** What is indexed and found: a whole note, or a stretch of a long one. */
export interface Section {
  path: string;
  /** Of its first character, from 1. */
  line: number;
  text: string;
  /** The note's path and the headings above this stretch. */
  context: string;
}

/** A heading starts a new section only after this much, so that a short note is judged as a whole. */
const MIN_BYTES = 1500;
/** Bounds the work that one section can cost the host, when it is indexed and when it is ranked. */
const MAX_BYTES = 6500;
const MAX_CONTEXT_CHARS = 200;
const LINE = /[^\n]{1,2000}(?![^\s])\n?|[^\n]{1,2000}\n?|\n/gu;
const SENTENCE =
  /\S[^\n]{0,400}?(?:[.!?]["'’”)]*(?=\s+[^\sa-z]|\s*$)|[。！？]+[”」）]?|(?=\n|$))|\S[^\n]{0,400}(?!\S)|\S{1,400}/gu;

export function* sectionsOf(path: string, text: string): Generator<Section> {
  const name = path.replace(/\.md$/i, '');
  const headings: string[] = [];
  let fenced = false;
  let line = 1;
  let bytes = 0;
  let start = { at: 0, line, context: name };
  const upTo = (end: number): Section => ({
    path,
    line: start.line,
    text: text.slice(start.at, end),
    context: start.context,
  });
  for (const { 0: row, index } of text.matchAll(LINE)) {
    if (/^\s*(```|~~~)/.test(row)) fenced = !fenced;
    const level = fenced ? 0 : (/^#{1,6}(?=\s)/.exec(row)?.[0].length ?? 0);
    if (level) headings.length = level - 1;
    const size = Buffer.byteLength(row);
    if ((level && bytes >= MIN_BYTES) || (bytes > 0 && bytes + size > MAX_BYTES)) {
      yield upTo(index);
      bytes = 0;
      start = { at: index, line, context: [name, ...headings].join(' ') };
    }
    if (level) headings.push(row.slice(0, MAX_CONTEXT_CHARS));
    bytes += size;
    if (row.endsWith('\n')) line++;
  }
  yield upTo(text.length);
}

export interface Sentence {
  text: string;
  /** Where it starts in the section's text. */
  at: number;
  line: number;
}

export function sentencesOf({ text, line }: Section): Sentence[] {
  let lineEnd = text.indexOf('\n');
  return [...text.matchAll(SENTENCE)].map(({ 0: sentence, index }) => {
    for (; lineEnd >= 0 && lineEnd < index; lineEnd = text.indexOf('\n', lineEnd + 1)) line++;
    return { text: sentence, at: index, line };
  });
}
