import { isDeepStrictEqual } from 'node:util';
import { Account } from '../agent/budget.ts';
import type { Ending, InputEvent } from '../agent/events.ts';
import { CONTINUE } from '../agent/history.ts';
import { t } from '../agent/l10n.ts';
import { runAgent } from '../agent/loop.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { Tool } from '../agent/tool.ts';
import { titleOf } from '../context-engine/index.ts';
import { LOOK_BACK } from '../context-engine/prompts.ts';
import { briefingFor } from '../recall/briefing.ts';
import { MEMORY_TOOLS } from '../recall/tools.ts';
import { type Caller, rootCaller } from '../runs/caller.ts';
import { newId } from '../runs/ledger.ts';
import type { Audience } from '../session/audience.ts';
import { compact } from '../session/compaction.ts';
import type { Conversation, TurnResult } from '../session/conversation.ts';
import type { Line } from '../session/request.ts';
import { createStep } from '../session/step.ts';
import { tell } from '../session/transcript.ts';
import type { Chats } from './chats.ts';
import { type Desk, type DeskParts, deskFor, type Seen } from './desk.ts';
import { inputOf, type Letter, mailFor } from './mail.ts';

/** Someone who is not at the editor. */
export interface Guest {
  audience: Audience;
  /** What they may still spend, if that is limited. */
  account?: Account;
}

/** What lasts from one turn of a conversation to the next, but not across a reload. */
interface Carried extends Seen {
  /** Renewed only by a person, so that turns started by background results cannot spawn without end. */
  spawns: Caller['spawns'];
  account: Account;
}

interface Turn {
  input?: InputEvent;
  guest?: Guest;
  /** It may only tend its memory, and takes no mail. */
  isLookingBack?: boolean;
}

interface Delivery {
  steer?: boolean;
  pauses?: boolean;
}

const MAX_LOOK_BACK_REQUESTS = 4;

/** The agent that people talk to. It runs in the host. */
export class MainAgent {
  /** That of the last turn, if it was a `/compact`. */
  readonly #focusOf = new WeakMap<Conversation, string>();
  readonly #carried = new WeakMap<Conversation, Carried>();

  constructor(
    private readonly controls: DeskParts,
    private readonly chats: Chats,
  ) {}

  /** Runs a turn for the user's message. While another is running, it waits for that to end or, to `steer`, for its next step. */
  ask(conversation: Conversation, input: InputEvent, delivery: Delivery = {}): Promise<TurnResult | undefined> {
    conversation.checkFree();
    this.chats.nameOnce(conversation.id, titleOf(input.text) || 'Picture');
    // Stored before anything is awaited, so that no crash loses it.
    const id = newId();
    conversation.transcript.emit({ type: 'queued', id, input });
    return this.send(conversation, id, delivery);
  }

  /** Sees that a waiting message is read. Gives nothing if it is withdrawn first. */
  async send(
    conversation: Conversation,
    id: string,
    { steer, pauses }: Delivery = {},
  ): Promise<TurnResult | undefined> {
    const { waiting, delivered } = conversation.transcript;
    const { halts } = conversation;
    // A skill is loaded at the start of a turn.
    if (steer && !waiting.get(id)?.text.startsWith('/')) conversation.steer(id);
    const work = (signal: AbortSignal): Promise<Ending> => {
      this.#renew(conversation);
      return this.#turn(conversation, { input: waiting.get(id) }, signal);
    };
    const own = await conversation.enqueue(work, () => waiting.has(id) && (!pauses || conversation.halts === halts));
    return own ?? (delivered.has(id) ? conversation.last : undefined);
  }

  /** Tries the last turn again, or has it go on. */
  retry(conversation: Conversation): Promise<TurnResult | undefined> {
    const { transcript } = conversation;
    const [unread] = transcript.waiting.keys();
    const wasBegun = transcript
      .lastTurn()
      .some((event) => event.type === 'reply' || (event.type === 'input' && event.from !== 'offshoot'));
    const focus = this.#focusOf.get(conversation);
    if (focus !== undefined && !wasBegun) return this.compact(conversation, focus);
    if (unread && !wasBegun) return this.send(conversation, unread);
    return conversation.enqueue((signal) => {
      this.#renew(conversation);
      const answered = conversation.transcript.history.messages.at(-1)?.role !== 'user';
      const input: InputEvent | undefined = answered ? { type: 'input', from: 'user', text: CONTINUE } : undefined;
      return this.#turn(conversation, { input }, signal);
    });
  }

