import { stem } from 'porter2';
import { BASE_FORMS, MONTHS } from './words.ts';

/** Scripts in which spaces do not mark the words. */
const UNSPACED = String.raw`[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}]&&[\p{L}\p{M}\p{N}]]`;
const RUN = new RegExp(
  String.raw`(${UNSPACED}+)|([[\p{L}\p{M}\p{N}]--${UNSPACED}]+)(?:['’](?:s|t|d|m|re|ve|ll)\b)?`,
  'gv',
);
const PLAIN_WORD = /^[A-Z]?[a-z]+$/;
const IDENTIFIER_PART = /\p{Lu}{2,}s(?!\p{Ll})|\p{Lu}+(?!\p{Ll})|\p{Lu}?[^\p{Lu}\p{N}]+|\p{N}+/gu;
const ISO_DATE = /\b\d{4}-(0[1-9]|1[0-2])-\d\d(?!\d)/g;

/** A `character` of an unspaced script comes with the `bigram` that it starts. */
export type TermKind = 'word' | 'character' | 'bigram';

/** Gives the terms of a text in order, each with the text that it was made from. Notes and queries go through it alike. */
export function eachTerm(text: string, visit: (term: string, kind: TermKind, source: string) => void): void {
  const plain = text.normalize('NFKC').replace(ISO_DATE, (date, month) => `${MONTHS[month - 1]} ${date}`);
  for (const [, unspaced, word = ''] of plain.matchAll(RUN)) {
    if (unspaced) {
      const characters = [...unspaced];
      characters.forEach((character, at) => {
        visit(character, 'character', character);
        const bigram = character + (characters[at + 1] ?? '');
        if (bigram !== character) visit(bigram, 'bigram', bigram);
      });
    } else if (PLAIN_WORD.test(word)) visit(stemOf(word), 'word', word);
    else {
      const bare = word.normalize('NFD').replace(/[\u0300-\u036f]/g, '');
      const parts = bare.match(IDENTIFIER_PART) ?? [];
      if (parts.length > 1) visit(stemOf(bare), 'word', bare);
      for (const part of parts) visit(stemOf(part.replace(/^0+(?=\d)/, '')), 'word', part);
    }
  }
}

function stemOf(word: string): string {
  const lower = word.slice(0, 64).toLowerCase();
  return stem(BASE_FORMS.get(lower) ?? lower);
}

/** FNV-1a. Running text is kept as these, which is smaller and quicker to compare than strings. */
export function hashOf(term: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < term.length; at++) hash = Math.imul(hash ^ term.charCodeAt(at), 0x01000193);
  return hash;
}
