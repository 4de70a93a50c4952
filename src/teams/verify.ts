import * as z from 'zod';
import { titleOf } from '../context-engine/index.ts';
import type { SubagentResult, SubagentTask } from '../context-engine/task.ts';
import type { TeamOutcome } from '../runs/team.ts';
import { createReport } from '../subagents/report.ts';
import { type Crew, quoted, shortfallOf } from './crew.ts';
import type { Job } from './teams.ts';

export const VerifyOptions = z.object({
  /** What the verifier should hold the work to, beyond the task. */
  criteria: z.string().optional(),
  /** How many times the work is verified at most. */
  rounds: z.int().min(1).max(10).optional(),
  /** The agent that verifies. */
  verifier: z.string().optional(),
});
export type VerifyOptions = z.infer<typeof VerifyOptions>;

const DEFAULT_ROUNDS = 3;

const Verdict = z
  .object({
    evidence: z.string().min(1).describe('What you read or ran, and what it showed'),
    problems: z
      .array(z.string().min(1))
      .describe('Each thing that must change, precisely enough to fix it. Empty if it passes'),
    passed: z.boolean(),
  })
  .refine(
    ({ passed, problems }) => passed === (problems.length === 0),
    'a pass has no problems, and a rejection has at least one',
  );

/** One agent does the task and another judges it. A rejection goes back to the first; no verdict is not a pass. */
export function generateAndVerify(task: SubagentTask, options: VerifyOptions): Job {
  const name = titleOf(task.title ?? task.task);
  return { kind: 'verify', title: titleOf(`Verify: ${name}`), size: 2, work: (crew) => runRounds(crew, task, options) };
}

async function runRounds(crew: Crew, task: SubagentTask, options: VerifyOptions): Promise<TeamOutcome> {
  const { rounds = DEFAULT_ROUNDS } = options;
  let work = await crew.spawn(task);
  const chosenId = work.id;
  const end = (status: TeamOutcome['status'], headline: string, ...details: string[]): TeamOutcome => ({
    status,
    headline,
    chosenId,
    output: [`**${headline}**`, ...details].join('\n\n'),
  });
  for (let round = 1; ; round++) {
    if (work.status !== 'completed') return end(work.status, 'Not verified: the work did not complete.', work.output);
    const report = createReport({
      name: 'Verdict',
      description: 'Give your verdict on the work, once you have checked it.',
      input: Verdict,
    });
    const check = await crew.spawn(
      {
        title: `Verification ${round}`,
        agent: options.verifier ?? 'verifier',
        task: await briefFor(crew, task, work, options),
        from: work.id,
        model: task.model,
      },
      { report, scratch: true },
    );
    const verdict = report.value;
    if (!verdict)
      return end(
        shortfallOf([check]),
        'Not verified: the verifier gave no verdict.',
        work.output,
        `The verifier said: ${check.output}`,
      );
    if (crew.isOutdated(work)) return end('failed', 'Not verified: the work was changed while it was being checked.');
    if (verdict.passed)
      return end('completed', `Verified in round ${round}.`, work.output, `Evidence: ${verdict.evidence}`);
    const problems = verdict.problems.map((problem) => `- ${problem}`).join('\n');
    if (round === rounds)
      return end(
        'failed',
        `Rejected in round ${round} of ${rounds}.`,
        problems,
        `Evidence: ${verdict.evidence}`,
        work.output,
      );
    const objections = quoted('rejection', `${problems}\n\nEvidence: ${verdict.evidence}`);
    work = await crew.followUp(
      work,
      `An independent verifier rejected your work. Fix each problem that is real, then report on the whole task again.\n\n${objections}`,
    );
  }
}

/** Where there is a diff, the author's account of it is left out: it would only lend the verifier its blind spots. */
async function briefFor(
  crew: Crew,
  { task }: SubagentTask,
  work: SubagentResult,
  { criteria }: VerifyOptions,
): Promise<string> {
  return [
    'Another agent was given the task below. Decide whether its work does the whole task correctly, and call Verdict. Any file that you change is thrown away.',
    quoted('task', task),
    ...(criteria ? [quoted('criteria', criteria)] : []),
    work.hasChanges
      ? `Your files already hold its changes:\n${quoted('diff', await crew.diffOf(work))}`
      : `It changed no files. Its answer:\n${quoted('answer', crew.attach(work.output))}`,
  ].join('\n\n');
}
