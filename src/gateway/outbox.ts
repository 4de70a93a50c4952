import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../agent/refusal.ts';
import { wideController } from '../agent/turns.ts';
import type { Channel, PermanentFailure } from '../channels/index.ts';
import type { Books, Outgoing } from './books.ts';

const FIRST_WAIT_MS = 500;
const MAX_WAIT_MS = 60_000;
const GIVE_UP_MS = 24 * 3600_000;
/** Longer, since the editor may have been closed for days, and its channels take a moment to connect. */
const KEEP_MS = 7 * 24 * 3600_000;
const CLOSE_MS = 2000;

/** Sends what is in the books' outbox: in order for each chat, and chats side by side. */
export class Outbox {
  /** By chat. */
  readonly #lanes = new Map<string, { ids: Set<string>; done: Promise<void> }>();
  readonly #closing = wideController();

  constructor(
    private readonly books: Books,
    /** Nothing while it is not connected. */
    private readonly channelOf: (name: string) => Channel | undefined,
    private readonly warn: (message: string) => void,
  ) {}

  /** For a channel that has just connected. */
  resume(channel: string): void {
    for (const { id, address } of this.books.outbox.values()) if (address.channel === channel) this.send(id);
  }

  send(id: string): void {
    const { address } = this.books.outbox.get(id) ?? {};
    if (!address) return;
    if (!this.channelOf(address.channel)) return void this.#dropStale(address.channel);
    const key = JSON.stringify(address);
    const known = this.#lanes.get(key);
    if (known) return void known.ids.add(id);
    const ids = new Set([id]);
    this.#lanes.set(key, { ids, done: Promise.resolve().then(() => this.#drain(key, ids)) });
  }

  /** Gives sends that are under way a moment to be recorded, so that they are not made again. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.race([
      Promise.all([...this.#lanes.values()].map(({ done }) => done)),
      sleep(CLOSE_MS, undefined, { ref: false }),
    ]);
  }

  /** A channel may never come back, while news for its owners keeps coming. */
  #dropStale(channel: string): void {
    const before = this.books.outbox.size;
    for (const { id, at, address } of this.books.outbox.values()) {
      if (Date.now() - at < KEEP_MS) break;
      if (address.channel === channel) this.books.record({ type: 'sent', id });
    }
    if (this.books.outbox.size < before)
      this.warn(`Replies that waited a week for ${channel} to connect were dropped.`);
  }

  async #drain(key: string, ids: Set<string>): Promise<void> {
    // The loop also meets the ids that are added while it waits.
    for (const id of ids) {
      const outgoing = this.books.outbox.get(id);
      if (outgoing && !(await this.#deliver(outgoing))) break;
      ids.delete(id);
    }
    this.#lanes.delete(key);
  }

  /** False if it has to wait for its channel, and so has all that is behind it. */
  async #deliver(outgoing: Outgoing): Promise<boolean> {
    const { id, address } = outgoing;
    const { signal } = this.#closing;
    for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(2 * waitMs, MAX_WAIT_MS)) {
      const channel = this.channelOf(address.channel);
      if (!channel || signal.aborted) return false;
      try {
        await this.#sendParts(channel, outgoing);
        break;
      } catch (error) {
        if ((error as PermanentFailure | undefined)?.isPermanent || Date.now() - outgoing.at > GIVE_UP_MS) {
          this.warn(`A reply to ${address.channel}:${address.to} could not be sent: ${messageOf(error)}`);
          break;
        }
        await sleep(Math.max(waitMs, (error as { retryAfterMs?: number } | undefined)?.retryAfterMs ?? 0), undefined, {
          signal,
        }).catch(() => {});
      }
    }
    this.books.record({ type: 'sent', id });
    return true;
  }

  async #sendParts(channel: Channel, { id, address, text, buttons, partsSent = 0 }: Outgoing): Promise<void> {
    const parts = channel.split?.(text) ?? [text];
    for (const [at, part] of [...parts.entries()].slice(partsSent)) {
      const isLast = at === parts.length - 1;
      await channel.sendMessage(address.to, part, {
        isGroup: address.isGroup,
        key: `${id}-${at}`,
        ...(isLast && buttons && { buttons }),
      });
      if (!isLast) this.books.record({ type: 'sent', id, parts: at + 1 });
    }
  }
}
