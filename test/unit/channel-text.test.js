import assert from 'node:assert/strict';
import fc from 'fast-check';
import { isBlock, plainText, readMarkdown, writeMarkdown } from '../../src/channels/markdown.ts';
import { shorten, splitSpans } from '../../src/channels/split.ts';
import { markdowns } from '../stand-in/chat-markdown.js';

const RUNS = { seed: 7, numRuns: 300 };
/** As if `*` needed an escape, and each span a mark. */
const capacityOf = (limit) => ({ limit, cost: ({ text }) => text.replaceAll('*', '**').length + 8 });
const essence = (spans) =>
  spans.map((span) =>
    Object.fromEntries(Object.entries(span).filter(([key, value]) => value || (key === 'language' && isBlock(span)))),
  );
const letters = (spans) => plainText(spans).replace(/[\s\p{Default_Ignorable_Code_Point}]/gu, '');

describe('Markdown for a chat', () => {
  for (const [markdown, text] of [
    ['# Title\r\ntext  \nmore', 'Title\n\ntext\nmore'],
    ['3. a\n   - b\n     c\n4. d', '3. a\n   • b\n      c\n4. d'],
    ['> a\n> b\n\nc', '│ a\n│ b\n\nc'],
    ['1. run\n   ```\n   ls\n   ```\n2. done', '1. run\nls\n2. done'],
    ['|a|\n|-|\n|b || c|', '|a|\n|-|\n|b || c|'],
    ['[note]: important', '[note]: important'],
    ['<b>a</b> &amp; [b](src/a%20b.ts) [](https://example.com)', '<b>a</b> & b (src/a b.ts)  (https://example.com)'],
  ]) {
    it(`shows ${JSON.stringify(markdown)}`, () => assert.equal(plainText(readMarkdown(markdown)), text));
  }

  it('links only to public web addresses', () => {
    const spans = readMarkdown('[a](https://example.com) [b](http://localhost:1) [c](tg://user?id=1) README.md a@b.co');
    assert.deepEqual(
      spans.flatMap(({ href }) => href ?? []),
      ['https://example.com'],
    );
  });
});

describe('splitting a message', () => {
  const property = (check) =>
    fc.assert(
      fc.property(markdowns, fc.integer({ min: 60, max: 600 }), (markdown, limit) => {
        const spans = readMarkdown(markdown);
        check(splitSpans(spans, capacityOf(limit)), spans, capacityOf(limit));
      }),
      RUNS,
    );

  it('gives parts that fit, and keeps all text, with code still in blocks', () =>
    property((parts, spans, { limit, cost }) => {
      for (const part of parts) assert.ok(part.reduce((sum, span) => sum + cost(span), 0) <= limit);
      assert.equal(letters(parts.flat()), letters(spans) || '…');
      assert.equal(letters(parts.flat().filter(isBlock)), letters(spans.filter(isBlock)));
    }));

  it('gives parts that are written as Markdown and read back the same, as one message each', () =>
    property((parts, _, capacity) => {
      for (const part of parts) {
        const again = splitSpans(readMarkdown(writeMarkdown(part)), capacity);
        assert.deepEqual(again.map(essence), [essence(part)]);
      }
    }));

  it('cuts only between graphemes', () => {
    const graphemes = fc.array(fc.constantFrom('👩‍👩‍👧', '🇩🇪', '🇫🇷', 'e\u0301', '👍🏽', '각', 'x'), {
      minLength: 30,
      maxLength: 90,
    });
    fc.assert(
      fc.property(graphemes, fc.integer({ min: 20, max: 60 }), (all, limit) => {
        const parts = splitSpans([{ text: all.join('') }], capacityOf(limit));
        const found = parts.flatMap((part) => [...new Intl.Segmenter().segment(plainText(part))]);
        assert.deepEqual(
          found.map(({ segment }) => segment),
          all,
        );
      }),
      RUNS,
    );
    assert.equal(shorten('ab👍🏽cd', 6), 'ab…');
  });

  it('closes and reopens a long fence, and moves a short one whole', () => {
    const split = (markdown) =>
      splitSpans(readMarkdown(markdown), capacityOf(40)).map((part) => writeMarkdown(part).trim());
    const line = 'x'.repeat(20);
    assert.deepEqual(split(`\`\`\`js\n${line}\n ${line}\n\`\`\``), [
      `\`\`\`js\n${line}\n\`\`\``,
      `\`\`\`js\n ${line}\n\`\`\``,
    ]);
    assert.deepEqual(split(`${line}\n\`\`\`\na\nb\nc\nd\n\`\`\``), [line, '```\na\nb\nc\nd\n```']);
  });

  it('takes linear time on text built to be slow', () => {
    for (const piece of [
      'a',
      ' a',
      '\n',
      '*a',
      '`a` ',
      '[',
      '\u0301',
      '🇩',
      '- a\n',
      'a\n',
      '&#32;',
      'http://a.bc ',
      '\n```\na',
    ]) {
      const startedAt = performance.now();
      const text = `a${piece.repeat(100_000 / piece.length)}a`;
      splitSpans(readMarkdown(text), capacityOf(2000)).map(writeMarkdown);
      assert.ok(performance.now() - startedAt < 3000, JSON.stringify(piece));
    }
  });
});
