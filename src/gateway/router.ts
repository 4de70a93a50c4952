import { isDeepStrictEqual } from 'node:util';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { ChannelMessage } from '../channels/index.ts';
import { stopWork } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import { isActive } from '../runs/run.ts';
import type { Audience } from '../session/audience.ts';
import type { Books, Item } from './books.ts';
import { runCommand } from './commands.ts';
import { BURST, Limits, MAX_TEXT_CHARS, REFILL_MS } from './limits.ts';
import { Pairing } from './pairing.ts';
import { newCode, People } from './people.ts';
import type { BridgePlatform } from './platform.ts';
import { type Progress, Sessions } from './sessions.ts';
import { literal, type Reply, WENT_WRONG } from './wording.ts';

/** A path, such as `/src/a.ts is wrong`, is no command. */
const COMMAND = /^\/([a-z]+)(?:\s+([\s\S]*))?$/i;

interface RouterParts {
  host: Host;
  platform: BridgePlatform;
  books: Books;
  showProgress?: Progress;
}

/** Takes each message to its conversation. Those of one conversation keep their order, and others go on beside them. */
export class SessionRouter {
  readonly people: People;
  readonly pairing: Pairing;
  readonly sessions: Sessions;
  readonly #limits: Limits;
  /** The end of each busy conversation's queue. */
  readonly #queues = new Map<string, Promise<unknown>>();

  constructor(private readonly parts: RouterParts) {
    const { platform, books } = parts;
    this.people = new People(platform, books);
    this.pairing = new Pairing(platform.now);
    this.#limits = new Limits(platform, books);
    this.sessions = new Sessions({ ...parts, people: this.people, limits: this.#limits });
  }

  /** Resolves to the reply, which is empty if none is due. */
  async route(message: ChannelMessage): Promise<string> {
    const refusal = this.turnAway(message);
    const audience = this.people.audienceOf(message);
    if (refusal || !audience) return refusal?.text ?? '';
    return (await this.handle({ id: newCode(), at: this.parts.platform.now(), audience, message }))?.text ?? '';
  }

  /** The answer to a message that must go no further. Its text is empty if they have been told already. */
  turnAway(message: ChannelMessage): Reply | undefined {
    const audience = this.people.audienceOf(message);
    if (!audience) return { text: this.pairing.knock(message) ?? '' };
    const { identity, key } = audience;
    const isFree =
      this.people.roleOf(identity) === 'owner' || (/^\/stop\s*$/i.test(message.text) && this.sessions.isBusy(key));
    const pace = isFree ? 'passed' : this.#limits.pace(identity);
    if (pace === 'refused')
      return {
        text: `Too fast: that message, and any more just now, will not be read. The limit is ${BURST} at once, then one every ${REFILL_MS / 1000} seconds.`,
      };
    if (pace === 'ignored' || !message.text.trim()) return { text: '' };
    if (message.text.length <= MAX_TEXT_CHARS) return undefined;
    return { text: `That is over the limit of ${MAX_TEXT_CHARS.toLocaleString('en-US')} characters.` };
  }

  /** Takes its place in the queue at once. It rejects only if the window closes first, and is then to be handled again. */
  async handle(item: Item): Promise<Reply | undefined> {
    try {
      const reply = await this.#dispatch(item);
      return this.people.isStillAllowed(item.audience) ? reply : undefined;
    } catch (error) {
      if (this.sessions.isClosed) throw error;
      if (error instanceof Refusal) return { text: literal(error.message) };
      this.parts.host.platform.warn(`A bridge message failed: ${messageOf(error)}`);
      return { text: WENT_WRONG };
    }
  }

  /** Ends the work of those who have lost the right to it. */
  enforceSettings(): void {
    this.#limits.renewAll();
    void this.#stop((audience) => !this.people.isStillAllowed(audience));
  }

  async close(): Promise<void> {
    await this.sessions.close();
    await Promise.all(this.#queues.values());
  }

  async #dispatch({ id, at, audience, message, wake = '' }: Item): Promise<Reply | undefined> {
    const { people, sessions } = this;
    // The conversation may have gone on since, for an account that this one is no longer linked with.
    if (!message)
      return this.#inTurn(audience, async () =>
        people.keyOf(audience) === audience.key ? sessions.wake(audience, wake) : undefined,
      );
    const [, name, rest = ''] = COMMAND.exec(message.text.trim()) ?? [];
    const command = name?.toLowerCase();
    if (!command) return this.#inTurn(audience, () => sessions.answer(audience, { id, at, message }));
    if (command === 'reset' || command === 'new') return this.#inTurn(audience, () => sessions.reset(audience));
    if (!people.isStillAllowed(audience)) return undefined;
    sessions.keepAlive(audience, at);
    if (command !== 'stop') {
      const words = rest.split(/\s+/).filter(Boolean);
      return runCommand(command, { ...this.parts, people, audience, words, isBusy: this.#queues.has(audience.key) });
    }
    const wasRunning = await this.#stop(
      (other) => other.key === audience.key || isDeepStrictEqual(other.via, audience.via),
    );
    return { text: wasRunning ? 'Stopped.' : 'Nothing is running.' };
  }

  /** False if there was nothing to stop. */
  async #stop(isMeant: (audience: Audience) => boolean): Promise<boolean> {
    const { host } = this.parts;
    const work = host.ledger
      .childrenOf(undefined)
      .filter(({ origin: { audience }, status }) => isActive({ status }) && audience && isMeant(audience));
    const wasBusy = this.sessions.stop(isMeant);
    await Promise.allSettled(work.map(({ id }) => stopWork(host, id)));
    return wasBusy || work.length > 0;
  }

  /** It waits for its conversation, and for its chat, whose conversation may have changed. */
  #inTurn(audience: Audience, work: () => Promise<Reply | undefined>): Promise<Reply | undefined> {
    const lanes = [audience.key, JSON.stringify(audience.via)];
    const done = Promise.all(lanes.map((lane) => this.#queues.get(lane))).then(() =>
      this.people.isStillAllowed(audience) ? work() : undefined,
    );
    const leave = (): void => {
      for (const lane of lanes) if (this.#queues.get(lane) === queue) this.#queues.delete(lane);
    };
    const queue: Promise<void> = done.then(leave, leave);
    for (const lane of lanes) this.#queues.set(lane, queue);
    return done;
  }
}
