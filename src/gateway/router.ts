import { messageOf, Refusal } from '../agent/refusal.ts';
import type { ChannelMessage } from '../channels/index.ts';
import { stopWork } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import type { Audience } from '../session/audience.ts';
import { isActive } from '../subagents/run.ts';
import type { Books, Item } from './books.ts';
import { runCommand } from './commands.ts';
import { identityOf } from './identity.ts';
import { BURST, Limits, MAX_TEXT_CHARS, REFILL_MS } from './limits.ts';
import { Pairing } from './pairing.ts';
import { newCode, People } from './people.ts';
import type { BridgePlatform } from './platform.ts';
import { type Progress, Sessions } from './sessions.ts';
import { literal, type Reply } from './wording.ts';

/** A path, such as `/src/a.ts is wrong`, is no command. */
const COMMAND = /^\/([a-z]+)(?:\s+([\s\S]*))?$/i;

export interface RouterParts {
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
    const reply =
      this.turnAway(message) ?? (await this.handle({ id: newCode(), at: this.parts.platform.now(), message }));
    return reply?.text ?? '';
  }

  /** The answer to a message that must go no further. Its text is empty if they have been told already. */
  turnAway(message: ChannelMessage): Reply | undefined {
    const identity = identityOf(message);
    const role = this.people.roleOf(identity);
    if (!role) return { text: this.pairing.knock(message) ?? '' };
    if (message.text.length > MAX_TEXT_CHARS)
      return { text: `That is over the limit of ${MAX_TEXT_CHARS.toLocaleString('en-US')} characters.` };
    if (!message.text.trim()) return { text: '' };
    const pace = role === 'owner' || /^\/stop\s*$/i.test(message.text) ? 'passed' : this.#limits.pace(identity);
    if (pace === 'passed') return undefined;
    const told = `Too fast: that message, and any more just now, will not be read. The limit is ${BURST} at once, then one every ${REFILL_MS / 1000} seconds.`;
    return { text: pace === 'refused' ? told : '' };
  }

  /** Takes its place in the queue at once. It rejects only if the window closes first, and is then to be handled again. */
  async handle({ id, at, message, wake }: Item): Promise<Reply | undefined> {
    const audience = message ? this.people.audienceOf(message) : wake?.audience;
    if (!audience) return undefined;
    const [, name, rest = ''] = COMMAND.exec(message?.text.trim() ?? '') ?? [];
    const inTurn = (work: () => Promise<Reply | undefined>): Promise<Reply | undefined> =>
      this.#inTurn(audience.key, async () => (this.people.isStillAllowed(audience) ? work() : undefined));
    try {
      if (!message) return await inTurn(() => this.sessions.wake(audience, wake?.conversationId ?? ''));
      switch (name?.toLowerCase()) {
        case undefined:
          return await inTurn(() => this.sessions.answer(audience, { id, at, message }));
        case 'reset':
        case 'new':
          return await inTurn(() => this.sessions.reset(audience));
        case 'stop':
          return await this.#stop(audience);
        default: {
          const request = { ...this.parts, people: this.people, audience, words: rest.split(/\s+/).filter(Boolean) };
          return await runCommand(String(name).toLowerCase(), { ...request, isBusy: this.#queues.has(audience.key) });
        }
      }
    } catch (error) {
      if (this.sessions.isClosed) throw error;
      if (!(error instanceof Refusal)) this.parts.host.platform.warn(`A bridge message failed: ${messageOf(error)}`);
      return {
        text:
          error instanceof Refusal
            ? literal(error.message)
            : 'Something went wrong. The owner can see what in the editor.',
      };
    }
  }

  async close(): Promise<void> {
    await this.sessions.close();
    await Promise.all(this.#queues.values());
  }

  async #stop({ key }: Audience): Promise<Reply> {
    const { host } = this.parts;
    const work = host.ledger
      .childrenOf(undefined)
      .filter((entry) => isActive(entry) && entry.origin.audience?.key === key);
    const wasBusy = this.sessions.stop(key);
    await Promise.allSettled(work.map(({ id }) => stopWork(host, id)));
    return { text: wasBusy || work.length > 0 ? 'Stopped.' : 'Nothing is running.' };
  }

  #inTurn<T>(key: string, work: () => Promise<T>): Promise<T> {
    const done = (this.#queues.get(key) ?? Promise.resolve()).then(work);
    const leave = (): void => void (this.#queues.get(key) === queue && this.#queues.delete(key));
    const queue: Promise<void> = done.then(leave, leave);
    this.#queues.set(key, queue);
    return done;
  }
}