  compact(conversation: Conversation, focus = ''): Promise<TurnResult | undefined> {
    return conversation.enqueue(async (signal) => {
      this.#focusOf.set(conversation, focus);
      if (conversation.transcript.history.messages.length === 0)
        throw new Refusal(t('There is nothing to compact yet.'));
      return (await compact(this.#line(conversation), signal, { focus })) ?? { status: 'completed' };
    });
  }

  /** Has it read each file again before it changes one. */
  forgetFiles(conversation: Conversation): void {
    this.#carried.get(conversation)?.files.clear();
  }

  /** Runs a turn for a guest's message. With no input, it goes on with the one that its last turn was for. */
  serve(conversation: Conversation, guest: Guest, input?: InputEvent): Promise<TurnResult | undefined> {
    return conversation.enqueue((signal) => {
      this.#renew(conversation, guest);
      return this.#turn(conversation, { input, guest }, signal);
    });
  }

  /** Runs a turn for the results of a guest's background work, unless an earlier turn has taken them. */
  wake(conversation: Conversation, guest: Guest): Promise<TurnResult | undefined> {
    const work = (signal: AbortSignal): Promise<Ending> => {
      this.#renew(conversation, guest, this.#carried.get(conversation)?.spawns);
      return this.#turn(conversation, { guest }, signal);
    };
    return conversation.enqueue(work, () => this.#mail(conversation, guest).some(({ wakes }) => wakes));
  }

  /** Asks it to save what is durable of a conversation that is being left. Its reply is a hand-off note. */
  lookBack(conversation: Conversation, guest?: Guest): Promise<TurnResult | undefined> {
    const input: InputEvent = {
      type: 'input',
      from: 'offshoot',
      text: LOOK_BACK,
      title: t('Saving what is worth keeping'),
    };
    const { permissionMode } = this.controls.supervisor.parts.platform.settings();
    return conversation.enqueue(
      (signal) => this.#turn(conversation, { input, guest, isLookingBack: true }, signal),
      () => permissionMode !== 'readOnly',
    );
  }

  /** Hands a conversation its mail, as soon as it is not in a turn that would take it anyway. */
  deliver(conversation: Conversation): void {
    const mail = (): Letter[] => this.#mail(conversation);
    const work = async (signal: AbortSignal): Promise<Ending> => {
      if (mail().some(({ wakes }) => wakes)) return this.#turn(conversation, {}, signal);
      for (const input of mail().map(inputOf)) {
        if (input.title) this.chats.nameOnce(conversation.id, input.title);
        conversation.transcript.emit(input);
      }
      return { status: 'completed' };
    };
    conversation
      .enqueue(work, () => !conversation.recover() && mail().some(({ title }) => title))
      .catch((error) => this.controls.supervisor.parts.platform.warn(messageOf(error)));
  }

  async #turn(conversation: Conversation, turn: Turn, signal: AbortSignal): Promise<Ending> {
    const { guest } = turn;
    const { id, transcript } = conversation;
    this.#focusOf.delete(conversation);
    const { spawns, account, ...seen } = this.#carried.get(conversation) ?? this.#renew(conversation, guest);
    const audience = guest?.audience;
    const caller = { spawns, account, origin: { conversationId: id, audience } };
    if (audience?.role === 'sender') await this.controls.sharedCopy.locate();
    const desk = deskFor(this.controls, { transcript, caller, seen, signal });
    return this.#work(conversation, desk, turn, signal).finally(desk.dispose);
  }

  async #work(
    conversation: Conversation,
    desk: Desk,
    { input, guest, isLookingBack }: Turn,
    signal: AbortSignal,
  ): Promise<Ending> {
    const { memories } = this.controls.supervisor.parts;
    const { transcript } = conversation;
    if (!transcript.isOpened) {
      const briefing = await briefingFor(memories, { privateTo: guest?.audience.key });
      transcript.emit({ type: 'opened', ...(await desk.opening()) });
      if (briefing) tell(transcript, 'memory', briefing);
    }
    const mail = (): Letter[] => (isLookingBack ? [] : this.#mail(conversation, guest));
    const steering = (): InputEvent[] => (isLookingBack ? [] : conversation.steering());
    await desk.announce();
    await desk.update();
    const message = input && !guest ? await desk.withSkill(input) : input;
    for (const event of [...mail().map(inputOf), ...(message ? [message] : [])]) transcript.emit(event);

    const isLent = ({ name }: Tool): boolean => !isLookingBack || MEMORY_TOOLS.some((tool) => tool.name === name);
    return runAgent({
      step: createStep({
        ...this.#line(conversation, guest),
        maxRequests: isLookingBack ? MAX_LOOK_BACK_REQUESTS : undefined,
        remembers: true,
        update: desk.update,
        takeMail: () => [...mail().map(inputOf), ...steering()],
        owesAnswer: () => steering().length > 0 || mail().some(({ wakes }) => wakes),
      }),
      tools: (await desk.tools()).filter(isLent),
      approve: desk.approve,
      emit: (event) => transcript.emit(event),
      signal,
    });
  }

  #line({ transcript }: Conversation, guest?: Guest): Line {
    const { platform, send } = this.controls.supervisor.parts;
    const settings = platform.settings();
    const { model, effort } = settings;
    return { transcript, send, model, effort, limits: settings, account: new Account('its', {}, guest?.account) };
  }

  /** A result is answered in the chat that asked for it, even if the conversation goes on in another. */
  #mail(conversation: Conversation, guest?: Guest): Letter[] {
    const isForHere = ({ via }: Letter): boolean => !via || isDeepStrictEqual(via, guest?.audience.via);
    return mailFor(this.controls.supervisor.parts, conversation).filter(isForHere);
  }

  #renew(conversation: Conversation, guest?: Guest, counted?: Caller['spawns']): Carried {
    const { spawns, account } = rootCaller(this.controls.supervisor.parts.platform.settings(), {}, guest?.account);
    const carried = {
      files: new Map(),
      notes: new Map(),
      ...this.#carried.get(conversation),
      spawns: counted ?? spawns,
      account,
    };
    this.#carried.set(conversation, carried);
    return carried;
  }
}
