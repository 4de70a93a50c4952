import * as z from 'zod';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { Memories } from '../recall/memories.ts';
import { newId } from '../runs/ledger.ts';
import { siteFor } from '../runs/places.ts';
import type { Platform } from '../session/platform.ts';
import { createReport, type Report } from '../subagents/report.ts';
import { confine, type Place, reach, type Site } from '../tools/place.ts';
import { missing, openTextFile } from '../tools/text-file.ts';
import { wasDismissed } from './dismissed.ts';
import { type Finding, type Findings, SEVERITIES } from './findings.ts';
import { locate, passageAt } from './locate.ts';

const MAX_FINDINGS = 100;

const Claim = z.object({
  file_path: z.string().min(1),
  start_line: z.int().min(1),
  end_line: z.int().min(1).optional(),
  quote: z
    .string()
    .min(1)
    .max(4000)
    .describe('The code at fault, copied exactly without line numbers. A few lines at most'),
  severity: z
    .enum(SEVERITIES)
    .describe('high: data loss, a breach, or failure in normal use. medium: failure in a plausible case. low: minor'),
  title: z.string().min(1).max(200).describe('The problem, in one line'),
  reason: z.string().min(1).max(4000).describe('What triggers it, and what then goes wrong'),
  suggested_fix: z.string().max(4000).optional(),
});
type Claim = z.infer<typeof Claim>;

export interface FindingsReport extends Report {
  /** The titles of findings whose location was never made good. */
  unplaced: Set<string>;
  recorded: Set<Finding>;
}

type Source = Pick<Finding, 'reviewId' | 'agent' | 'folder'>;

/** Takes a reviewer's findings. Each must quote code that is really in the file, and is placed where the quote is. */
export function findingsReport(
  { platform, findings, memories }: { platform: Platform; findings: Findings; memories: Memories },
  source: Source,
): FindingsReport {
  const unplaced = new Set<string>();
  const recorded = new Set<Finding>();
  const report = createReport({
    name: 'ReportFindings',
    description:
      'Report what you found, or an empty list. Each finding is checked against the file, and shown to the user at its lines.',
    input: z.object({ findings: z.array(Claim).max(MAX_FINDINGS) }),
    async receive({ findings: claims }, context) {
      const place = { ...siteFor(platform, source.reviewId, [source.folder]), store: platform.store };
      const faults: string[] = [];
      for (const claim of claims) {
        try {
          // Whether a quote is found would tell what a protected file holds.
          await reach(place, context, claim.file_path);
          const finding = { ...source, ...(await placed(place, claim)) };
          if (!(await wasDismissed(memories, finding))) recorded.add(record(findings, finding));
          unplaced.delete(claim.title);
        } catch (error) {
          unplaced.add(claim.title);
          faults.push(`- "${claim.title}": ${messageOf(error)}`);
        }
      }
      const tally = `Recorded ${claims.length - faults.length} of ${claims.length}.`;
      if (faults.length === 0) return `${tally} End now, with one sentence.`;
      return `${tally} Read the code, then send these again under the same titles, or drop them:\n${faults.join('\n')}`;
    },
  });
  return Object.assign(report, { unplaced, recorded });
}

async function placed(place: Site & Pick<Place, 'store'>, claim: Claim): Promise<Omit<Finding, keyof Source>> {
  const path = confine(place, claim.file_path, 'write');
  const file = await openTextFile(place, path);
  if (!file) throw missing(place, path);
  const lines = file.text.split(/\r?\n/);
  const near = { line: claim.start_line, endLine: claim.end_line ?? claim.start_line };
  const at = locate(lines, claim.quote, near) ?? locate(lines, claim.quote.replace(/^\d+\t/gm, ''), near);
  if (!at)
    throw new Refusal(
      `The quote is not at line ${claim.start_line} of ${claim.file_path}, nor in just one other place.`,
    );
  const { severity, title, reason, suggested_fix: fix } = claim;
  return {
    id: newId(),
    path,
    ...at,
    ...passageAt(lines, at),
    severity,
    title: title.replace(/\s+/g, ' '),
    reason,
    fix,
    questions: [],
  };
}

/** The same thing said again of the same code, by any review, is the same finding. */
function record(findings: Findings, finding: Finding): Finding {
  const same = (other: Finding): boolean =>
    other.path === finding.path &&
    other.code === finding.code &&
    other.line === finding.line &&
    other.title.toLowerCase() === finding.title.toLowerCase();
  const earlier = findings.open().find(same);
  if (earlier) findings.change(earlier.id, { reviewId: finding.reviewId });
  else findings.add(finding);
  return earlier ?? finding;
}
