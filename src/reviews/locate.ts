/** Lines of a file, from 1, both ends included. */
export interface Lines {
  line: number;
  endLine: number;
}

/** How far from where it was expected one of several identical passages may be, and still be taken for it. */
const MAX_DRIFT_LINES = 3;
const CONTEXT_LINES = 2;

/** The text of some lines and of those on each side, by which they can be known again. */
export function passageAt(lines: string[], { line, endLine }: Lines): { code: string; above: string; below: string } {
  const text = (from: number, to: number): string => lines.slice(Math.max(from, 0), to).join('\n');
  return {
    code: text(line - 1, endLine),
    above: text(line - 1 - CONTEXT_LINES, line - 1),
    below: text(endLine, endLine + CONTEXT_LINES),
  };
}

/** Words and signs, each after a NUL, so that spacing does not matter and half a word does not match. */
const squeeze = (text: string): string => (text.match(/\w+|\S/g) ?? []).map((token) => `\0${token}`).join('');

/**
 * Where `quote` stands in `lines`, whatever its spacing. Of several places, the one at or beside `near` is meant;
 * if none is, or the text is not there at all, there is no answer.
 */
export function locate(lines: string[], quote: string, near: Lines): Lines | undefined {
  const needle = squeeze(quote);
  if (needle === '') return undefined;
  const squeezed = lines.map(squeeze);
  const haystack = `${squeezed.join('')}\0`;
  const lineAt = (): ((offset: number) => number) => {
    let [line, end] = [0, 0];
    return (offset) => {
      while (end <= offset) end += squeezed[line++]?.length ?? Infinity;
      return line;
    };
  };
  const [startOf, endOf] = [lineAt(), lineAt()];
  let best: (Lines & { distance: number }) | undefined;
  let count = 0;
  for (let at = haystack.indexOf(`${needle}\0`); at >= 0; at = haystack.indexOf(`${needle}\0`, at + needle.length)) {
    const [line, endLine] = [startOf(at), endOf(at + needle.length - 1)];
    const distance = Math.max(line - near.endLine, near.line - endLine, 0);
    if (!best || distance < best.distance) best = { line, endLine, distance };
    count++;
  }
  return best && (count === 1 || best.distance <= MAX_DRIFT_LINES)
    ? { line: best.line, endLine: best.endLine }
    : undefined;
}
