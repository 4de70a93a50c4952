import { Refusal } from '../agent/refusal.ts';
import type { SubagentTask } from '../context-engine/task.ts';
import { shortPath } from '../files/paths.ts';
import { diffTrees } from '../git/trees.ts';
import type { Caller } from '../runs/caller.ts';
import { resultOf } from '../runs/result.ts';
import { isActive, pendingProposal } from '../runs/run.ts';
import type { Launch, Supervisor } from '../subagents/supervisor.ts';
import { quoted } from '../teams/crew.ts';
import { type Finding, type Findings, linesLabel } from './findings.ts';

export interface Desk {
  supervisor: Supervisor;
  findings: Findings;
}

export function statementOf(finding: Finding, withFix: boolean): string {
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
    const run = ledger.find(launch.id);
    const { placement, proposal } = run ?? {};
    if (!from || !run || !placement || !proposal) return result;
    // With nothing of its own, the proposal is only the test again, and must not pass for a fix.
    const own = await diffTrees(placement.repository, placement.start, proposal.head).catch(() => proposal.files);
    await (own.length > 0 ? proposals.supersede(from, placement.start) : proposals.supersede(launch.id, proposal.head));
    return resultOf(run);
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
