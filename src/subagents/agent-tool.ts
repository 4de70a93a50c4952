import * as z from 'zod';
import { Budget } from '../agent/budget.ts';
import { Refusal } from '../agent/refusal.ts';
import type { CallContext, ToolOutput } from '../agent/tool.ts';
import { DEFAULT_AGENT } from '../context-engine/built-ins.ts';
import type { SubagentTask } from '../context-engine/task.ts';
import { fold } from '../files/store.ts';
import { type Caller, checkVisible } from '../runs/caller.ts';
import { outputDirOf, outputOwnerOf } from '../runs/places.ts';
import { reportOf } from '../runs/result.ts';
import { defineTool } from '../tools/define.ts';
import { capped } from '../tools/output.ts';
import type { Seat } from './slots.ts';
import type { Supervisor } from './supervisor.ts';

export interface Delegation {
  supervisor: Supervisor;
  caller: Caller;
}

export const Brief = z.object({
  description: z.string().optional().describe('A short title'),
  prompt: z.string().min(1).describe('All that it is told'),
  subagent_type: z.string().optional().describe('Default: general'),
});

const Input = Brief.extend({
  tools: z.array(z.string()).optional().describe('Only these tools'),
  budget: Budget.optional().describe('Default: 200000 tokens and 30 minutes'),
  systemPrompt: z.string().optional().describe("Replaces the agent's own role"),
});

const MainInput = Input.extend({
  run_in_background: z
    .boolean()
    .optional()
    .describe('Return at once. Its report comes to you later as a message, so do not poll'),
  from: z.string().optional().describe("A run id: start from that run's files, and propose its changes too"),
  workingDirectory: z.string().optional().describe('Which folder of the workspace. Default: the first'),
});

/** The task that a model's brief describes. */
export function taskOf({ supervisor, caller }: Delegation, brief: z.infer<typeof MainInput>): SubagentTask {
  const { description, prompt, subagent_type, run_in_background: _, ...rest } = brief;
  if (rest.from) checkVisible(supervisor.parts.ledger, caller, rest.from);
  if (rest.workingDirectory && caller.origin.audience?.role === 'sender')
    throw new Refusal('Leave out workingDirectory: this conversation has one folder.');
  const allowed = caller.rights?.agents?.map(fold);
  // Looking it up would tell which other agents there are.
  if (subagent_type && allowed && ![...allowed, 'general-purpose'].includes(fold(subagent_type.trim())))
    throw new Refusal(`You may start only these agents: ${caller.rights?.agents?.join(', ')}.`);
  // Other products call the default agent `general-purpose`, and models have learnt that name.
  const agent =
    subagent_type === 'general-purpose' && !supervisor.parts.agents.find(subagent_type) ? undefined : subagent_type;
  if (agent && supervisor.parts.agents.get(agent).hiddenFromModel)
    throw new Refusal(`Only the user may start the agent "${agent}".`);
  return { ...rest, task: prompt, title: description, agent };
}

export async function permitAgents(
  { supervisor }: Delegation,
  { permit }: CallContext,
  tasks: SubagentTask[],
): Promise<void> {
  const names = tasks.map(({ agent }) => supervisor.parts.agents.get(agent || DEFAULT_AGENT).name);
  for (const name of new Set(names)) await permit({ kind: 'agent', name });
}

/** An ended run, as the tool result of whoever asked for it. */
export function reportTo({ supervisor, caller }: Delegation, id: string): ToolOutput {
  const { ledger, platform } = supervisor.parts;
  const run = ledger.get(id);
  const reader = caller.parent ? outputOwnerOf(caller.parent) : (caller.origin.conversationId ?? id);
  return { text: reportOf(run, capped(run.output, outputDirOf(platform, reader))), isError: run.status === 'failed' };
}

export const agentTool = defineTool({
  name: 'Agent',
  effect: 'delegate',
  description: 'Start a subagent in its own worktree, and wait for its final report.',
  input: MainInput,
  async run(input, delegation: Delegation, context) {
    const { callId, signal } = context;
    const { supervisor, caller } = delegation;
    const task = taskOf(delegation, input);
    await permitAgents(delegation, context, [task]);
    const origin = { ...caller.origin, callId };
    if (input.run_in_background ?? supervisor.parts.agents.find(task.agent ?? '')?.background) {
      const { id } = supervisor.start(task, { ...caller, origin: { ...origin, mail: 'wake' } });
      return { text: `Run ${id} has started in the background. Its report will come to you as a message.` };
    }
    const { id } = await supervisor.start({ ...task, signal }, { ...caller, origin }).done;
    return reportTo(delegation, id);
  },
});

/** The same tool as a subagent has it. The user is not there to accept a child's changes, so they are merged. */
export const nestedAgentTool = defineTool({
  name: 'Agent',
  effect: 'delegate',
  description:
    'Run a subagent on a copy of your files, out of your budget. Its changes are merged into yours when it completes.',
  input: Input,
  async run(input, delegation: Delegation & { seat: Seat }, context) {
    const { callId, signal } = context;
    const { supervisor, caller, seat } = delegation;
    const task = taskOf(delegation, input);
    await permitAgents(delegation, context, [task]);
    const launch = supervisor.start({ ...task, signal }, { ...caller, origin: { ...caller.origin, callId } });
    seat.rise();
    const { id, status, hasChanges } = await launch.done;
    const into = caller.parent?.placement;
    if (status !== 'completed' || !hasChanges || !into) return reportTo(delegation, id);
    const { conflicts } = await supervisor.parts.accepts.mergeInto(into, id);
    const report = reportTo(delegation, id);
    return conflicts.length === 0
      ? report
      : { ...report, text: `${report.text}\nNot merged: it conflicts with your ${conflicts.join(', ')}.` };
  },
});
