import type { Ending, LoopEvent } from './events.ts';
import type { ToolCall } from './messages.ts';
import { messageOf, Refusal } from './refusal.ts';
import type { Approver, CallContext, Tool, ToolOutput } from './tool.ts';

/** One exchange with the model. `unfinished` is a reply that stopped early, whose calls may be half-written. */
export type Step = { kind: 'calls' | 'unfinished'; calls: ToolCall[] } | { kind: 'end'; ending: Ending };

export interface Agent {
  /** Checks the budget, sends the history that the events so far add up to, and records the reply. */
  step(signal: AbortSignal): Promise<Step>;
  tools: Tool[];
  approve: Approver;
  emit(event: LoopEvent): void;
  signal: AbortSignal;
}

const MAX_UNFINISHED_IN_A_ROW = 3;
const MAX_RULE_VALUE_CHARS = 4096;

/** Runs one turn: asks the model and runs its tools, until it answers or something ends the turn. */
export async function runAgent(agent: Agent): Promise<Ending> {
  let unfinished = 0;
  while (!agent.signal.aborted) {
    const step = await agent.step(agent.signal);
    if (step.kind === 'end') return step.ending;
    if (step.kind === 'calls') {
      unfinished = 0;
      await runCalls(agent, step.calls);
      continue;
    }
    askToGoOn(agent, step.calls);
    if (++unfinished === MAX_UNFINISHED_IN_A_ROW) {
      return {
        status: 'failed',
        reason: `${unfinished} replies in a row were cut off, or made tool calls without the stop reason tool_use.`,
      };
    }
  }
  return { status: 'cancelled' };
}

function askToGoOn({ emit }: Agent, calls: ToolCall[]): void {
  for (const { id } of calls) {
    const text = 'Not run: your reply was cut off, so this call may be incomplete. Send it again in smaller parts.';
    emit({ type: 'tool_result', callId: id, text, isError: true });
  }
  if (calls.length === 0) emit({ type: 'input', from: 'offshoot', text: 'Your reply was cut off. Go on from there.' });
}

async function runCalls(agent: Agent, calls: ToolCall[]): Promise<void> {
  const all: Promise<void>[] = [];
  let lastWrite: Promise<void> = Promise.resolve();
  let reads: Promise<void>[] = [];
  for (const call of calls) {
    const tool = agent.tools.find(({ name }) => name === call.name);
    const before = tool?.effect === 'write' ? [lastWrite, ...reads] : [lastWrite];
    const done = Promise.all(before).then(async () => {
      agent.emit({ type: 'tool_result', callId: call.id, ...(await runCall(agent, tool, call)) });
    });
    all.push(done);
    if (tool?.effect === 'write') [lastWrite, reads] = [done, []];
    else if (tool?.effect === 'read') reads.push(done);
  }
  await Promise.all(all);
}

/** The `permit` of one call. */
export function permitFor(approve: Approver, { name, input }: { name: string; input: unknown }): CallContext['permit'] {
  const isShort = ([, value]: [string, unknown]): boolean => String(value).length <= MAX_RULE_VALUE_CHARS;
  return async (action) => {
    const verdict = await approve(action, {
      name,
      input: Object.fromEntries(Object.entries(input ?? {}).filter(isShort)),
    });
    if (!verdict.allowed) throw new Refusal(verdict.reason);
  };
}

async function runCall(agent: Agent, tool: Tool | undefined, call: ToolCall): Promise<ToolOutput> {
  const { signal } = agent;
  if (signal.aborted) return { text: 'Not run: the turn was stopped.', isError: true };
  if (!tool) {
    const names = agent.tools.map(({ name }) => name).join(', ') || 'none';
    return { text: `${call.name} is not available to you. Your tools: ${names}.`, isError: true };
  }
  agent.emit({ type: 'tool_started', callId: call.id });
  try {
    return await tool.run(call.input, { callId: call.id, signal, permit: permitFor(agent.approve, call) });
  } catch (error) {
    return { text: signal.aborted ? 'Stopped before it finished.' : messageOf(error), isError: true };
  }
}
