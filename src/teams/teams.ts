import type { Budget } from '../agent/budget.ts';
import type { Charge, Ending, Status } from '../agent/events.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { wideController } from '../agent/turns.ts';
import type { Checks } from '../checks/checks.ts';
import type { SubagentResult } from '../context-engine/task.ts';
import { type Caller, checkRoomFor } from '../runs/caller.ts';
import { newId } from '../runs/ledger.ts';
import { readsAsOutput, resultOf } from '../runs/result.ts';
import { isActive } from '../runs/run.ts';
import type { Team, TeamOutcome } from '../runs/team.ts';
import { abortAfter, abortWith, INTERRUPTED, STOPPED } from '../session/abort.ts';
import type { Supervisor } from '../subagents/supervisor.ts';
import { Crew } from './crew.ts';
import { sideBySide } from './synthesize.ts';

/** A pattern, filled in and ready to run. */
export interface Job extends Pick<Team, 'kind' | 'title' | 'size' | 'plan'> {
  /** The team that this is a retry of. */
  id?: string;
  work(crew: Crew): Promise<TeamOutcome>;
}

export interface TeamOptions {
  /** For the whole team. Each member also has its own. */
  budget?: Budget;
  signal?: AbortSignal;
}

/** As a string, it is its `output`. */
export interface TeamResult {
  id: string;
  status: Status;
  output: string;
  /** Every run of the team, in the order in which they were started. */
  members: SubagentResult[];
  /** The member that holds the team's proposal: the last stage, the generator, or the winner. */
  chosen?: SubagentResult;
  usage: Charge;
  toString(): string;
}

interface TeamLaunch {
  id: string;
  /** Never rejects. */
  done: Promise<TeamResult>;
}

/** Runs and records the teams of this window. */
export class Teams {
  readonly #active = new Map<string, { controller: AbortController; done: Promise<TeamResult> }>();

  constructor(
    readonly supervisor: Supervisor,
    private readonly checks: Checks,
  ) {}

  start({ work, id = newId(), ...job }: Job, caller: Caller, options: TeamOptions = {}): TeamLaunch {
    const { ledger, lease } = this.supervisor.parts;
    const budget = options.budget ?? ledger.findTeam(id)?.budget;
    checkRoomFor(caller, job.size);
    ledger.record({
      type: 'team_started',
      id,
      at: Date.now(),
      window: lease.claim(),
      origin: caller.origin,
      budget,
      ...job,
    });
    const controller = wideController();
    const origin = ledger.findTeam(id)?.origin ?? caller.origin;
    const releases = [abortWith(controller, options.signal), abortAfter(controller, budget?.timeoutMs)];
    const done = work(
      new Crew(this.supervisor, id, controller.signal, { caller: { ...caller, origin }, budget, checks: this.checks }),
    )
      .catch((error): TeamOutcome => ({ status: 'failed', output: `${messageOf(error)}\n\n${this.#soFar(id)}` }))
      .then((outcome) => {
        for (const release of releases) release();
        this.#active.delete(id);
        const cut: Ending | undefined = controller.signal.reason;
        return this.#end(id, cut ? { ...outcome, status: cut.status, headline: cut.reason } : outcome);
      });
    this.#active.set(id, { controller, done });
    return { id, done };
  }

  async stop(id: string, ending: Ending = STOPPED): Promise<void> {
    const active = this.#active.get(id);
    if (!active && this.supervisor.parts.ledger.findTeam(id)?.status === 'running') {
      throw new Refusal('That team belongs to another window. Stop it there.');
    }
    active?.controller.abort(ending);
    await active?.done;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#active.keys()].map((id) => this.stop(id, INTERRUPTED)));
  }

  /** Ends the teams of windows that are gone, with what their members had. True while a live window has some. */
  recover(): boolean {
    const { ledger, lease } = this.supervisor.parts;
    for (const { id, window } of ledger.teams().filter(isActive)) {
      if (!lease.isAlive(window))
        this.#end(id, { status: 'cancelled', headline: INTERRUPTED.reason, output: this.#soFar(id) }, true);
    }
    return ledger.teams().some((team) => isActive(team) && team.window !== lease.id);
  }

  #members(id: string): SubagentResult[] {
    return this.supervisor.parts.ledger
      .membersOf(id)
      .filter((run) => !isActive(run))
      .map(resultOf);
  }

  #soFar(id: string): string {
    return sideBySide(this.#members(id));
  }

  #end(id: string, outcome: TeamOutcome, unheard?: boolean): TeamResult {
    const { ledger } = this.supervisor.parts;
    ledger.record({ type: 'team_ended', id, at: Date.now(), outcome, unheard });
    const members = this.#members(id);
    const chosen = members.find((member) => member.id === outcome.chosenId);
    return readsAsOutput({
      id,
      status: outcome.status,
      output: outcome.output,
      members,
      chosen,
      usage: ledger.totalUsage(id),
    });
  }
}
