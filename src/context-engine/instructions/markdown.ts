/** A stretch of Markdown. A `span` is code within a line, and a `comment` is an HTML comment that opens its line. */
export interface Piece {
  kind: 'prose' | 'span' | 'fence' | 'indented' | 'comment';
  text: string;
}

const FENCE = /^[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})/;
const LIST_ITEM = /^\s*([-*+]|\d+[.)])\s/;
const SPAN = /(?<![`\\])(`{1,8})(?!`).+?(?<!`)\1(?!`)/g;

/** Tells code and comments from prose. Joined, the pieces give the text back. Lines must end in LF. */
export function piecesOf(text: string): Piece[] {
  const pieces: Piece[] = [];
  const lastCommentEnd = text.lastIndexOf('-->');
  let isInList = false;
  let mayIndentCode = true;
  for (let at = 0; at < text.length; ) {
    let end = lineEnd(text, at);
    const line = text.slice(at, end);
    const fence = FENCE.exec(line)?.[1];
    const isBlank = line.trim() === '';
    const isIndented: boolean = mayIndentCode && !isInList && /^( {4}|\t)/.test(line);
    if (isIndented) {
      pieces.push({ kind: 'indented', text: line });
    } else if (fence) {
      end = fenceEnd(text, end, fence);
      pieces.push({ kind: 'fence', text: text.slice(at, end) });
    } else if (/^[ \t]*<!--/.test(line) && lastCommentEnd > at) {
      end = text.indexOf('-->', at) + 3;
      if (text.slice(end, lineEnd(text, end)).trim() === '') end = lineEnd(text, end);
      pieces.push({ kind: 'comment', text: text.slice(at, end) });
    } else {
      addLine(pieces, line);
    }
    if (!isBlank && !isIndented) isInList = LIST_ITEM.test(line) || (isInList && /^\s/.test(line));
    mayIndentCode = isBlank || isIndented;
    at = end;
  }
  return pieces;
}

function lineEnd(text: string, from: number): number {
  return text.indexOf('\n', from) + 1 || text.length;
}

function fenceEnd(text: string, from: number, fence: string): number {
  const close = new RegExp(`^[ \\t>]*${fence[0]}{${fence.length},}[ \\t]*$`, 'gm');
  close.lastIndex = from;
  return close.test(text) ? lineEnd(text, close.lastIndex) : text.length;
}

function addLine(pieces: Piece[], line: string): void {
  let at = 0;
  for (const { 0: span, index } of line.matchAll(SPAN)) {
    pieces.push({ kind: 'prose', text: line.slice(at, index) }, { kind: 'span', text: span });
    at = index + span.length;
  }
  pieces.push({ kind: 'prose', text: line.slice(at) });
}
