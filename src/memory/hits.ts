import { Refusal } from '../agent/refusal.ts';

export interface MemoryHit {
  agentId: string;
  /** Within the collection, with forward slashes. */
  path: string;
  /** The line that matches best, from 1. */
  line: number;
  snippet: string;
  /** Higher is better. It compares only with others of the same search. */
  score: number;
}

/** The rest of a longer query is ignored. */
export const MAX_QUERY_CHARS = 2000;
const MAX_HITS = 100;

export function checkedLimit(limit: number = 10): number {
  if (Number.isInteger(limit) && limit >= 1 && limit <= MAX_HITS) return limit;
  throw new Refusal(`The limit of a memory search is a whole number from 1 to ${MAX_HITS}, not ${limit}.`);
}
