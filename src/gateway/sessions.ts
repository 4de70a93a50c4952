import type { InputEvent } from '../agent/events.ts';
import type { ChannelMessage } from '../channels/index.ts';
import type { Host } from '../host/host.ts';
import type { Guest } from '../host/main-agent.ts';
import { isTeam, newId } from '../runs/ledger.ts';
import { isActive, reviewable } from '../runs/run.ts';
import type { Address, Audience } from '../session/audience.ts';
import { Conversation, type TurnResult } from '../session/conversation.ts';
import { Listeners } from '../session/listeners.ts';
import type { Books, Session } from './books.ts';
import type { Limits } from './limits.ts';
import type { People } from './people.ts';
import type { BridgePlatform } from './platform.ts';
import { followWork } from './progress.ts';
import { resetReason } from './reset.ts';
import { literal, proposalButtons, proposalLine, type Reply, WENT_WRONG } from './wording.ts';

/** With no text, the work has ended. */
export type Progress = (address: Address, text: string | undefined) => void;

interface SessionParts {
  host: Host;
  platform: BridgePlatform;
  books: Books;
  people: People;
  limits: Limits;
  showProgress?: Progress;
}

const MAX_PROPOSALS_OFFERED = 2;
const MAX_QUOTED_CHARS = 1500;

/** The turns and resets of bridge conversations. The router calls it for one message of each at a time. */
export class Sessions {
  /** Told when a conversation begins or ends a turn. */
  readonly listeners = new Listeners();
  isClosed = false;
  /** By key. One is in memory only during a turn, or while it waits for work in the background. */
  readonly #open = new Map<string, { conversation: Conversation; audience: Audience; isBusy: boolean }>();

  /** The proposals that have been put to their conversations. */
  readonly #offered = new WeakSet<object>();

  constructor(private readonly parts: SessionParts) {}

  get openCount(): number {
    return this.#open.size;
  }

  isBusy(key: string): boolean {
    return !!this.#open.get(key)?.isBusy;
  }

  /** `id` makes it safe to call again after a crash: the model is given each message once. */
  async answer(
    audience: Audience,
    { id, at, message }: { id: string; at: number; message: ChannelMessage },
  ): Promise<Reply | undefined> {
    const { host, books, platform } = this.parts;
    const last = books.sessions.get(audience.key);
    const wasBegun = !!last && (await host.transcripts.load(last.conversationId)).delivered.has(id);
    const reason = last && !wasBegun ? resetReason(last, at, platform.settings().reset) : undefined;
    const isNoted = !!last && !!reason && (await this.#handOff(audience, last));
    const session = last && !reason ? last : this.#begin(audience, labelOf(message), at);
    const speaker = audience.via.isGroup
      ? `${(message.userName ?? '').replace(/[\p{C}()]/gu, '')} (${message.userId}): `.trimStart()
      : '';
    const input: InputEvent = { type: 'input', from: 'user', text: speaker + message.text, deliveryId: id };
    const reply = await this.#turn(audience, session.conversationId, (conversation, guest) =>
      wasBegun ? this.#goOn(conversation, guest) : host.mainAgent.serve(conversation, guest, input),
    );
    books.record({ type: 'session', session: { ...session, lastAt: platform.now() } });
    if (!isNoted) return reply;
    return {
      ...reply,
      text: `_${reason}, so this is a new conversation. A note of the last one is in my memory._\n\n${reply?.text ?? ''}`.trim(),
    };
  }

