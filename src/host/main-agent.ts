import { Account } from '../agent/budget.ts';
import type { Ending, InputEvent } from '../agent/events.ts';
import { runAgent } from '../agent/loop.ts';
import { messageOf } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import { environmentNote, mainPrompt } from '../context-engine/prompts.ts';
import { guardFor } from '../guard/index.ts';
import type { Conversation, TurnResult } from '../session/conversation.ts';
import { createStep } from '../session/step.ts';
import { tellOnce } from '../session/transcript.ts';
import { agentTool, type Delegation } from '../subagents/agent-tool.ts';
import { type Caller, rootCaller } from '../subagents/caller.ts';
import { placeInCheckout, postInCheckout } from '../subagents/places.ts';
import type { ToolDefinition } from '../tools/define.ts';
import { MAIN_TOOLS } from '../tools/index.ts';
import type { Place } from '../tools/place.ts';
import type { Chats } from './chats.ts';
import type { Controls } from './control.ts';
import { inputOf, type Letter, mailFor } from './mail.ts';
import { findAgentsTool, runsTool, sendMessageTool } from './runs-tool.ts';
import { teamTool } from './team-tool.ts';

const DELEGATING_TOOLS: ToolDefinition<Delegation & Controls>[] = [
  agentTool,
  teamTool,
  sendMessageTool,
  runsTool,
  findAgentsTool,
];

/** What lasts from one turn of a conversation to the next, but not across a reload. */
interface Memory {
  seen: Place['seen'];
  /** Renewed only by the user, so that turns started by background results cannot spawn without end. */
  caller: Caller;
}

/** The agent that the user talks to. It runs in the host, on the user's own files. */
export class MainAgent {
  readonly #memories = new WeakMap<Conversation, Memory>();

  constructor(
    private readonly controls: Controls,
    private readonly chats: Chats,
  ) {}

  /** Runs a turn for the user's message, after any that is running. With no text, it tries the last one again. */
  async ask(conversation: Conversation, text?: string): Promise<TurnResult | undefined> {
    if (text) this.chats.nameOnce(conversation.id, titleOf(text));
    return conversation.enqueue((signal) => {
      this.#memoryOf(conversation).caller = this.#newCaller(conversation);
      const answered = conversation.transcript.history.messages.at(-1)?.role !== 'user';
      const input: InputEvent | undefined =
        text || answered ? { type: 'input', from: 'user', text: text ?? 'Continue.' } : undefined;
      return this.#turn(conversation, input, signal);
    });
  }

  /** Hands a conversation its mail, as soon as it is not in a turn that would take it anyway. */
  deliver(conversation: Conversation): void {
    const mail = (): Letter[] => this.#mail(conversation);
    const work = async (signal: AbortSignal): Promise<Ending> => {
      if (mail().some(({ wakes }) => wakes)) return this.#turn(conversation, undefined, signal);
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

  async #turn(conversation: Conversation, input: InputEvent | undefined, signal: AbortSignal): Promise<Ending> {
    const { parts } = this.controls.supervisor;
    const { platform, agents, send } = parts;
    const { transcript } = conversation;
    const { seen, caller } = this.#memoryOf(conversation);
    if (!transcript.isOpened) {
      const tools = [...MAIN_TOOLS, ...DELEGATING_TOOLS].map((tool) => tool.spec());
      transcript.emit({ type: 'opened', system: mainPrompt(agents.listing()), tools });
    }
    const takeMail = (): InputEvent[] => this.#mail(conversation).map(inputOf);
    tellOnce(transcript, environmentNote(platform.folders()));
    for (const event of [...takeMail(), ...(input ? [input] : [])]) transcript.emit(event);

    const guard = guardFor(parts, postInCheckout(platform, conversation.id, platform.folders(), signal));
    const place = await placeInCheckout(platform, guard.post.site, guard, seen);
    const { model, maxOutputTokens } = platform.settings();
    const owesAnswer = (): boolean => this.#mail(conversation).some(({ wakes }) => wakes);
    return runAgent({
      step: createStep({
        transcript,
        send,
        model,
        maxOutputTokens,
        account: new Account('its', {}),
        takeMail,
        owesAnswer,
      }),
      tools: [
        ...MAIN_TOOLS.map((tool) => tool.bind(place)),
        ...DELEGATING_TOOLS.map((tool) => tool.bind({ ...this.controls, caller })),
      ],
      approve: guard.approve,
      emit: (event) => transcript.emit(event),
      signal,
    }).finally(guard.dispose);
  }

  #mail(conversation: Conversation): Letter[] {
    return mailFor(this.controls.supervisor.parts, conversation);
  }

  #newCaller({ id }: Conversation): Caller {
    return rootCaller(this.controls.supervisor.parts.platform.settings(), { conversationId: id });
  }

  #memoryOf(conversation: Conversation): Memory {
    const memory = this.#memories.get(conversation) ?? { seen: new Map(), caller: this.#newCaller(conversation) };
    this.#memories.set(conversation, memory);
    return memory;
  }
}
