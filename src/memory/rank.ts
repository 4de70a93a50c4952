import type { MemoryHit } from './hits.ts';
import { passageReader } from './passages.ts';
import type { Entry, Postings } from './postings.ts';
import { parseQuery, type QueryTerm } from './query.ts';
import { sentencesOf } from './sections.ts';

const K1 = 0.9;
const B = 0.8;
/** How many sections are read closely, and how many postings are walked to choose them. */
const CANDIDATES = 24;
const MAX_POSTINGS = 30_000;
const SNIPPET_CHARS = 500;

type Saturation = (count: number, length: number) => number;

interface Candidate {
  index: Postings;
  number: number;
  score: number;
}

/** BM25 chooses sections, and then each gains the score of its best passage. */
export function rank(indexes: Postings[], query: string, limit: number): MemoryHit[] {
  const terms = parseQuery(query, indexes);
  const usualLength =
    indexes.reduce((sum, index) => sum + index.totalTerms, 0) / indexes.reduce((sum, index) => sum + index.size, 0);
  const saturated: Saturation = (count, length) =>
    (count * (K1 + 1)) / (count + K1 * (1 - B + (B * length) / usualLength));
  const read = passageReader(terms);
  return candidates(indexes, terms, saturated, Math.max(CANDIDATES, limit))
    .map(({ index, number }) => {
      const entry = index.entry(number);
      const { counts, sentence, score } = read(entry);
      const bm25 = terms.reduce(
        (sum, { weight }, at) => sum + weight * saturated(counts[at] ?? 0, entry.terms.length),
        0,
      );
      return { agentId: index.agentId, entry, sentence, score: bm25 + score };
    })
    .sort((a, b) => b.score - a.score || (a.entry.path < b.entry.path ? -1 : 1))
    .slice(0, limit)
    .map(({ agentId, entry, sentence, score }) => ({
      agentId,
      path: entry.path,
      line: entry.lines[sentence] ?? entry.line,
      snippet: snippetOf(entry, sentence),
      score,
    }));
}

/** The weightiest terms go first, so those left out of a large collection's walk are the ones that tell least. */
function candidates(indexes: Postings[], terms: QueryTerm[], saturated: Saturation, wanted: number): Candidate[] {
  const tallies = indexes.map((index) => ({ index, scores: new Float64Array(index.lengths.length) }));
  let walked = 0;
  for (const { forms, weight } of terms.toSorted((a, b) => b.weight - a.weight)) {
    if (walked > MAX_POSTINGS) break;
    for (const { index, scores } of tallies) {
      for (const [form, strength] of forms) {
        index.counts(form).forEach((count, number) => {
          scores[number] = (scores[number] ?? 0) + weight * saturated(count * strength, index.lengths[number] ?? 0);
          walked++;
        });
      }
    }
  }
  const best: Candidate[] = [];
  for (const { index, scores } of tallies) {
    scores.forEach((score, number) => {
      if (score <= (best[wanted - 1]?.score ?? 0)) return;
      best.splice(best.findLastIndex((other) => other.score >= score) + 1, 0, { index, number, score });
      if (best.length > wanted) best.pop();
    });
  }
  return best;
}

/** From the sentence before the best one, to the last whole sentence that fits. */
function snippetOf(entry: Entry, best: number): string {
  const spans = sentencesOf(entry).map(({ at, text }) => ({ start: at, end: at + text.length }));
  const { start = 0, end = 0 } = spans[best] ?? {};
  const before = spans[best - 1]?.start ?? start;
  const from = end - before <= SNIPPET_CHARS ? before : start;
  const to = spans.findLast((span) => span.end - from <= SNIPPET_CHARS)?.end ?? end;
  return entry.text.slice(from, Math.max(to, end)).trimEnd();
}
