import { join } from 'node:path';
import type { ChannelMessage } from '../channels/index.ts';
import type { Host } from '../host/host.ts';
import type { Address } from '../session/audience.ts';
import { checked } from '../tools/define.ts';
import { Books, type Item, Message, type Outgoing } from './books.ts';
import { Connection, type Source } from './connection.ts';
import { addressOf } from './identity.ts';
import { spreadNews } from './news.ts';
import { Outbox } from './outbox.ts';
import { digestOf, newCode } from './people.ts';
import type { BridgePlatform } from './platform.ts';
import { SessionRouter } from './router.ts';
import type { Reply } from './wording.ts';

export { own } from './ownership.ts';

/** The bridge at work, in the one window that owns it: it stores a message, acknowledges it, works, and replies. */
export class Gateway {
  readonly books: Books;
  readonly router: SessionRouter;
  readonly connections = new Map<string, Connection>();
  readonly #outbox: Outbox;
  readonly #news: { dispose(): void };
  readonly #working = new Map<string, Promise<void>>();

  constructor(
    host: Host,
    private readonly platform: BridgePlatform,
    private readonly onChange: () => void,
  ) {
    const { storageDir, warn } = host.platform;
    const books = new Books(join(storageDir, 'bridge.jsonl'), warn);
    this.books = books;
    this.#outbox = new Outbox(books, (name) => this.connections.get(name)?.channel, warn);
    this.router = new SessionRouter({
      host,
      platform,
      books,
      showProgress: ({ channel, to, isGroup }, text) =>
        this.connections.get(channel)?.channel?.showProgress?.(to, text, { isGroup }),
    });
    this.router.sessions.listeners.add(onChange);
    this.router.pairing.listeners.add(onChange);
    for (const item of [...books.inbox.values()]) this.#work(item);
    const receive = (item: Item): void => {
      if (books.hasSeen(item.id)) return;
      books.record({ type: 'received', item });
      this.#work(item);
    };
    this.#news = spreadNews({
      host,
      platform,
      books,
      people: this.router.people,
      receive,
      tell: (address, reply) => this.tell(address, reply),
    });
  }

  /** Connects exactly these channels, leaving alone those that have not changed. */
  async use(sources: Source[]): Promise<void> {
    this.router.enforceSettings();
    for (const [name, connection] of [...this.connections]) {
      if (sources.some((source) => source.name === name && source.version === connection.source.version)) continue;
      this.connections.delete(name);
      await connection.close();
    }
    for (const source of sources.filter(({ name }) => !this.connections.has(name))) {
      const changed = (): void => {
        this.#outbox.resume(source.name);
        this.onChange();
      };
      this.connections.set(
        source.name,
        new Connection(source, async (message) => this.#receive(source.name, message), changed),
      );
    }
    this.onChange();
  }

  tell(address: Address, reply: Reply): void {
    const outgoing = outgoingOf(address, reply);
    this.books.record({ type: 'sending', outgoing });
    this.#outbox.send(outgoing.id);
  }

  /** What is unanswered or unsent stays in the books, for whichever window is next. */
  async close(): Promise<void> {
    this.#news.dispose();
    await Promise.all([this.router.close(), this.#outbox.close()]);
    await this.use([]);
    await Promise.all(this.#working.values());
  }

  #receive(channel: string, given: ChannelMessage): void {
    // A channel speaks only for its own senders.
    const message = checked(Message, { ...given, channel }, 'message');
    const id =
      message.id === undefined
        ? digestOf(newCode(), newCode())
        : digestOf(channel, message.groupId, message.userId, message.id);
    const refusal = this.books.hasSeen(id) ? undefined : this.router.turnAway(message);
    if (refusal?.text) this.tell(addressOf(message), refusal);
    const audience = this.router.people.audienceOf(message);
    if (refusal || !audience) return;
    try {
      this.books.receive({ id, at: this.platform.now(), audience, message });
    } finally {
      // It is in memory even if the disk is full, and a redelivery will then be dropped.
      const item = this.books.inbox.get(id);
      if (item && !this.#working.has(id)) this.#work(item);
    }
  }

  #work(item: Item): void {
    const { id, audience } = item;
    const finish = (reply: Reply | undefined): void => {
      const outgoing = reply?.text ? outgoingOf(audience.via, reply) : undefined;
      this.books.record({ type: 'handled', id, reply: outgoing });
      if (outgoing) this.#outbox.send(outgoing.id);
    };
    this.#working.set(
      id,
      this.router
        .handle(item)
        .then(finish, () => {})
        .finally(() => this.#working.delete(id)),
    );
  }
}

function outgoingOf(address: Address, { text, buttons }: Reply): Outgoing {
  return { id: newCode() + newCode(), at: Date.now(), address, text, ...(buttons?.length && { buttons }) };
}
