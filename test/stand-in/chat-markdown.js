import fc from 'fast-check';

const PIECES = [
  ...[
    '*',
    '**',
    '***',
    '_',
    '~~',
    '`',
    '``',
    '\n```\n',
    '\n```ts\n',
    '\n~~~\n',
    '\\',
    '[',
    ']',
    '(',
    ')',
    '!',
    '|',
    '||',
  ],
  ...['\n', '\n\n', '\r\n', ' ', '  ', '\t', '\n    ', '\n- ', '\n1. ', '\n> ', '\n# ', '\n---\n', '\n|a|b|\n|-|-|\n'],
  ...['<', '>', '&', '&lt;', '&#10;', '&#32;', '"', '.', ':', '\0', '\u001b[0m', '\u00a0', '\u2028', '\ud83d'],
  ...['@', '@name', '@everyone', '<!channel>', '<@U123>', '<at user_id="all">', 'at', '[me](tg://user?id=1)'],
  ...['https://example.com/a_b*c', '[a *b* `c`](https://example.com/(x)?a&amp;b)', '![i](https://example.com/i.png)'],
  ...[
    '<http://localhost/a_b>',
    '**bold**',
    '*it*',
    '`co de`',
    '`` a`b ``',
    'word',
    'two words',
    '1',
    '你好',
    'e\u0301',
    '👩‍👩‍👧',
    '🇩🇪',
  ],
];
const run = fc.array(fc.constantFrom(...PIECES), { maxLength: 12 }).map((pieces) => pieces.join(''));

/** Awkward Markdown, some of it long. */
export const markdowns = fc
  .array(fc.tuple(run, fc.constantFrom(1, 1, 1, 1, 2, 60)), { maxLength: 8 })
  .map((runs) => runs.map(([text, times]) => text.repeat(times)).join(''));
