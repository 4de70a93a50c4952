import { Account, type Budget } from '../agent/budget.ts';
import type { Status } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import type { SubagentResult, SubagentTask } from '../context-engine/task.ts';
import type { Caller } from '../subagents/caller.ts';
import { outputDirOf } from '../subagents/places.ts';
import { refusedResult } from '../subagents/result.ts';
import type { Extras, Supervisor } from '../subagents/supervisor.ts';
import { capped } from '../tools/output.ts';

/** What a pattern works with: `spawnSubagent`, under one team's budget and one signal. Nothing here rejects. */
export class Crew {
  readonly #caller: Caller;

  constructor(
    private readonly supervisor: Supervisor,
    readonly teamId: string,
    readonly signal: AbortSignal,
    options: { caller: Caller; budget?: Budget },
  ) {
    const { caller, budget = {} } = options;
    const origin = { conversationId: caller.origin.conversationId, parentId: teamId };
    this.#caller = { ...caller, origin, account: new Account("the team's", budget, caller.account) };
  }

  async spawn(task: SubagentTask, { stage, ...extras }: Extras & { stage?: number } = {}): Promise<SubagentResult> {
    if (this.signal.aborted) return refusedResult(task.title ?? '', 'The team ended before this started.', 'cancelled');
    const signal = task.signal ? AbortSignal.any([task.signal, this.signal]) : this.signal;
    return this.supervisor.spawn(
      { ...task, signal },
      { ...this.#caller, origin: { ...this.#caller.origin, stage } },
      extras,
    );
  }

  async followUp({ id, title }: SubagentResult, text: string): Promise<SubagentResult> {
    try {
      return await (await this.supervisor.resume(id, { text, caller: this.#caller, signal: this.signal })).done;
    } catch (error) {
      return refusedResult(title, messageOf(error));
    }
  }

  /** Text for a member's brief. If it is long, the member is told where to read the rest. */
  attach(text: string): string {
    return capped(text, outputDirOf(this.supervisor.parts.platform, this.teamId));
  }

  /** A member's changes, for another member's brief. */
  async diffOf({ id, hasChanges }: SubagentResult): Promise<string> {
    if (!hasChanges) return 'No files were changed.';
    return this.supervisor.parts.proposals.patch(id).then((patch) => this.attach(patch), messageOf);
  }

  supersede(id: string): Promise<void> {
    return this.supervisor.parts.proposals.supersede(id);
  }
}

/** Why a group of runs fell short, when none completed. */
export function shortfallOf(results: SubagentResult[]): Status {
  return (
    (['out_of_budget', 'cancelled'] as const).find((status) => results.some((result) => result.status === status)) ??
    'failed'
  );
}

/** Text from another agent, fenced so that it cannot pass for part of the brief. */
export function quoted(tag: string, text: string, label?: string): string {
  const safe = text.replaceAll(`</${tag}>`, `<\\/${tag}>`);
  return `<${tag}${label ? ` of=${JSON.stringify(label)}` : ''}>\n${safe}\n</${tag}>`;
}
