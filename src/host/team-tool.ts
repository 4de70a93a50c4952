import * as z from 'zod';
import { Budget } from '../agent/budget.ts';
import { Refusal } from '../agent/refusal.ts';
import type { SubagentTask } from '../context-engine/task.ts';
import { checkVisible } from '../runs/caller.ts';
import { outputDirOf } from '../runs/places.ts';
import { Brief, type Delegation, permitAgents, taskOf } from '../subagents/agent-tool.ts';
import { BestOfOptions, bestOf } from '../teams/best-of.ts';
import { parallel } from '../teams/parallel.ts';
import { pipeline, retryPipeline } from '../teams/pipeline.ts';
import { teamReportOf } from '../teams/report.ts';
import type { Job } from '../teams/teams.ts';
import { generateAndVerify, VerifyOptions } from '../teams/verify.ts';
import { defineTool } from '../tools/define.ts';
import { capped } from '../tools/output.ts';
import type { Controls } from './control.ts';

const Input = z.object({
  pattern: z.enum(['parallel', 'pipeline', 'verify', 'best_of', 'retry']),
  tasks: z.array(Brief).optional().describe('Several for parallel and pipeline; one for verify and best_of'),
  criteria: z.string().optional().describe('For the verifier or the judge'),
  rounds: VerifyOptions.shape.rounds.describe('verify. Default 3'),
  attempts: BestOfOptions.shape.attempts.describe('best_of. Default 3'),
  id: z.string().optional().describe('retry: the team id of the pipeline'),
  budget: Budget.optional().describe('For the whole team'),
  run_in_background: z.boolean().optional(),
});

export const teamTool = defineTool({
  name: 'Team',
  effect: 'delegate',
  description:
    'Run subagents in a pattern, and get one report. parallel: all at once, their reports merged. ' +
    'pipeline: in order, each given the earlier reports and files, ending in one proposal. ' +
    'verify: one does the task, an independent one checks it and sends it back until it passes. ' +
    'best_of: several attempts and a judge; costly, so only when asked for. retry: resume a pipeline at its failed stage.',
  input: Input,
  async run(input, target: Delegation & Controls, context) {
    const { callId, signal } = context;
    const tasks = (input.tasks ?? []).map((brief) => taskOf(target, brief));
    if (input.pattern === 'retry') checkVisible(target.supervisor.parts.ledger, target.caller, input.id ?? '');
    await permitAgents(target, context, tasks);
    const { teams, caller, supervisor } = target;
    const { budget, run_in_background: background } = input;
    const origin = { ...caller.origin, callId, mail: background ? ('wake' as const) : undefined };
    const { id, done } = teams.start(
      jobOf(input, tasks, target),
      { ...caller, origin },
      { budget, signal: background ? undefined : signal },
    );
    if (background)
      return { text: `Team ${id} has started in the background. Its report will come to you as a message.` };
    const { status, output } = await done;
    const { ledger, platform } = supervisor.parts;
    const text = teamReportOf(ledger, id, {
      status,
      output: capped(output, outputDirOf(platform, origin.conversationId ?? id)),
    });
    return { text, isError: status === 'failed' };
  },
});

function jobOf(input: z.infer<typeof Input>, tasks: SubagentTask[], delegation: Delegation): Job {
  const { pattern, criteria, rounds, attempts } = input;
  if (pattern === 'retry') return retryPipeline(delegation.supervisor.parts.ledger, input.id ?? '');
  const [task] = tasks;
  if (!task) throw new Refusal(`${pattern} needs tasks.`);
  if (pattern === 'parallel') return parallel(tasks);
  if (pattern === 'pipeline') return pipeline(tasks);
  if (tasks.length > 1) throw new Refusal(`${pattern} takes exactly one task.`);
  return pattern === 'verify' ? generateAndVerify(task, { criteria, rounds }) : bestOf(task, { criteria, attempts });
}
