import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import type { Ledger } from '../runs/ledger.ts';
import { Journal } from '../session/journal.ts';
import { Listeners } from '../session/listeners.ts';

export const SEVERITIES = ['high', 'medium', 'low'] as const;
export const Outcome = z.enum(['confirmed', 'refuted', 'unclear']);

export const Finding = z.object({
  id: z.string(),
  reviewId: z.string(),
  agent: z.string(),
  /** The folder that was reviewed, and the file's real path. */
  folder: z.string(),
  path: z.string(),
  line: z.number(),
  endLine: z.number(),
  /** The text of those lines and their neighbours, by which they are found again. */
  code: z.string(),
  above: z.string(),
  below: z.string(),
  severity: z.enum(SEVERITIES),
  title: z.string(),
  reason: z.string(),
  fix: z.string().optional(),
  /** Its code is gone from the file, so it has no place to be shown. */
  outdated: z.boolean().optional(),
  dismissed: z.boolean().optional(),
  fixRunId: z.string().optional(),
  /** The team that is, or was last, checking it. */
  checkId: z.string().optional(),
  check: z.object({ outcome: Outcome, evidence: z.string(), runId: z.string() }).optional(),
  /** Each question is answered by a run of its own. */
  questions: z.array(z.object({ text: z.string(), runId: z.string() })),
});
export type Finding = z.infer<typeof Finding>;

const FindingEvent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('found'), finding: Finding }),
  z.object({ type: z.literal('changed'), id: z.string(), change: Finding.partial() }),
]);
type FindingEvent = z.infer<typeof FindingEvent>;

/** What reviews have found in one workspace. */
export class Findings {
  readonly listeners = new Listeners<Finding>();
  readonly #all = new Map<string, Finding>();
  readonly #byReview = new Map<string, Set<Finding>>();
  readonly #journal: Journal<FindingEvent>;

  constructor(
    file: string,
    private readonly ledger: Ledger,
    warn: (message: string) => void,
  ) {
    const apply = (event: FindingEvent): void => {
      const finding = event.type === 'found' ? event.finding : this.#all.get(event.id);
      if (!finding) return;
      this.#all.set(finding.id, event.type === 'changed' ? Object.assign(finding, event.change) : finding);
      this.#byReview.set(finding.reviewId, (this.#byReview.get(finding.reviewId) ?? new Set<Finding>()).add(finding));
      this.listeners.notify(finding);
    };
    this.#journal = new Journal({ file, kind: 'findings', schema: FindingEvent, apply, warn });
  }

  catchUp(): void {
    this.#journal.catchUp();
  }

  add(finding: Finding): void {
    this.#journal.append({ type: 'found', finding });
  }

  change(id: string, change: Partial<Finding>): void {
    this.#journal.append({ type: 'changed', id, change });
  }

  get(id: string): Finding {
    const finding = this.#all.get(id);
    if (!finding) throw new Refusal(`There is no finding with the id "${id}".`);
    return finding;
  }

  /** Neither dismissed nor fixed. The fix of an open finding is never cleared, so one that is gone was accepted. */
  #isOpen({ dismissed, fixRunId }: Finding): boolean {
    const fix = this.ledger.find(fixRunId ?? '');
    return !dismissed && (fix ? !fix.wasAccepted : !fixRunId);
  }

  /** Those that no verifier has settled or is looking at. */
  unverified(reviewId?: string): Finding[] {
    return this.open(reviewId).filter(
      ({ outdated, check, checkId = '' }) =>
        !outdated && (!check || check.outcome === 'unclear') && this.ledger.findTeam(checkId)?.status !== 'running',
    );
  }

  open(reviewId?: string): Finding[] {
    const among = reviewId ? (this.#byReview.get(reviewId) ?? []) : this.#all.values();
    return [...among].filter((finding) => this.#isOpen(finding));
  }
}

export function bySeverity(a: Finding, b: Finding): number {
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
}

export function linesLabel({ line, endLine }: Pick<Finding, 'line' | 'endLine'>): string {
  return endLine > line ? `${line}-${endLine}` : String(line);
}
