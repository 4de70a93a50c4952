import MiniSearch from 'minisearch';
import { type Section, sentencesOf } from './sections.ts';
import { eachTerm, hashOf } from './terms.ts';

/** A section as it is ranked. */
export interface Entry extends Section {
  /** The hashes of its terms in order: first its context's, then each sentence's. */
  terms: Int32Array;
  /** For each sentence, where it starts in `terms`, and its line. */
  starts: number[];
  lines: number[];
}

const NONE: ReadonlyMap<number, number> = new Map();

/** MiniSearch's tree tries a node's branches one by one, and Chinese would give the root thousands. */
function keyOf(term: string): string {
  return term.charCodeAt(0) < 0x800 ? term : `#${(hashOf(term) >>> 0).toString(16)}`;
}

function analyse(section: Section): { entry: Entry; keys: string[] } {
  const keys: string[] = [];
  const hashes: number[] = [];
  const collect = (term: string): void => {
    keys.push(keyOf(term));
    hashes.push(hashOf(term));
  };
  eachTerm(section.context, collect);
  const sentences = sentencesOf(section);
  const starts = sentences.map(({ text }) => {
    const start = hashes.length;
    eachTerm(text, collect);
    return start;
  });
  const lines = sentences.map(({ line }) => line);
  return { entry: { ...section, terms: Int32Array.from(hashes), starts, lines }, keys };
}

/**
 * One collection's inverted index. It is read through its postings and not through `search`, which builds an object
 * for every match and cannot pool its statistics with another collection's.
 */
export class Postings extends MiniSearch<{ id: Entry; keys: string[] }> {
  totalTerms = 0;
  /** Of each entry, by its number. */
  readonly lengths: number[] = [];

  constructor(readonly agentId: string) {
    super({
      fields: ['keys'],
      stringifyField: (keys) => keys.join(' '),
      tokenize: (keys) => keys.split(' '),
      processTerm: (key) => key,
    });
  }

  insert(section: Section): Entry {
    const { entry, keys } = analyse(section);
    this.lengths[this._nextId] = keys.length;
    this.add({ id: entry, keys });
    this.totalTerms += keys.length;
    return entry;
  }

  delete(entry: Entry): void {
    this.remove({ id: entry, keys: analyse(entry).keys });
    this.totalTerms -= entry.terms.length;
  }

  /** How often a term occurs in each entry that has it, by the entry's number. */
  counts(term: string): ReadonlyMap<number, number> {
    return this._index.get(keyOf(term))?.get(0) ?? NONE;
  }

  entry(number: number): Entry {
    return this._documentIds.get(number);
  }

  termsStartingWith(prefix: string): Iterable<string> {
    return this._index.atPrefix(prefix).keys();
  }

  termsOneEditFrom(term: string): Iterable<string> {
    return this._index.fuzzyGet(term, 1).keys();
  }
}
