import type { Ending, InputEvent } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { queue, wideController } from '../agent/turns.ts';
import { INTERRUPTED, STOPPED } from './abort.ts';
import type { Transcript } from './transcript.ts';
import type { WindowLease } from './window.ts';

export interface TurnResult {
  ending: Ending;
  reply: string;
}

/** The turns of one chat: their order, their record and their cancellation. */
export class Conversation {
  last: TurnResult | undefined;
  /** How many turns have been stopped or have failed here. */
  halts = 0;
  /** Runs work between turns. */
  readonly hold = queue();
  /** Prepares messages one at a time, so that a slow one is not overtaken. */
  readonly inOrder = queue();
  #turn: AbortController | undefined;
  #closed = false;
  /** The waiting messages that are not to wait for the turn's end. */
  readonly #steering = new Set<string>();

  constructor(
    readonly id: string,
    readonly transcript: Transcript,
    private readonly lease: WindowLease,
  ) {}

  /** Runs `work` as a turn once those before it have ended, unless `wanted` then says that it has no point. */
  enqueue(
    work: (signal: AbortSignal) => Promise<Ending>,
    wanted: () => boolean = () => true,
  ): Promise<TurnResult | undefined> {
    return this.hold(async () => (this.#closed || !wanted() ? undefined : this.#run(work)));
  }

  get isBusy(): boolean {
    return !!this.#turn;
  }

  /** Has a waiting message read at the running turn's next step. */
  steer(id: string): void {
    this.#steering.add(id);
  }

  steering(): InputEvent[] {
    for (const id of this.#steering) if (!this.transcript.waiting.has(id)) this.#steering.delete(id);
    return [...this.#steering].flatMap((id) => this.transcript.waiting.get(id) ?? []);
  }

  stop(): void {
    this.#turn?.abort();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#turn?.abort(INTERRUPTED);
    await this.hold(async () => {});
  }

  /** Ends a turn whose window is gone. True while another window is still running one. */
  recover(): boolean {
    this.transcript.catchUp();
    const { runningIn } = this.transcript;
    if (!runningIn || runningIn === this.lease.id) return false;
    if (this.lease.isAlive(runningIn)) return true;
    this.transcript.emit({ type: 'turn_ended', ending: INTERRUPTED });
    return false;
  }

  checkFree(): void {
    if (this.recover()) throw new Refusal(t('Another window is running this chat. Wait for it, or start a new chat.'));
  }

  async #run(work: (signal: AbortSignal) => Promise<Ending>): Promise<TurnResult> {
    this.checkFree();
    const { transcript } = this;
    this.#turn = wideController();
    const { signal } = this.#turn;
    transcript.emit({ type: 'turn_started', window: this.lease.claim() });
    let ending = await work(signal).catch(
      (error): Ending => (signal.aborted ? STOPPED : { status: 'failed', reason: messageOf(error) }),
    );
    if (this.#closed && ending.status === 'cancelled') ending = INTERRUPTED;
    this.#turn = undefined;
    if (ending.status !== 'completed') {
      this.halts++;
      this.#steering.clear();
    }
    transcript.emit({ type: 'turn_ended', ending });
    this.last = { ending, reply: transcript.lastWords };
    return this.last;
  }
}
