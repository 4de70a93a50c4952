import type { Entry } from './postings.ts';
import type { QueryTerm } from './query.ts';
import { hashOf } from './terms.ts';

/** What the query's coverage counts for in a sentence, in it and its neighbours, and in its line. */
const SENTENCE = 0.4;
const NEIGHBOURS = 0.4;
const LINE = 0.4;
/** For terms that are close together, and in the same order, in both the query and the sentence. */
const PHRASE = 0.35;
const PHRASE_GAP = 3;
/** A longer passage covers more by chance. */
const LENGTH_PENALTY = 0.25;
const USUAL_TERMS = 30;
const FILTER_MASK = 4095;

/** A form of the query's term number `term`. */
interface Form {
  term: number;
  strength: number;
  worth: number;
}

export interface Reading {
  /** How often each of the query's terms occurs. */
  counts: Float64Array;
  /** The best sentence, and the score of the passage around it. */
  sentence: number;
  score: number;
}

/** Gives a function that finds where in a section the query's terms come together. */
export function passageReader(query: QueryTerm[]): (entry: Entry) => Reading {
  const byHash = new Map<number, Form>();
  // Rules out nearly every term of a text without a look in the map.
  const filter = new Uint8Array(FILTER_MASK + 1);
  query.forEach(({ forms, weight }, term) => {
    for (const [form, strength] of forms) {
      const hash = hashOf(form);
      filter[hash & FILTER_MASK] = 1;
      if (strength > (byHash.get(hash)?.strength ?? 0)) byHash.set(hash, { term, strength, worth: weight * strength });
    }
  });
  const covered = new Float64Array(query.length);

  return ({ terms, starts, lines }) => {
    const counts = new Float64Array(query.length);
    const matches: Form[] = [];
    const places: number[] = [];
    const firstMatches: number[] = [];
    for (let at = 0; at < terms.length; at++) {
      while (firstMatches.length < starts.length && starts[firstMatches.length] === at)
        firstMatches.push(matches.length);
      const hash = terms[at] ?? 0;
      const form = filter[hash & FILTER_MASK] ? byHash.get(hash) : undefined;
      if (!form) continue;
      matches.push(form);
      places.push(at);
      counts[form.term] = (counts[form.term] ?? 0) + form.strength;
    }
    const firstMatch = (sentence: number): number => firstMatches[sentence] ?? matches.length;

    /** The worth of the distinct terms in the sentences from `from` up to `to`. */
    const coverage = (from: number, to: number): number => {
      covered.fill(0);
      let sum = 0;
      for (let at = firstMatch(from), end = firstMatch(to); at < end; at++) {
        const { term, worth } = matches[at] as Form;
        const gain = worth - (covered[term] ?? 0);
        if (gain <= 0) continue;
        sum += gain;
        covered[term] = worth;
      }
      const length = (starts[to] ?? terms.length) - (starts[from] ?? 0);
      return sum / (1 + LENGTH_PENALTY * Math.log(1 + length / USUAL_TERMS));
    };

    const phrases = (sentence: number): number => {
      covered.fill(0);
      let sum = 0;
      for (let start = firstMatch(sentence), at = start + 1, end = firstMatch(sentence + 1); at < end; at++) {
        const { term, worth } = matches[at] as Form;
        for (let back = at - 1; back >= start && !covered[term]; back--) {
          if ((places[at] ?? 0) - (places[back] ?? 0) > PHRASE_GAP) break;
          const earlier = matches[back] as Form;
          if (term <= earlier.term || term - earlier.term > PHRASE_GAP) continue;
          sum += Math.min(worth, earlier.worth);
          covered[term] = 1;
        }
      }
      return sum;
    };

    const best = { counts, sentence: 0, score: 0 };
    let line = 0;
    for (let at = 0, lineEnd = 0; at < starts.length; at++) {
      if (at === lineEnd) {
        while (lines[lineEnd] === lines[at]) lineEnd++;
        line = coverage(at, lineEnd);
      }
      if (firstMatch(at) === firstMatch(at + 1)) continue;
      const around = coverage(Math.max(0, at - 1), at + 2);
      const score = SENTENCE * coverage(at, at + 1) + NEIGHBOURS * around + LINE * line + PHRASE * phrases(at);
      if (score > best.score) Object.assign(best, { sentence: at, score });
    }
    return best;
  };
}