  /** Has a conversation, which may have been reset since, answer the result of its background work. */
  async wake(audience: Audience, conversationId: string): Promise<Reply | undefined> {
    const { host, books, platform } = this.parts;
    const reply = await this.#turn(audience, conversationId, (conversation, guest) =>
      host.mainAgent.wake(conversation, guest),
    );
    const session = books.sessions.get(audience.key);
    if (reply && session?.conversationId === conversationId)
      books.record({ type: 'session', session: { ...session, lastAt: platform.now() } });
    return reply;
  }

  /** A command counts as a message against an idle reset, unless one is due already. */
  keepAlive({ key }: Audience, at: number): void {
    const { books, platform } = this.parts;
    const session = books.sessions.get(key);
    if (session && at > session.lastAt && !resetReason(session, at, platform.settings().reset))
      books.record({ type: 'session', session: { ...session, lastAt: at } });
  }

  async reset(audience: Audience): Promise<Reply> {
    const last = this.parts.books.sessions.get(audience.key);
    const isNoted = !!last && (await this.#handOff(audience, last));
    if (last) this.#begin(audience, last.label, this.parts.platform.now());
    return { text: `This is a new conversation.${isNoted ? ' A note of the last one is in my memory.' : ''}` };
  }

  /** False if none of those that are meant is in a turn. */
  stop(isMeant: (audience: Audience) => boolean): boolean {
    const busy = [...this.#open.values()].filter(({ isBusy, audience }) => isBusy && isMeant(audience));
    for (const { conversation } of busy) conversation.stop();
    return busy.length > 0;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.#open.values()].map(({ conversation }) => conversation.close()));
  }

  /** Takes up a message whose turn a crash or a reload cut short, at any point up to the sending of its reply. */
  async #goOn(conversation: Conversation, guest: Guest): Promise<TurnResult | undefined> {
    const { transcript } = conversation;
    const last = transcript.replay().at(-1);
    const ending = last?.type === 'turn_ended' ? last.ending : undefined;
    const hasSpoken = transcript.history.messages.at(-1)?.role === 'assistant';
    if (ending ? !ending.interrupted : hasSpoken)
      return { ending: ending ?? { status: 'completed' }, reply: transcript.lastWords };
    const again: InputEvent = {
      type: 'input',
      from: 'offshoot',
      text: 'Your reply was cut off, and none of it was sent. Give it again, whole.',
    };
    return this.parts.host.mainAgent.serve(conversation, guest, hasSpoken ? again : undefined);
  }

  #begin({ key }: Audience, label: string, at: number): Session {
    const session = { key, label, conversationId: newId() + newId(), startedAt: at, lastAt: at };
    this.parts.books.record({ type: 'session', session });
    return session;
  }

  /** False if there was nothing to note. If the model cannot write the note, the last exchange stands in for it. */
  async #handOff(audience: Audience, { conversationId, lastAt }: Session): Promise<boolean> {
    const { mainAgent, memories, transcripts } = this.parts.host;
    const transcript = await transcripts.load(conversationId);
    const asked = transcript.replay().findLast((event) => event.type === 'input' && event.from === 'user');
    if (asked?.type !== 'input') return false;
    const exchange = `Last asked: ${asked.text.slice(0, MAX_QUOTED_CHARS)}\n\nLast answered: ${transcript.lastWords.slice(0, MAX_QUOTED_CHARS)}`;
    const result = await this.#with(audience, conversationId, (conversation, guest) =>
      mainAgent.lookBack(conversation, guest),
    );
    const note = (result?.ending.status === 'completed' && result.reply) || exchange.toWellFormed();
    const day = new Date(lastAt).toISOString().slice(0, 10);
    memories.record(
      { privateTo: audience.key },
      `hand-offs/${day}.md`,
      `# Hand-off from the conversation of ${day}\n\n${note}\n\n`,
    );
    return true;
  }

  async #turn(audience: Audience, conversationId: string, work: Work): Promise<Reply | undefined> {
    const { host, people, showProgress } = this.parts;
    const result = await this.#with(audience, conversationId, (conversation, guest) => {
      const following = showProgress && followWork(host, conversation, (text) => showProgress(audience.via, text));
      return work(conversation, guest).finally(() => following?.dispose());
    });
    if (!result) return undefined;
    const { ending, reply } = result;
    const proposals = host.ledger
      .entriesOf(conversationId)
      .flatMap((entry) => (isTeam(entry) ? [] : entry))
      .filter((run) => reviewable(run) && !this.#offered.has(run.proposal ?? run));
    for (const { proposal } of proposals) if (proposal) this.#offered.add(proposal);
    // Why a request failed may name the user's gateway, account or folders.
    const isPrivate = ending.status === 'failed' && audience.role === 'sender' && ending.fix !== 'new-chat';
    if (isPrivate) host.platform.warn(`A turn for ${audience.identity} failed: ${ending.reason}`);
    const why = isPrivate
      ? WENT_WRONG
      : [ending.reason && literal(ending.reason), ending.fix === 'new-chat' && 'Send `/reset` to start afresh.']
          .filter(Boolean)
          .join(' ');
    const canAccept = people.roleOf(audience.identity) === 'owner';
    const text = [reply, why, ...proposals.map((run) => `Proposal ${proposalLine(host, run)}`)];
    const buttons = proposals.slice(-MAX_PROPOSALS_OFFERED).flatMap((run) => proposalButtons(run, canAccept));
    return text.some(Boolean)
      ? { text: text.filter(Boolean).join('\n\n'), ...(buttons.length > 0 && { buttons }) }
      : undefined;
  }

  async #with(audience: Audience, id: string, work: Work): Promise<TurnResult | undefined> {
    const { key, identity } = audience;
    const { host, people, limits } = this.parts;
    if (this.isClosed) throw new Error('The bridge has closed.');
    const kept = this.#open.get(key)?.conversation;
    const open = {
      conversation: kept?.id === id ? kept : new Conversation(id, host.transcripts.get(id), host.lease),
      audience,
      isBusy: true,
    };
    const account = people.roleOf(identity) === 'owner' ? undefined : limits.accountOf(people.personOf(identity));
    this.#open.set(key, open);
    this.listeners.notify();
    try {
      const result = await work(open.conversation, { audience, account });
      if (this.isClosed) throw new Error('The bridge has closed.');
      return result;
    } finally {
      open.isBusy = false;
      // Others too: the result that one waited for gets no turn if its person has since been removed or unlinked.
      for (const [each, { conversation, isBusy }] of this.#open)
        if (!isBusy && !host.ledger.entriesOf(conversation.id).some(isActive)) this.#open.delete(each);
      this.listeners.notify();
    }
  }
}

type Work = (conversation: Conversation, guest: Guest) => Promise<TurnResult | undefined>;

function labelOf({ channel, userId, userName, groupId }: ChannelMessage): string {
  return groupId
    ? `${channel}: group ${groupId}`
    : `${userName ? `${userName.slice(0, 40)}, ` : ''}${channel}:${userId}`;
}
