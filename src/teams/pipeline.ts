import * as z from 'zod';
import { Budget } from '../agent/budget.ts';
import { Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import { type SubagentResult, SubagentTask } from '../context-engine/task.ts';
import type { Ledger } from '../runs/ledger.ts';
import { resultOf } from '../runs/result.ts';
import { isActive } from '../runs/run.ts';
import type { Team, TeamOutcome } from '../runs/team.ts';
import { type Crew, quoted } from './crew.ts';
import type { Job } from './teams.ts';

const Plan = z.array(SubagentTask.omit({ signal: true }).extend({ budget: Budget.optional() }));

/** Each stage is given the earlier reports and starts from the earlier files, so the last proposal holds them all. */
export function pipeline(stages: SubagentTask[]): Job {
  const title = titleOf(
    `Pipeline: ${stages
      .map((stage) => stage.title ?? stage.task)
      .join(' → ')
      .replaceAll('\n', ' ')}`,
  );
  return {
    kind: 'pipeline',
    title,
    size: stages.length,
    plan: Plan.parse(stages),
    work: (crew) => runStages(crew, stages, [], []),
  };
}

export function canRetry({ kind, status }: Team): boolean {
  return kind === 'pipeline' && status !== 'running' && status !== 'completed';
}

/** The same pipeline, from its first stage that has not completed. */
export function retryPipeline(ledger: Ledger, id: string): Job {
  ledger.catchUp();
  const team = ledger.findTeam(id);
  if (!team || !canRetry(team)) throw new Refusal(`"${id}" is not a pipeline that stopped short.`);
  const members = ledger.membersOf(id);
  if (members.some(isActive)) throw new Refusal('One of its stages is running again. Wait for it first.');
  const stages = Plan.parse(team.plan);
  const done: SubagentResult[] = [];
  for (const _ of stages) {
    const run = members.findLast(({ origin, status }) => origin.stage === done.length && status === 'completed');
    if (!run) break;
    done.push(resultOf(run));
  }
  // The last proposal held the earlier ones too, so discarding it discards them all.
  if (ledger.find(done.at(-1)?.id ?? '')?.fate === 'discarded') done.length = 0;
  const failed = members.filter(({ status }) => status !== 'completed').map(resultOf);
  const work = (crew: Crew): Promise<TeamOutcome> => {
    for (const result of [...done, ...failed]) crew.adopt(result);
    return runStages(crew, stages, done, failed);
  };
  return { ...pipeline(stages), id, work };
}

async function runStages(
  crew: Crew,
  stages: SubagentTask[],
  done: SubagentResult[],
  failed: SubagentResult[],
): Promise<TeamOutcome> {
  for (const stage of stages.slice(done.length)) {
    const last = done.at(-1);
    const title = `${done.length + 1}. ${titleOf(stage.title ?? stage.task)}`;
    const task = { ...stage, title, task: briefFor(crew, stage, done), from: last?.id ?? stage.from };
    const result = await crew.spawn(task, { stage: done.length });
    if (result.status !== 'completed') {
      const headline = `Stage ${done.length + 1} of ${stages.length} did not complete.`;
      const kept = 'The stages before it are kept, and a retry goes on from there.';
      return { status: result.status, headline, chosenId: last?.id, output: `${headline} ${kept}\n\n${result.output}` };
    }
    if (last) await crew.supersede(last);
    done.push(result);
  }
  for (const result of failed) await crew.supersede(result);
  return { status: 'completed', output: done.at(-1)?.output ?? '', chosenId: done.at(-1)?.id };
}

function briefFor(crew: Crew, { task }: SubagentTask, earlier: SubagentResult[]): string {
  if (earlier.length === 0) return task;
  const reports = earlier.map(({ title, output }) => quoted('report', crew.attach(output), title));
  return `${task}\n\nYou are a later stage of a pipeline. Your files already hold the changes of the earlier stages, which reported:\n\n${reports.join('\n\n')}`;
}
