import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import type { SubagentResult, SubagentTask } from '../context-engine/task.ts';
import { shortPath } from '../files/paths.ts';
import { countOf } from '../session/labels.ts';
import type { Caller } from '../subagents/caller.ts';
import { createReport } from '../subagents/report.ts';
import { isActive, pendingProposal } from '../subagents/run.ts';
import type { Launch, Supervisor } from '../subagents/supervisor.ts';
import { type Crew, quoted, shortfallOf } from '../teams/crew.ts';
import type { Job } from '../teams/teams.ts';
import { type Finding, type Findings, linesLabel, Outcome } from './findings.ts';
import { findingRow } from './review.ts';

// What the user can do with a finding, besides dismissing it.

export interface Desk {
  supervisor: Supervisor;
  findings: Findings;
}

function statementOf(finding: Finding, withFix: boolean): string {
  const lines = [
    `${shortPath(finding.folder, finding.path)}:${linesLabel(finding)} (${finding.severity}): ${finding.title}`,
    finding.code,
    finding.reason,
    ...(withFix && finding.fix ? [`Suggested fix: ${finding.fix}`] : []),
    ...(withFix && finding.check
      ? [`A second agent found it ${finding.check.outcome}: ${finding.check.evidence}`]
      : []),
  ];
  return quoted('finding', lines.join('\n\n'));
}

function discussionOf({ supervisor }: Desk, { questions }: Finding): string[] {
  const answerOf = (runId: string): string => supervisor.parts.ledger.find(runId)?.output ?? '';
  return questions.map(({ text, runId }) =>
    quoted('discussion', `The user: ${text}\n\nThe answer: ${answerOf(runId)}`),
  );
}

/** Starts a subagent whose proposal fixes the finding. It starts from the failing test, if a verifier left one. */
export function fixFinding(desk: Desk, id: string, caller: Caller): Launch {
  const { supervisor, findings } = desk;
  const { ledger, proposals } = supervisor.parts;
  const finding = findings.get(id);
  const earlier = ledger.find(finding.fixRunId ?? '');
  if (earlier && (isActive(earlier) || pendingProposal(earlier)))
    throw new Refusal('A fix for this finding is already under way or waiting for you.');
  const proof = ledger.find(finding.check?.runId ?? '');
  const from = proof && !isActive(proof) && pendingProposal(proof) ? proof.id : undefined;
  const brief = [
    'Fix this finding from a code review, and nothing else. Check first that it is real; if it is not, change nothing and say why. The suggested fix is only a suggestion.',
    ...(from ? ['Your files already hold a test that fails because of it. Make that test pass.'] : []),
    statementOf(finding, true),
    ...discussionOf(desk, finding),
  ];
  const task: SubagentTask = {
    title: `Fix: ${finding.title}`,
    task: brief.join('\n\n'),
    workingDirectory: finding.folder,
    from,
  };
  const launch = supervisor.start(task, caller);
  findings.change(id, { fixRunId: launch.id });
  const done = launch.done.then(async (result) => {
    if (from && result.hasChanges) await proposals.supersede(from);
    return result;
  });
  return { id: launch.id, done };
}

export function askAbout(desk: Desk, id: string, question: string, caller: Caller): Launch {
  const finding = desk.findings.get(id);
  const brief = [
    'The user has a question about a finding from a code review. Read the code as it is now, and answer briefly. If the finding is wrong, say so.',
    statementOf(finding, true),
    ...discussionOf(desk, finding),
    `Their question: ${question}`,
  ];
  const task = {
    title: `Ask: ${question}`,
    task: brief.join('\n\n'),
    agent: 'explorer',
    tools: ['Read', 'Glob', 'Grep'],
    workingDirectory: finding.folder,
  };
  const launch = desk.supervisor.start(task, caller, { inPlace: true });
  desk.findings.change(id, { questions: [...finding.questions, { text: question, runId: launch.id }] });
  return launch;
}

/** A second agent for each finding tries to refute it, or to prove it with a failing test. */
export function verifyFindings({ findings }: Desk, ids: string[]): Job {
  const chosen = ids.map((id) => findings.get(id));
  const [first] = chosen;
  if (!first) throw new Refusal('There are no findings to verify.');
  return {
    kind: 'findings',
    title: titleOf(`Verify ${chosen.length > 1 ? countOf(chosen.length, 'finding') : first.title}`),
    size: chosen.length,
    async work(crew) {
      const checks = await Promise.all(chosen.map((finding) => check(crew, findings, finding)));
      const counts = Outcome.options.flatMap((outcome) => {
        const { length } = chosen.filter((finding) => finding.check?.outcome === outcome);
        return length > 0 ? `${length} ${outcome}` : [];
      });
      const rows = chosen.map((finding) => findingRow(finding, finding.check?.outcome ?? 'unclear'));
      const status = checks.some(({ decided }) => decided)
        ? 'completed'
        : shortfallOf(checks.map(({ result }) => result));
      return { status, headline: `${counts.join(', ')}.`, output: rows.join('\n') };
    },
  };
}

async function check(
  crew: Crew,
  findings: Findings,
  finding: Finding,
): Promise<{ decided: boolean; result: SubagentResult }> {
  const report = createReport({
    name: 'Verdict',
    description: 'Say whether the finding is real, once you have checked it.',
    input: z.object({
      evidence: z.string().min(1).max(4000).describe('What you read or ran, and what it showed'),
      outcome: Outcome,
    }),
  });
  const task = `A reviewer made the claim below. Reviewers are often wrong, so first look for what would refute it. If it stands, prove it where you can with one small failing test in the project's own style, and leave that test in place. Do not fix the code. Then call Verdict.\n\n${statementOf(finding, false)}`;
  findings.change(finding.id, { checkId: crew.teamId });
  const result = await crew.spawn(
    { title: finding.title, agent: 'verifier', task, workingDirectory: finding.folder },
    { report },
  );
  const verdict = report.value ?? { outcome: 'unclear', evidence: `The verifier gave no verdict. ${result.output}` };
  if (verdict.outcome === 'refuted') await crew.supersede(result.id);
  findings.change(finding.id, { check: { ...verdict, runId: result.id } });
  return { decided: !!report.value, result };
}
