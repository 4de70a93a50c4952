import SearchableMap from 'minisearch/SearchableMap';
import { giveWay } from '../agent/turns.ts';
import { type Section, sentencesOf } from './sections.ts';
import { eachTerm, hashOf } from './terms.ts';

/** A section as it is ranked. */
export interface Entry extends Section {
  number: number;
  /** The hashes of its terms in order: first its context's, then each sentence's. */
  terms: Int32Array;
  /** For each sentence, where it starts in `terms`, and its line. */
  starts: number[];
  lines: number[];
}

/** How often a term occurs in each entry that has it, by the entry's number, and in all of them. */
export class Counts extends Map<number, number> {
  total = 0;
}

const NONE = new Counts();
/** A section of Chinese has thousands of new terms, and each is slow to file while garbage is being collected. */
const TERMS_AT_ONCE = 256;

/** MiniSearch's tree tries a node's branches one by one, and Chinese would give the root thousands. */
function keyOf(term: string): string {
  return term.charCodeAt(0) < 0x800 ? term : `#${(hashOf(term) >>> 0).toString(16)}`;
}

function analyse(section: Section): { terms: string[]; starts: number[]; lines: number[] } {
  const terms: string[] = [];
  const collect = (term: string): number => terms.push(term);
  eachTerm(section.context, collect);
  const sentences = sentencesOf(section);
  const starts = sentences.map(({ text }) => {
    const start = terms.length;
    eachTerm(text, collect);
    return start;
  });
  return { terms, starts, lines: sentences.map(({ line }) => line) };
}

/**
 * One collection's inverted index, in MiniSearch's tree. MiniSearch itself files a document in one go, builds an object
 * for every match, and cannot pool its statistics with another collection's.
 * It may be read while an entry is going in or out: every number in the tree has its entry.
 */
export class Postings {
  totalTerms = 0;
  /** Of each entry, by its number. */
  readonly lengths: number[] = [];
  private readonly entries = new Map<number, Entry>();
  /** The numbers of deleted entries, to be given out again. */
  private readonly unused: number[] = [];
  private readonly tree = new SearchableMap<Counts>();

  constructor(readonly agentId: string) {}

  get size(): number {
    return this.entries.size;
  }

  async insert(section: Section): Promise<Entry> {
    const { terms, starts, lines } = analyse(section);
    const number = this.unused.pop() ?? this.lengths.length;
    this.lengths[number] = terms.length;
    const entry = { ...section, number, terms: new Int32Array(terms.map(hashOf)), starts, lines };
    this.entries.set(number, entry);
    this.totalTerms += terms.length;
    await eachKey(terms, (key) => {
      const counts = this.tree.fetch(key, () => new Counts());
      counts.set(number, (counts.get(number) ?? 0) + 1);
      counts.total++;
    });
    return entry;
  }

  async delete(entry: Entry): Promise<void> {
    await eachKey(analyse(entry).terms, (key) => {
      const counts = this.tree.get(key);
      if (!counts) return;
      counts.total -= counts.get(entry.number) ?? 0;
      counts.delete(entry.number);
      if (counts.size === 0) this.tree.delete(key);
    });
    this.entries.delete(entry.number);
    this.unused.push(entry.number);
    this.totalTerms -= entry.terms.length;
  }

  counts(term: string): Counts {
    return this.tree.get(keyOf(term)) ?? NONE;
  }

  entry(number: number): Entry {
    return this.entries.get(number) as Entry;
  }

  termsStartingWith(prefix: string): Iterable<string> {
    return this.tree.atPrefix(prefix).keys();
  }

  termsOneEditFrom(term: string): Iterable<string> {
    return this.tree.fuzzyGet(term, 1).keys();
  }
}

async function eachKey(terms: string[], visit: (key: string) => void): Promise<void> {
  for (let at = 0; at < terms.length; at += TERMS_AT_ONCE) {
    await giveWay();
    for (const term of terms.slice(at, at + TERMS_AT_ONCE)) visit(keyOf(term));
  }
}
