import { join } from 'node:path';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { queue } from '../agent/turns.ts';
import { type Pending, pendingOf } from '../proposals/proposals.ts';
import { isTeam, newId } from '../runs/ledger.ts';
import { runDirOf } from '../runs/places.ts';
import { type Check, isActive, type Run, reviewable } from '../runs/run.ts';
import { abortWith, STOPPED, untilAborted } from '../session/abort.ts';
import { Listeners } from '../session/listeners.ts';
import { workspaceFolderOf } from '../session/platform.ts';
import type { SupervisorParts } from '../subagents/supervisor.ts';
import { CheckCommands } from './command.ts';
import { Freshness } from './freshness.ts';
import { mergedState } from './merged.ts';
import { Scratch } from './scratch.ts';

export type CheckState = 'running' | 'passed' | 'failed' | 'stale';

interface Job {
  ids: string[];
  log: string;
  controller: AbortController;
  done: Promise<Check>;
}

export interface CheckOptions {
  /** The user asked for this very run, so it needs no approval. */
  asked?: boolean;
  signal?: AbortSignal;
}

/** Runs the project's check command on what accepting would give, one run at a time. */
export class Checks {
  /** Told the id of a run whose state has changed. */
  readonly listeners = new Listeners<string>();
  readonly commands: CheckCommands;
  readonly freshness: Freshness;
  readonly scratch: Scratch;
  readonly #jobs = new Set<Job>();
  /** The last round of each run that has been checked unasked. */
  readonly #offered = new WeakMap<Run, number>();
  readonly #inTurn = queue();
  #closed = false;

  constructor(private readonly parts: SupervisorParts) {
    this.commands = new CheckCommands(parts.platform, parts.choices);
    this.freshness = new Freshness(parts.ledger, parts.rulebook, parts.proposals);
    this.freshness.listeners.add((id) => this.listeners.notify(id));
    this.scratch = new Scratch(parts);
  }

  stateOf(run: Run): CheckState | undefined {
    if (!reviewable(run)) return undefined;
    if (this.#jobOf(run.id)) return 'running';
    if (!run.check) return undefined;
    if (!this.freshness.holds(run.check) || run.check.command !== this.commands.confirmed(run.folder)) return 'stale';
    return run.check.fault ? 'failed' : 'passed';
  }

  /** The log of the check that is running, else of the last one. */
  logOf(run: Run): string | undefined {
    return this.#jobOf(run.id)?.log ?? run.check?.log;
  }

  /** Checks the user's present files with all of these proposals. A conflict is a refusal, not a failure. */
  run(ids: string[], { asked, signal }: CheckOptions = {}): Promise<Check> {
    const [first] = ids;
    if (!first) throw new Refusal('Name at least one run to check.');
    if (this.#closed) throw new Refusal('The window is closing.');
    const runs = [...new Set(ids)].map((id) => pendingOf(this.parts.ledger.get(id)).run);
    for (const run of runs) this.#offered.set(run, run.round);
    for (const job of this.#jobs) if (job.ids.join() === ids.join()) job.controller.abort(STOPPED);
    const controller = new AbortController();
    const release = abortWith(controller, signal);
    const log = join(runDirOf(this.parts.platform, first), `checks-${newId()}.log`);
    const done = this.#check(runs, log, !!asked, controller.signal)
      .catch((error) => Promise.reject(controller.signal.aborted ? new Stopped('The checks were stopped.') : error))
      .finally(() => {
        release();
        this.#jobs.delete(job);
        for (const id of ids) this.listeners.notify(id);
      });
    const job = { ids, log, controller, done };
    this.#jobs.add(job);
    for (const id of ids) this.listeners.notify(id);
    return done;
  }

  /** Follows a change in the ledger: checks a proposal that has become the user's to review, and drops one that has ceased to be. */
  follow(id: string): void {
    const { ledger, lease, platform } = this.parts;
    const entry = ledger.findEntry(id);
    if (entry && !isTeam(entry) && !reviewable(entry)) this.stop(id);
    if (!entry || isActive(entry) || this.#closed) return;
    // A reload may have cut its checks short.
    const wasJustLeft = (run: Run): boolean =>
      !run.check && Date.now() - (run.endedAt ?? 0) < platform.settings().checkTimeoutMs && !lease.isAlive(run.window);
    for (const run of isTeam(entry) ? ledger.membersOf(id) : [entry]) {
      const above = ledger.findEntry(run.origin.parentId ?? '');
      const isFinal = !above || !isActive(above) || (isTeam(above) && above.kind === 'parallel');
      if (!reviewable(run) || !isFinal || this.#offered.get(run) === run.round) continue;
      this.#offered.set(run, run.round);
      if (run.window !== lease.id && !wasJustLeft(run)) continue;
      // A sender's code runs beside the user's unfinished work only when the user says so.
      if (run.origin.audience?.role === 'sender') continue;
      if (run.status !== 'completed' || !this.commands.confirmed(run.folder)) continue;
      // A conflict is on its card already, and the rest of the refusals are the user's own doing.
      this.run([run.id]).catch((error) => error instanceof Refusal || platform.warn(messageOf(error)));
    }
  }

  stop(id: string): void {
    for (const job of this.#jobs) if (job.ids.includes(id)) job.controller.abort(STOPPED);
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const { controller } of this.#jobs) controller.abort(STOPPED);
    await Promise.allSettled([...this.#jobs].map(({ done }) => done));
    await this.#inTurn(() => this.scratch.remove());
  }

  #jobOf(id: string): Job | undefined {
    return [...this.#jobs].findLast(({ ids }) => ids.includes(id));
  }

  async #check(runs: Run[], log: string, asked: boolean, signal: AbortSignal): Promise<Check> {
    const { proposals, ledger, rulebook, platform } = this.parts;
    const [first] = runs as [Run];
    const { run, placement } = pendingOf(first);
    const placeOf = ({ folder, placement }: Run): string =>
      `${workspaceFolderOf(platform, folder)} ${placement?.repository.root}`;
    const other = runs.find((each) => placeOf(each) !== placeOf(run));
    if (other)
      throw new Refusal(`"${other.title}" and "${run.title}" are in different folders, each with its own checks.`);
    const command = this.commands.confirmed(run.folder);
    if (!command) throw new Refusal('There is no check command yet. Run "Offshoot: Set Check Command".');

    const turn = this.#inTurn(async (): Promise<Check> => {
      signal.throwIfAborted();
      const chosen: Pending[] = [];
      for (const { id } of runs) chosen.push(pendingOf(await proposals.refreshed(id)));
      const snapshot = await rulebook.snapshotOf(placement.repository);
      const { commit, tree } = await mergedState(snapshot.commit, chosen);
      const fault = await this.scratch.run({
        run,
        repository: placement.repository,
        commit,
        command,
        log,
        asked,
        signal,
      });
      signal.throwIfAborted();
      const check = { runs: runs.map(({ id }) => id), tree, command, fault, log };
      for (const { id } of runs) ledger.record({ type: 'checked', id, check });
      await this.freshness.look({ only: check });
      return check;
    });
    return untilAborted(turn, signal);
  }
}

/** The checks did not finish because someone, or something that they did, ended them. It needs no telling. */
export class Stopped extends Refusal {}
