import { join } from 'node:path';
import * as z from 'zod';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import { newId } from '../runs/ledger.ts';
import { Conversation } from '../session/conversation.ts';
import { Journal } from '../session/journal.ts';
import { Listeners } from '../session/listeners.ts';
import { WeakCache } from '../session/weak-cache.ts';
import type { SupervisorParts } from '../subagents/supervisor.ts';

const Shown = z.object({
  id: z.string().regex(/^\w+$/),
  at: z.number(),
  title: z.string().optional(),
  /** Without one, the conversation was shown. */
  change: z.enum(['renamed', 'deleted']).optional(),
});
export type ChatEntry = z.infer<typeof Shown>;

/** Fixed, so that a workspace's first chat is found again before anything has been stored for it. */
const FIRST_ID = 'first';

/** The workspace's conversations, and which one the sidebar shows. */
export class Chats {
  /** Told when `current` becomes another conversation. */
  readonly listeners = new Listeners();
  /** In the order in which they were last shown. */
  readonly #entries = new Map<string, ChatEntry>();
  readonly #deleted = new Set<string>();
  readonly #open = new WeakCache((id) => new Conversation(id, this.parts.transcripts.get(id), this.parts.lease));
  /** Those used since the user last changed chats. Any other stays in memory only while it is at work. */
  readonly #held = new Set<Conversation>();
  readonly #journal: Journal<ChatEntry>;
  #currentId: string | undefined;

  constructor(private readonly parts: Pick<SupervisorParts, 'platform' | 'transcripts' | 'lease'>) {
    const { storageDir, warn } = parts.platform;
    const apply = (entry: ChatEntry): void => {
      const { id, at, change } = entry;
      const before = this.#entries.get(id);
      const title = entry.title ?? before?.title;
      if (change !== 'renamed') this.#entries.delete(id);
      if (change === 'deleted') this.#deleted.add(id);
      else this.#entries.set(id, { id, title, at: change && before ? before.at : at });
    };
    this.#journal = new Journal({ file: join(storageDir, 'chats.jsonl'), kind: 'chats', schema: Shown, apply, warn });
  }

  get current(): Conversation {
    return this.get(this.#shownId());
  }

  /** Reads one in without blocking the host: by default, the one that is shown. */
  async load(id: string = this.#shownId()): Promise<void> {
    await this.parts.transcripts.load(id);
    this.get(id);
  }

  #shownId(): string {
    if (!this.#currentId) this.#journal.catchUp();
    this.#currentId ??= [...this.#entries.keys()].at(-1) ?? FIRST_ID;
    return this.#currentId;
  }

  get(id: string): Conversation {
    const conversation = this.#open.get(id);
    this.#held.add(conversation);
    return conversation;
  }

  /** Those that have something in them, the latest first. */
  list(): ChatEntry[] {
    this.#journal.catchUp();
    return [...this.#entries.values()].filter(({ title }) => title).reverse();
  }

  /** Shows an earlier conversation, or a new one. A turn that is running in the last one goes on. */
  show(id: string = newId()): void {
    this.#held.clear();
    this.get(id).recover();
    this.#currentId = id;
    this.#journal.append({ id, at: Date.now() });
    this.listeners.notify();
  }

  /** A conversation is named by the first thing in it. */
  nameOnce(id: string, title: string): void {
    if (!this.#entries.get(id)?.title) this.#journal.append({ id, at: Date.now(), title });
  }

  rename(id: string, title: string): void {
    if (!title.trim()) throw new Refusal(t('A chat needs a name.'));
    this.#journal.append({ id, at: Date.now(), title: titleOf(title), change: 'renamed' });
  }

  /** Takes it off the list and ends its turn. Its files are the caller's to delete. */
  async remove(id: string): Promise<void> {
    const conversation = this.get(id);
    conversation.checkFree();
    if (id === this.current.id) this.show();
    this.#journal.append({ id, at: Date.now(), change: 'deleted' });
    await conversation.close();
    await this.#journal.erase((entry) => entry.id === id && entry.title !== undefined);
  }

  /** Another window may have deleted the one that is shown. */
  leaveIfDeleted(): void {
    this.#journal.catchUp();
    if (this.isDeleted(this.#shownId())) this.show();
  }

  isDeleted(id: string): boolean {
    return this.#deleted.has(id);
  }

  async close(): Promise<void> {
    await Promise.all(this.#open.values().map((conversation) => conversation.close()));
  }
}
