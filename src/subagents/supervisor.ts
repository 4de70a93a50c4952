import { join } from 'node:path';
import { Account, type Budget, withDefaults } from '../agent/budget.ts';
import type { Ending, InputEvent } from '../agent/events.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { wideController } from '../agent/turns.ts';
import type { Agents } from '../context-engine/agents.ts';
import { type ContextEngine, titleOf } from '../context-engine/index.ts';
import { type SubagentResult, SubagentTask } from '../context-engine/task.ts';
import type { Accepts } from '../proposals/accepts.ts';
import type { Proposals } from '../proposals/proposals.ts';
import { type Caller, checkRoomFor } from '../runs/caller.ts';
import { type Ledger, newId } from '../runs/ledger.ts';
import { refusedResult, resultOf } from '../runs/result.ts';
import { isActive, type Run } from '../runs/run.ts';
import { abortAfter, abortWith, INTERRUPTED, STOPPED } from '../session/abort.ts';
import type { Choices } from '../session/choices.ts';
import type { Transcripts } from '../session/transcript.ts';
import { WindowLease } from '../session/window.ts';
import { checked } from '../tools/define.ts';
import { nestedAgentTool } from './agent-tool.ts';
import { type Round, type Stores, specsFor } from './equip.ts';
import { finishRound } from './finish.ts';
import type { Furnisher } from './furnisher.ts';
import { followProgress } from './progress.ts';
import type { Report } from './report.ts';
import { resumptionOf } from './resumption.ts';
import { playRound } from './round.ts';
import { Seat, Slots } from './slots.ts';
import { folderFor, pinned, StartingPoints } from './starting-point.ts';
import type { Workers } from './workers.ts';

export interface SupervisorParts extends Stores {
  agents: Agents;
  engine: ContextEngine;
  ledger: Ledger;
  proposals: Proposals;
  accepts: Accepts;
  transcripts: Transcripts;
  choices: Choices;
  furnisher: Furnisher;
  workers: Workers;
  lease: WindowLease;
}

/** What Offshoot's own features can add to a task. */
export interface Extras {
  report?: Report;
  scratch?: boolean;
  inPlace?: boolean;
}

export interface Launch {
  id: string;
  /** Never rejects. */
  done: Promise<SubagentResult>;
}

interface RoundOptions {
  caller: Caller;
  inputs: InputEvent[];
  budget: Budget;
  signal?: AbortSignal;
  report?: Report;
  from?: string;
}

/** Starts, steers and stops the subagents of this window. */
export class Supervisor {
  readonly #active = new Map<string, { round: Round; done: Promise<SubagentResult> }>();
  readonly #slots: Slots;
  readonly #points: StartingPoints;
  /** Claimed while ending abandoned runs, so that two windows do not both do it. */
  readonly #recovery: WindowLease;
  #closed = false;

  constructor(readonly parts: SupervisorParts) {
    this.#slots = new Slots(() => parts.platform.settings().maxConcurrent);
    this.#points = new StartingPoints(parts.platform, parts.ledger, parts.proposals, parts.rulebook);
    this.#recovery = new WindowLease(join(parts.platform.storageDir, 'recovery'));
  }

  /** Like `start`, but a refusal is a failed result too. */
  async spawn(task: SubagentTask, caller: Caller, extras?: Extras): Promise<SubagentResult> {
    try {
      return this.start(task, caller, extras).done;
    } catch (error) {
      return refusedResult(titleOf(String(task?.title ?? task?.task ?? '')), messageOf(error));
    }
  }

