import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import type { SubagentResult } from '../context-engine/task.ts';
import { countOf } from '../session/labels.ts';
import { createReport, type Report } from '../subagents/report.ts';
import { type Crew, shortfallOf } from '../teams/crew.ts';
import type { Job } from '../teams/teams.ts';
import { type Desk, statementOf } from './actions.ts';
import { bySeverity, type Finding, type Findings, Outcome } from './findings.ts';
import { findingRow } from './review.ts';

const TASK =
  'A reviewer made the claim below. Reviewers are often wrong, so first look for what would refute it. If it stands, ' +
  "prove it where you can with one small failing test in the project's own style, and leave that test in place. " +
  'Do not fix the code. Then call Verdict.';

const Verdict = z.object({
  evidence: z.string().min(1).max(4000).describe('What you read or ran, and what it showed'),
  outcome: Outcome,
});
type Verdict = z.infer<typeof Verdict>;

/** A second agent for each finding tries to refute it, or to prove it. Past the limit on spawns, the worst go first. */
export function verifyFindings({ findings, supervisor }: Desk, ids: string[]): Job {
  const chosen = ids
    .map((id) => findings.get(id))
    .sort(bySeverity)
    .slice(0, supervisor.parts.platform.settings().maxSpawns);
  const [first] = chosen;
  if (!first) throw new Refusal('There are no findings to verify.');
  return {
    kind: 'findings',
    title: titleOf(chosen.length > 1 ? `Verify ${countOf(chosen.length, 'finding')}` : `Verify: ${first.title}`),
    size: chosen.length,
    plan: chosen.map(({ id }) => id),
    async work(crew) {
      const checks = await Promise.all(chosen.map((finding, stage) => check(crew, findings, finding, stage)));
      const outcomes = checks.map(({ verdict }) => verdict?.outcome ?? 'unclear');
      const counts = [...new Set(outcomes)].map(
        (outcome) => `${outcomes.filter((each) => each === outcome).length} ${outcome}`,
      );
      if (ids.length > chosen.length) counts.push(`${ids.length - chosen.length} left for another round`);
      return {
        status: checks.some(({ verdict }) => verdict) ? 'completed' : shortfallOf(checks.map(({ result }) => result)),
        headline: `${counts.join(', ')}.`,
        output: chosen.map((finding, at) => findingRow(finding, outcomes[at] ?? 'unclear')).join('\n'),
      };
    },
  };
}

async function check(
  crew: Crew,
  findings: Findings,
  finding: Finding,
  stage: number,
): Promise<{ verdict?: Verdict; result: SubagentResult }> {
  const report = verdictReport();
  findings.change(finding.id, { checkId: crew.teamId });
  const task = `${TASK}\n\n${statementOf(finding, false)}`;
  const result = await crew.spawn(
    { title: finding.title, agent: 'verifier', task, workingDirectory: finding.folder },
    { report, stage },
  );
  const verdict = report.value;
  if (verdict?.outcome === 'refuted') await crew.supersede(result);
  // No verdict does not undo an earlier one.
  const unsettled = { outcome: 'unclear' as const, evidence: `The verifier gave no verdict. ${result.output}` };
  if (verdict || !finding.check)
    findings.change(finding.id, { check: { ...(verdict ?? unsettled), runId: result.id } });
  return { verdict, result };
}

export function verdictReport(receive?: (verdict: Verdict) => void): Report<Verdict> {
  return createReport({
    name: 'Verdict',
    description: 'Say whether the finding is real, once you have checked it.',
    input: Verdict,
    receive: async (verdict) => void receive?.(verdict),
  });
}
