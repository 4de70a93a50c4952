/** The literal pieces of a pattern, between which any text may stand. */
export type Wildcard = string[];

/** `*` is the wildcard. A backslash makes `*`, `(`, `)` or itself literal, and is literal before anything else. */
export function wildcard(pattern: string): Wildcard {
  const pieces = [''];
  for (const [token, escaped] of pattern.matchAll(/\\([*()\\])|[^*\\]+|./gs)) {
    if (token === '*') pieces.push('');
    else pieces[pieces.length - 1] += escaped ?? token;
  }
  return pieces;
}

export function escapeWildcard(text: string): string {
  return text.replace(/[*()\\]/g, '\\$&');
}

/** Takes each piece at its first place, which is always enough, so it never backtracks. */
export function fits(pieces: Wildcard, text: string): boolean {
  const [head = '', ...middle] = pieces;
  const tail = middle.pop();
  if (tail === undefined) return text === head;
  if (!text.startsWith(head)) return false;
  let at = head.length;
  for (const piece of middle) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return text.length - tail.length >= at && text.endsWith(tail);
}
