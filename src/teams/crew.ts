import { Account, type Budget } from '../agent/budget.ts';
import type { Status } from '../agent/events.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { Checks } from '../checks/checks.ts';
import type { SubagentResult, SubagentTask } from '../context-engine/task.ts';
import { patchOf } from '../proposals/patch.ts';
import type { Caller } from '../runs/caller.ts';
import { outputDirOf } from '../runs/places.ts';
import { refusedResult } from '../runs/result.ts';
import type { Check, Run } from '../runs/run.ts';
import type { Extras, Supervisor } from '../subagents/supervisor.ts';
import { capped } from '../tools/output.ts';

/** What a pattern works with: `spawnSubagent`, under one team's budget and one signal. No member rejects. */
export class Crew {
  readonly #caller: Caller;
  readonly #checks: Checks;
  /** Each result's run as it stood then. The user may accept, discard or follow up with it while the team goes on. */
  readonly #versions = new WeakMap<SubagentResult, Run>();

  constructor(
    private readonly supervisor: Supervisor,
    readonly teamId: string,
    readonly signal: AbortSignal,
    options: { caller: Caller; budget?: Budget; checks: Checks },
  ) {
    const { caller, budget = {} } = options;
    this.#checks = options.checks;
    const origin = { conversationId: caller.origin.conversationId, audience: caller.origin.audience, parentId: teamId };
    this.#caller = { ...caller, origin, account: new Account("the team's", budget, caller.account) };
  }

  async spawn(task: SubagentTask, { stage, ...extras }: Extras & { stage?: number } = {}): Promise<SubagentResult> {
    if (this.signal.aborted) return refusedResult(task.title ?? '', 'The team ended before this started.', 'cancelled');
    const signal = task.signal ? AbortSignal.any([task.signal, this.signal]) : this.signal;
    const caller = { ...this.#caller, origin: { ...this.#caller.origin, stage } };
    return this.adopt(await this.supervisor.spawn({ ...task, signal }, caller, extras));
  }

  /** The member goes on within what is left of its own budget. */
  async followUp({ id, title }: SubagentResult, text: string): Promise<SubagentResult> {
    const { ledger } = this.supervisor.parts;
    try {
      const account = new Account("the subagent's", ledger.get(id).budget, this.#caller.account, ledger.totalUsage(id));
      const launch = await this.supervisor.resume(id, {
        text,
        caller: { ...this.#caller, account },
        signal: this.signal,
      });
      return this.adopt(await launch.done);
    } catch (error) {
      return refusedResult(title, messageOf(error));
    }
  }

  /** Takes note of the version of the run that a result is of. */
  adopt(result: SubagentResult): SubagentResult {
    const run = this.supervisor.parts.ledger.find(result.id);
    if (run) this.#versions.set(result, { ...run });
    return result;
  }

  /** Whether the run has been resumed, edited or discarded since it gave this result. */
  isOutdated(result: SubagentResult): boolean {
    const [then, now] = [this.#versions.get(result), this.supervisor.parts.ledger.find(result.id)];
    return now?.round !== then?.round || now?.proposal?.head !== then?.proposal?.head || now?.fate === 'discarded';
  }

  /** Text for a member's brief. If it is long, the member is told where to read the rest. */
  attach(text: string): string {
    return capped(text, outputDirOf(this.supervisor.parts.platform, this.teamId));
  }

  /** A member's changes, for another member's brief. */
  async diffOf(result: SubagentResult): Promise<string> {
    const run = this.#versions.get(result);
    const { placement, proposal } = run ?? {};
    return run && placement && proposal
      ? this.attach(await patchOf(this.supervisor.parts.rulebook, { run, placement, proposal }))
      : '';
  }

  /** Runs the checks on a member's proposal. Nothing if it has none, there is no check command, or they cannot run. */
  async check({ id }: SubagentResult): Promise<Check | undefined> {
    // They run on the user's working state, and the judge would be shown the log.
    if (this.#caller.origin.audience?.role === 'sender') return undefined;
    try {
      return await this.#checks.run([id], { signal: this.signal });
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  async supersede(result: SubagentResult): Promise<void> {
    await this.supervisor.parts.proposals.supersede(result.id, this.#versions.get(result)?.proposal?.head);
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
