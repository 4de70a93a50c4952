import { isDeepStrictEqual } from 'node:util';
import { Account } from '../agent/budget.ts';
import type { Ending, InputEvent } from '../agent/events.ts';
import { runAgent } from '../agent/loop.ts';
import { messageOf } from '../agent/refusal.ts';
import type { Tool } from '../agent/tool.ts';
import { titleOf } from '../context-engine/index.ts';
import { LOOK_BACK } from '../context-engine/prompts.ts';
import { briefingFor } from '../recall/briefing.ts';
import { MEMORY_TOOLS } from '../recall/tools.ts';
import type { Audience } from '../session/audience.ts';
import type { Conversation, TurnResult } from '../session/conversation.ts';
import { createStep } from '../session/step.ts';
import { tellOnce } from '../session/transcript.ts';
import { type Caller, rootCaller } from '../subagents/caller.ts';
import type { Chats } from './chats.ts';
import type { Controls } from './control.ts';
import { deskFor, type Seen } from './desk.ts';
import { inputOf, type Letter, mailFor } from './mail.ts';
import type { SharedCopy } from './shared-copy.ts';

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

const MAX_LOOK_BACK_REQUESTS = 4;

/** The agent that people talk to. It runs in the host. */
export class MainAgent {
  readonly #carried = new WeakMap<Conversation, Carried>();

  constructor(
    private readonly controls: Controls,
    private readonly chats: Chats,
    private readonly sharedCopy: SharedCopy,
  ) {}

  /** Runs a turn for the user's message, after any that is running. With no text, it tries the last one again. */
  async ask(conversation: Conversation, text?: string): Promise<TurnResult | undefined> {
    if (text) this.chats.nameOnce(conversation.id, titleOf(text));
    return conversation.enqueue((signal) => {
      this.#renew(conversation);
      const answered = conversation.transcript.history.messages.at(-1)?.role !== 'user';
      const input: InputEvent | undefined =
        text || answered ? { type: 'input', from: 'user', text: text ?? 'Continue.' } : undefined;
      return this.#turn(conversation, { input }, signal);
    });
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
      title: 'Saving what is worth keeping',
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

  async #turn(conversation: Conversation, { input, guest, isLookingBack }: Turn, signal: AbortSignal): Promise<Ending> {
    const { platform, send, memories } = this.controls.supervisor.parts;
    const { id, transcript } = conversation;
    const { spawns, account, ...seen } = this.#carried.get(conversation) ?? this.#renew(conversation, guest);
    const audience = guest?.audience;
    const caller = { spawns, account, origin: { conversationId: id, audience } };
    if (audience?.role === 'sender') await this.sharedCopy.locate();
    const desk = deskFor({ ...this.controls, sharedCopy: this.sharedCopy }, { caller, seen, signal });
    if (!transcript.isOpened) {
      const briefing = await briefingFor(memories, { privateTo: audience?.key });
      transcript.emit({ type: 'opened', ...desk.opening() });
      if (briefing) tellOnce(transcript, briefing);
    }
    const mail = (): Letter[] => (isLookingBack ? [] : this.#mail(conversation, guest));
    const takeMail = (): InputEvent[] => mail().map(inputOf);
    tellOnce(transcript, desk.note);
    for (const event of [...takeMail(), ...(input ? [input] : [])]) transcript.emit(event);

    const { model, maxOutputTokens } = platform.settings();
    const isLent = ({ name }: Tool): boolean => !isLookingBack || MEMORY_TOOLS.some((tool) => tool.name === name);
    return runAgent({
      step: createStep({
        transcript,
        send,
        model,
        maxOutputTokens,
        account: new Account('its', {}, guest?.account),
        maxRequests: isLookingBack ? MAX_LOOK_BACK_REQUESTS : undefined,
        remembers: true,
        takeMail,
        owesAnswer: () => mail().some(({ wakes }) => wakes),
      }),
      tools: (await desk.tools()).filter(isLent),
      approve: desk.guard.approve,
      emit: (event) => transcript.emit(event),
      signal,
    }).finally(desk.guard.dispose);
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
