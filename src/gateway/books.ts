import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { statIfPresent } from '../files/store.ts';
import { Address, Audience } from '../session/audience.ts';
import { Journal } from '../session/journal.ts';

export const Message = z.object({
  channel: z.string().min(1),
  userId: z.string().min(1),
  text: z.string(),
  id: z.string().optional(),
  groupId: z.string().min(1).optional(),
  userName: z.string().optional(),
});

/** A message, or a background result that a conversation has to hear of. */
const Item = z.object({
  id: z.string(),
  at: z.number(),
  /** As it was on arrival, so that a change of links or scope cannot move it to another conversation. */
  audience: Audience,
  message: Message.optional(),
  /** The conversation that is owed the result. */
  wake: z.string().optional(),
});
export type Item = z.infer<typeof Item>;

const Outgoing = z.object({
  id: z.string(),
  at: z.number(),
  address: Address,
  text: z.string(),
  buttons: z.array(z.object({ label: z.string(), command: z.string() })).optional(),
  partsSent: z.number().optional(),
});
export type Outgoing = z.infer<typeof Outgoing>;

const Session = z.object({
  key: z.string(),
  label: z.string(),
  conversationId: z.string(),
  startedAt: z.number(),
  lastAt: z.number(),
});
export type Session = z.infer<typeof Session>;

const event = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), ...shape });

const BookEvent = z.discriminatedUnion('type', [
  event('received', { item: Item }),
  /** One line, so that a crash cannot part an item from its reply. */
  event('handled', { id: z.string(), reply: Outgoing.optional() }),
  event('sending', { outgoing: Outgoing }),
  event('sent', { id: z.string(), parts: z.number().optional() }),
  event('seen', { ids: z.array(z.string()) }),
  event('session', { session: Session }),
  event('linked', { identity: z.string(), to: z.string().optional() }),
  event('spent', { person: z.string(), day: z.number(), usd: z.number() }),
  event('watching', { identity: z.string(), on: z.boolean() }),
]);
type BookEvent = z.infer<typeof BookEvent>;

/** Services deliver again within hours, and only what they hold unacknowledged. */
const MAX_SEEN = 20_000;
/** The journal is written afresh once it has grown by half and by this much, so it is always quick to open. */
const SPARE_BYTES = 512 * 1024;

/** All that the bridge must not forget. Only the window that owns the bridge opens it. */
export class Books {
  /** These two are in order of arrival. */
  readonly inbox = new Map<string, Item>();
  readonly outbox = new Map<string, Outgoing>();
  readonly sessions = new Map<string, Session>();
  /** From an identity to the one whose conversation it shares. */
  readonly links = new Map<string, string>();
  readonly spent = new Map<string, { day: number; usd: number }>();
  /** The owners who want to hear of work in the editor. */
  readonly watchers = new Set<string>();
  readonly #seen = new Set<string>();
  readonly #journal: Journal<BookEvent>;
  #compactAtBytes = SPARE_BYTES;

  constructor(
    private readonly file: string,
    warn: (message: string) => void,
  ) {
    this.#journal = new Journal({ file, kind: 'bridge', schema: BookEvent, apply: (each) => this.#apply(each), warn });
    this.#journal.catchUp();
  }

  /** Passes over a redelivery. It throws if the item is not on disk, so that it is not acknowledged. */
  receive(item: Item): void {
    if (!this.#seen.has(item.id)) this.record({ type: 'received', item });
    if (!this.#journal.save()) throw new Refusal('The message could not be stored.');
  }

  hasSeen(id: string): boolean {
    return this.#seen.has(id);
  }

  record(each: BookEvent): void {
    this.#journal.append(each);
    if (this.#bytes() > this.#compactAtBytes) this.#compact();
  }

  #bytes(): number {
    return statIfPresent(this.file)?.size ?? 0;
  }

  #compact(): void {
    const events: BookEvent[] = [
      { type: 'seen', ids: [...this.#seen] },
      ...[...this.inbox.values()].map((item) => ({ type: 'received', item }) as const),
      ...[...this.outbox.values()].map((outgoing) => ({ type: 'sending', outgoing }) as const),
      ...[...this.sessions.values()].map((session) => ({ type: 'session', session }) as const),
      ...[...this.links].map(([identity, to]) => ({ type: 'linked', identity, to }) as const),
      ...[...this.spent].map(([person, spent]) => ({ type: 'spent', person, ...spent }) as const),
      ...[...this.watchers].map((identity) => ({ type: 'watching', identity, on: true }) as const),
    ];
    this.#journal.replaceWith(events);
    this.#compactAtBytes = 1.5 * this.#bytes() + SPARE_BYTES;
  }

  #apply(each: BookEvent): void {
    switch (each.type) {
      case 'received':
        this.inbox.set(each.item.id, each.item);
        this.#see([each.item.id]);
        break;
      case 'handled':
        this.inbox.delete(each.id);
        if (each.reply) this.outbox.set(each.reply.id, each.reply);
        break;
      case 'sending':
        this.outbox.set(each.outgoing.id, each.outgoing);
        break;
      case 'sent':
        if (each.parts === undefined) this.outbox.delete(each.id);
        else Object.assign(this.outbox.get(each.id) ?? {}, { partsSent: each.parts });
        break;
      case 'seen':
        this.#see(each.ids);
        break;
      case 'session':
        this.sessions.set(each.session.key, each.session);
        break;
      case 'linked':
        if (each.to) this.links.set(each.identity, each.to);
        else this.links.delete(each.identity);
        break;
      case 'spent':
        this.spent.set(each.person, { day: each.day, usd: each.usd });
        break;
      case 'watching':
        this.watchers[each.on ? 'add' : 'delete'](each.identity);
    }
  }

  #see(ids: string[]): void {
    for (const id of ids) this.#seen.add(id);
    if (this.#seen.size < 1.5 * MAX_SEEN) return;
    for (const id of [...this.#seen].slice(0, -MAX_SEEN)) this.#seen.delete(id);
  }
}
