import * as z from 'zod';
import { tailOf } from '../checks/log.ts';
import { READ_ONLY_TOOLS } from '../context-engine/definition.ts';
import { titleOf } from '../context-engine/index.ts';
import type { SubagentResult, SubagentTask } from '../context-engine/task.ts';
import type { Check } from '../runs/run.ts';
import type { TeamOutcome } from '../runs/team.ts';
import { createReport } from '../subagents/report.ts';
import { type Crew, quoted, shortfallOf } from './crew.ts';
import { sideBySide } from './synthesize.ts';
import type { Job } from './teams.ts';

export const BestOfOptions = z.object({
  attempts: z.int().min(2).max(10).optional(),
  /** What the judge should value, beyond the task. */
  criteria: z.string().optional(),
});
export type BestOfOptions = z.infer<typeof BestOfOptions>;

const DEFAULT_ATTEMPTS = 3;

const JUDGE = `You choose the best of several independent attempts at one task.

Judge the diffs, not what their authors say of them. Correctness and completeness come first: check each against the task and against the code that it touches, which you can read in the user's own version. Then prefer the one that a maintainer would rather keep: the smaller and plainer change, in the project's style, with tests. Neither the order of the attempts nor their length is a merit.`;

/** Several attempts at one task, ranked by the checks and then by a judge. Every proposal stays open: the choice is the user's. */
export function bestOf(task: SubagentTask, { attempts = DEFAULT_ATTEMPTS, criteria }: BestOfOptions): Job {
  return {
    kind: 'best_of',
    title: titleOf(`Best of ${attempts}: ${task.title ?? task.task}`),
    size: attempts + 1,
    async work(crew) {
      const all = await Promise.all(
        Array.from({ length: attempts }, (_, at) => crew.spawn({ ...task, title: `Attempt ${at + 1}` })),
      );
      return judge(crew, task, all, criteria);
    },
  };
}

async function failureOf(check: Check | undefined): Promise<string> {
  return check?.fault ? `\n\nIt failed the project's checks:\n${await tailOf(check.log)}` : '';
}

async function judge(
  crew: Crew,
  task: SubagentTask,
  all: SubagentResult[],
  criteria: string | undefined,
): Promise<TeamOutcome> {
  const completed = all.filter(({ status }) => status === 'completed');
  const checks = new Map(await Promise.all(completed.map(async (each) => [each, await crew.check(each)] as const)));
  const standing = completed.filter((attempt) => !crew.isOutdated(attempt));
  const passed = standing.filter((attempt) => checks.get(attempt) && !checks.get(attempt)?.fault);
  const candidates = passed.length > 0 ? passed : standing;
  const failed = standing
    .filter((attempt) => checks.get(attempt)?.fault)
    .map(({ title }) => `${title} failed the checks.`);
  const short = all
    .filter((attempt) => !standing.includes(attempt))
    .map(({ title, status, output }) =>
      status === 'completed'
        ? `${title} was changed or discarded, and was not judged.`
        : `${title} did not complete: ${output}`,
    );
  const win = (winner: SubagentResult, headline: string, ...reasons: string[]): TeamOutcome => ({
    status: 'completed',
    headline,
    chosenId: winner.id,
    output: [`**${headline}**`, ...reasons, winner.output, ...failed, ...short].join('\n\n'),
  });
  const lose = (status: TeamOutcome['status'], headline: string): TeamOutcome => ({
    status,
    headline,
    output: `**${headline}**\n\n${sideBySide(all)}`,
  });
  const [first] = candidates;
  if (!first) return lose(shortfallOf(all), 'No attempt completed.');
  if (passed.length === 1) return win(first, `Only ${first.title} passed the checks.`);
  if (candidates.length === 1) return win(first, `Only ${first.title} was left, so it was not judged.`);

  const report = createReport({
    name: 'Choose',
    description: 'Name the best attempt, once you have compared them all.',
    input: z.object({
      reasons: z.string().min(1).describe('How each attempt stands, and what decided it'),
      winner: z.enum(candidates.map(({ title }) => title)),
    }),
  });
  const entries = candidates.map(async (attempt) =>
    quoted(
      'attempt',
      attempt.hasChanges
        ? (await crew.diffOf(attempt)) + (await failureOf(checks.get(attempt)))
        : `It changed no files, and answered:\n${crew.attach(attempt.output)}`,
      attempt.title,
    ),
  );
  const brief = [
    'Compare the attempts at this task, and call Choose.',
    quoted('task', task.task),
    ...(criteria ? [quoted('criteria', criteria)] : []),
    ...(await Promise.all(entries)),
  ];
  const { workingDirectory, from, model } = task;
  const judged = await crew.spawn(
    {
      title: 'Judge',
      task: brief.join('\n\n'),
      systemPrompt: JUDGE,
      tools: [...READ_ONLY_TOOLS],
      workingDirectory,
      from,
      model,
    },
    { report, scratch: true, inPlace: !from },
  );
  const winner = candidates.find(({ title }) => title === report.value?.winner);
  return winner
    ? win(winner, `${winner.title} was judged best.`, report.value?.reasons ?? '')
    : lose(shortfallOf([judged]), 'The judge made no choice.');
}