  start(unchecked: SubagentTask, caller: Caller, extras: Extras = {}): Launch {
    const { engine, ledger, platform, transcripts } = this.parts;
    const task = checked(SubagentTask, unchecked, 'task');
    const { systemPrompt, firstMessage, ...config } = engine.prepareSubagentSpawn(task, caller.rights);
    const earlier = task.from ? ledger.get(task.from) : undefined;
    if (earlier && isActive(earlier))
      throw new Refusal(`"${earlier.title}" is still running, so its files cannot be started from yet.`);
    const inherited = earlier?.folder ?? caller.parent?.folder;
    const folder = inherited && !task.workingDirectory ? inherited : folderFor(platform, task.workingDirectory);
    if (earlier?.proposal && folder !== earlier.folder) {
      throw new Refusal(
        `"${earlier.title}" changed files in ${earlier.folder}, so a run in ${folder} cannot start from it.`,
      );
    }
    this.#countSpawn(caller);

    const id = newId();
    const tools = [...specsFor(this.parts, config.rights), ...(extras.report ? [extras.report.spec] : [])];
    const transcript = transcripts.get(id);
    transcript.emit({ type: 'opened', system: systemPrompt, tools });
    // With no file tools there is nothing to copy files for, unless it has to carry an earlier run's along.
    const inPlace = extras.inPlace || (config.rights.tools.every((tool) => tool === 'WebFetch') && !earlier);
    const inputs: InputEvent[] = [{ type: 'input', from: 'user', text: firstMessage, topic: 'task' }];
    this.#brief(id, inputs);
    ledger.record({ type: 'created', id, createdAt: Date.now(), folder, scratch: extras.scratch, inPlace, ...config });
    return this.#launch(ledger.get(id), {
      caller,
      inputs,
      budget: config.budget,
      signal: task.signal,
      report: extras.report,
      from: task.from,
    });
  }

  /** Gives a message to a run that is working here. False if it would not be read. */
  steer(id: string, text: string): boolean {
    return !!this.#active.get(id)?.round.mailbox?.push({ type: 'input', from: 'user', text });
  }

  /** Lets an ended run go on, with its context and its pending changes, under a new budget. */
  async resume(
    id: string,
    options: Omit<RoundOptions, 'inputs' | 'budget' | 'from'> & { text?: string; budget?: Budget },
  ): Promise<Launch> {
    const ending = this.#active.get(id);
    if (ending && !ending.round.mailbox) await ending.done;
    return this.parts.proposals.withRun(id, async (run) => {
      this.#countSpawn(options.caller);
      const inputs = resumptionOf(run, options.text);
      this.#brief(id, inputs);
      return this.#launch(run, { ...options, inputs, budget: withDefaults(options.budget, run.budget) });
    });
  }

  /** Resolves once the run has ended and its changes are safe. */
  async stop(id: string, ending: Ending = STOPPED): Promise<void> {
    const active = this.#active.get(id);
    if (!active && isActive(this.parts.ledger.get(id)))
      throw new Refusal('That run belongs to another window. Stop it there.');
    active?.round.controller.abort(ending);
    await active?.done;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#active.keys()].map((id) => this.stop(id, INTERRUPTED)));
  }

  /** Ends the runs of windows that are gone, keeping their work. True while a live window still has some. */
  async recover(): Promise<boolean> {
    const { ledger, lease } = this.parts;
    const abandoned = (): Run[] => {
      ledger.catchUp();
      return ledger.open().filter((run) => isActive(run) && !lease.isAlive(run.window));
    };
    if (abandoned().length > 0) {
      this.#recovery.claim();
      try {
        if (this.#recovery.others().length === 0) for (const run of abandoned()) await this.#endAbandoned(run);
      } finally {
        this.#recovery.release();
      }
    }
    return ledger.open().some((run) => isActive(run) && run.window !== lease.id);
  }

  async #endAbandoned(run: Run): Promise<void> {
    const { ledger, proposals, transcripts, engine } = this.parts;
    const transcript = transcripts.get(run.id);
    for (const input of transcript.unread()) transcript.emit(input);
    await finishRound(ledger, proposals, { run, transcript, ending: INTERRUPTED });
    engine.onSubagentEnded(resultOf(run));
  }

  #countSpawn(caller: Caller): void {
    if (this.#closed) throw new Refusal('The window is closing.');
    checkRoomFor(caller, 1);
    caller.spawns.used++;
  }

  /** Before the ledger hears of the round, so that no crash leaves one that does not know its task. */
  #brief(id: string, brief: InputEvent[]): void {
    const { transcripts, lease } = this.parts;
    transcripts.get(id).emit({ type: 'turn_started', window: lease.claim(), brief });
  }

  #launch(run: Run, options: RoundOptions): Launch {
    const { ledger, lease, transcripts } = this.parts;
    const { caller, budget } = options;
    const window = lease.claim();
    const round: Round = {
      run,
      transcript: transcripts.get(run.id),
      account: new Account("the subagent's", budget, caller.account),
      seat: new Seat(this.#slots),
      controller: wideController(),
      mailbox: [...options.inputs],
      hostTools: options.report ? [options.report.tool] : [],
      report: options.report,
      notices: [],
    };
    if (run.rights.tools.includes('Agent')) {
      const origin = {
        conversationId: caller.origin.conversationId,
        audience: run.origin.audience ?? caller.origin.audience,
        parentId: run.id,
      };
      const below: Caller = { account: round.account, spawns: caller.spawns, origin, rights: run.rights, parent: run };
      round.hostTools.push(nestedAgentTool.bind({ supervisor: this, caller: below, seat: round.seat }));
    }
    ledger.record({ type: 'queued', id: run.id, window, origin: caller.origin, budget });
    const done = this.#see(round, options);
    this.#active.set(run.id, { round, done });
    return { id: run.id, done };
  }

  /** Sees a round through, from the queue to its record. */
  async #see(round: Round, options: RoundOptions): Promise<SubagentResult> {
    const { ledger, proposals, engine } = this.parts;
    const { run, transcript, controller } = round;
    const progress = followProgress(ledger, run.id, transcript);
    const releases = [abortWith(controller, options.signal)];
    let ending: Ending;
    let placed: Promise<void> | undefined;
    try {
      ({ placed } = await this.#points.place(run, options.caller.parent, options.from, controller.signal));
      if (placed && this.#slots.isFull) placed = pinned(run, placed);
      await round.seat.sit(controller.signal);
      ledger.record({ type: 'started', id: run.id, at: Date.now() });
      releases.push(abortAfter(controller, options.budget.timeoutMs));
      ending = await playRound(round, { ...this.parts, placed, onForked: (pid) => ledger.show(run.id, { pid }) });
    } catch (error) {
      ending =
        error === controller.signal.reason ? controller.signal.reason : { status: 'failed', reason: messageOf(error) };
    }
    for (const release of releases) release();
    await placed?.catch(() => {});
    // What it never read is kept, for the user to see and for a later round.
    for (const input of round.mailbox ?? []) transcript.emit(input);
    round.mailbox = undefined;
    progress.dispose();
    await finishRound(ledger, proposals, { run, transcript, ending, progress, notices: round.notices });
    round.seat.rise();
    this.#active.delete(run.id);
    const result = resultOf(run);
    engine.onSubagentEnded(result);
    return result;
  }
}
