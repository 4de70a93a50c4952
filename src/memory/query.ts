import { MAX_QUERY_CHARS } from './hits.ts';
import type { Postings } from './postings.ts';
import { eachTerm, type TermKind } from './terms.ts';
import { CHINESE_FILLERS, COMMON_CHARACTERS, FILLERS } from './words.ts';

export interface QueryTerm {
  /** The terms that stand for it, each with a strength from 0 to 1. */
  forms: Map<string, number>;
  /** What a match is worth: more for a rare term, and little for a filler. */
  weight: number;
}

/** A character is matched by its bigrams too, so each is worth less than a word. */
const KIND_WEIGHT: Record<TermKind, number> = { word: 1, character: 0.65, bigram: 0.7 };
const FILLER_WEIGHT = 0.15;
/** In a small collection, a word that every note has still tells one line from another. */
const RARITY_FLOOR = 0.7;
/** A word that notes repeat is what they are about. One that is as rare, but never repeated, is more often chance. */
const REPETITION_POWER = 0.2;
/** How many terms apart the parts of one name are looked for, and in how many sections of each collection. */
const NAME_TERMS = 4;
const SAMPLE = 64;
const RELATED_STRENGTH = 0.5;
const MIN_PREFIX = 4;
const MAX_FORMS = 8;
const MAX_TERMS = 256;

/** The terms of a query that occur in these collections, in its order. */
export function parseQuery(whole: string, indexes: Postings[]): QueryTerm[] {
  const query = whole.slice(0, MAX_QUERY_CHARS);
  const total = indexes.reduce((sum, index) => sum + index.size, 0);
  const having = (term: string): number => indexes.reduce((sum, index) => sum + index.counts(term).size, 0);
  const telling = new Set<string>();
  eachTerm(query.replace(CHINESE_FILLERS, ' '), (term, _, source) => {
    if (!FILLERS.has(source.toLowerCase()) && !COMMON_CHARACTERS.has(source)) telling.add(term);
  });
  const terms = new Map<string, QueryTerm>();
  eachTerm(query, (term, kind) => {
    if (terms.has(term) || terms.size === MAX_TERMS) return;
    const exact = having(term);
    const forms = new Map([[term, 1]]);
    for (const form of telling.has(term) ? relatives(term, indexes, exact === 0) : []) {
      if (!forms.has(form) && having(form)) forms.set(form, RELATED_STRENGTH);
      if (forms.size === MAX_FORMS) break;
    }
    const sections = exact || Math.max(...[...forms.keys()].map(having));
    if (sections === 0) return;
    const rarity = RARITY_FLOOR + Math.log(1 + (total - sections + 0.5) / (sections + 0.5));
    const repetition = exact ? indexes.reduce((sum, index) => sum + index.counts(term).total, 0) / exact : 1;
    const share = KIND_WEIGHT[kind] * (telling.has(term) ? 1 : FILLER_WEIGHT);
    terms.set(term, { forms, weight: rarity * repetition ** REPETITION_POWER * share });
  });
  const echoes = echoesOf(
    [...terms.keys()].filter((term) => telling.has(term)),
    indexes,
  );
  return [...terms].map(([term, { forms, weight }]) => ({
    forms,
    weight: weight / Math.sqrt(1 + (echoes.get(term) ?? 0)),
  }));
}

/**
 * How far each term's neighbours only say it again. The parts of a name, such as "Super Bowl" or the nine terms of
 * 杰克逊维尔, are found in the same sections, and would outvote the rest of the question.
 */
function echoesOf(terms: string[], indexes: Postings[]): Map<string, number> {
  const echoes = new Map<string, number>();
  terms.forEach((term, at) => {
    for (const next of terms.slice(at + 1, at + 1 + NAME_TERMS)) {
      const shared = overlap(term, next, indexes);
      for (const each of [term, next]) echoes.set(each, (echoes.get(each) ?? 0) + shared);
    }
  });
  return echoes;
}

/** Of the sections that have either term, about what share has both. One such is expected: the answer. */
function overlap(one: string, other: string, indexes: Postings[]): number {
  let both = 0;
  let sizes = 0;
  for (const index of indexes) {
    const [a, b] = [index.counts(one), index.counts(other)];
    const [few, many] = a.size < b.size ? [a, b] : [b, a];
    let tried = 0;
    for (const number of few.keys()) {
      if (tried++ === SAMPLE) break;
      if (many.has(number)) both += Math.max(1, few.size / SAMPLE);
    }
    sizes += a.size + b.size;
  }
  return both > 1 ? (both - 1) / (sizes - both) : 0;
}

/** Shortenings and lengthenings, as "auth" is to "authentication", and misspellings of a word that no note has. */
function* relatives(term: string, indexes: Postings[], unknown: boolean): Generator<string> {
  if (term.length < MIN_PREFIX || !/^[a-z]+$/.test(term)) return;
  for (let length = term.length - 1; length >= MIN_PREFIX; length--) yield term.slice(0, length);
  for (const index of indexes) yield* index.termsStartingWith(term);
  if (unknown && term.length > MIN_PREFIX) for (const index of indexes) yield* index.termsOneEditFrom(term);
}
