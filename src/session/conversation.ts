import type { Ending } from '../agent/events.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { INTERRUPTED, wideController } from './abort.ts';
import type { Transcript } from './transcript.ts';
import type { WindowLease } from './window.ts';

export interface TurnResult {
  ending: Ending;
  reply: string;
}

/** The turns of one chat: their order, their record and their cancellation. */
export class Conversation {
  #queue: Promise<unknown> = Promise.resolve();
  #turn: AbortController | undefined;
  #closed = false;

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
    const done = this.#queue.then(() => (this.#closed || !wanted() ? undefined : this.#run(work)));
    this.#queue = done.catch(() => {});
    return done;
  }

  stop(): void {
    this.#turn?.abort();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#turn?.abort(INTERRUPTED);
    await this.#queue;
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

  async #run(work: (signal: AbortSignal) => Promise<Ending>): Promise<TurnResult> {
    if (this.recover()) throw new Refusal('Another window is running this chat. Wait for it, or start a new chat.');
    const { transcript } = this;
    this.#turn = wideController();
    transcript.emit({ type: 'turn_started', window: this.lease.claim() });
    let ending = await work(this.#turn.signal).catch(
      (error): Ending => ({ status: 'failed', reason: messageOf(error) }),
    );
    if (this.#closed && ending.status === 'cancelled') ending = INTERRUPTED;
    this.#turn = undefined;
    transcript.emit({ type: 'turn_ended', ending });
    return { ending, reply: transcript.lastWords };
  }
}
