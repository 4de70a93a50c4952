export interface Word {
  /** As it was written. */
  source: string;
  /** Without quotes and escapes. From the first expansion on, as it was written. */
  text: string;
  /** Set if the shell expands the word: how much of `text` is certain. */
  certain?: number;
}

const TOKEN = /'([^']*)'|\$'((?:[^'\\]|\\.)*)'|\$?"|\\(.)|./sy;
const QUOTED_TOKEN = /\\([$`"\\\n])|./sy;
const GLOB_OR_BRACES = /^([*?(]|\[.*\]|\{.*(,|\.\.))/s;
const C_ESCAPE = /\\(?:x([\da-fA-F]{1,2})|u([\da-fA-F]{1,4})|([0-7]{1,3})|(.))/gs;
const C_LETTERS: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\\': '\\', "'": "'", '"': '"' };

export function readWord(source: string): Word {
  let text = '';
  let isQuoted = false;
  for (let at = 0; at < source.length; ) {
    const pattern: RegExp = isQuoted ? QUOTED_TOKEN : TOKEN;
    pattern.lastIndex = at;
    const [token = '', first, ansi, escaped] = pattern.exec(source) ?? [];
    const literal = ansi === undefined ? (first ?? escaped) : decodeAnsi(ansi);
    if (literal !== undefined) text += token === '\\\n' ? '' : literal;
    else if (token === '"' || token === '$"') isQuoted = !isQuoted;
    else if (expands(source.slice(at), isQuoted))
      return { source, text: text + source.slice(at), certain: text.length };
    else text += token;
    at += token.length;
  }
  return { source, text };
}

function expands(rest: string, isQuoted: boolean): boolean {
  if (isQuoted) return /^(`|\$[^\s"])/.test(rest);
  return /^(`|\$.|[<>]\()/s.test(rest) || GLOB_OR_BRACES.test(rest);
}

/** The text of `$'…'`. Nothing if it has a rare escape, or a NUL, at which bash would cut it short. */
function decodeAnsi(body: string): string | undefined {
  const text = body.replace(C_ESCAPE, (_, hex?: string, wide?: string, octal?: string, letter?: string) => {
    if (letter) return C_LETTERS[letter] ?? '\0';
    return String.fromCharCode(octal ? Number.parseInt(octal, 8) % 256 : Number.parseInt(hex ?? wide ?? '', 16));
  });
  return text.includes('\0') ? undefined : text;
}

export function isDynamic(word: Word): boolean {
  return word.certain !== undefined;
}
