import { messageOf } from '../agent/refusal.ts';
import { MessageText } from '../context-engine/task.ts';
import type { TurnResult } from '../session/conversation.ts';
import { type Caller, rootCaller } from '../subagents/caller.ts';
import { parseSlash } from '../teams/slash.ts';
import { checked } from '../tools/define.ts';
import type { Host } from './host.ts';

/** For work that the user starts beside the chat: it gets a card there, and the main agent hears of its result. */
export function userCaller({ platform, chats }: Host): Caller {
  return rootCaller(platform.settings(), { conversationId: chats.current.id, mail: 'quiet' });
}

/** A message as typed in the sidebar: a slash command starts a team at once, and anything else waits its turn. */
export async function submit(host: Host, message: string | undefined): Promise<TurnResult | undefined> {
  const text = checked(MessageText.optional(), message, 'message');
  const job = text && parseSlash(text, host.agents);
  if (!job) return host.mainAgent.ask(host.chats.current, text);
  // Its report says how it went, so for the chat the command itself has completed.
  return { ending: { status: 'completed' }, reply: (await host.teams.start(job, userCaller(host)).done).output };
}

/** Below this, a chat is not worth a request of its own to look back on. */
const WORTH_A_LOOK_TOKENS = 20_000;

/** Shows a new chat. The main agent is asked to save what is durable of a long one that it leaves. */
export function startNewChat({ chats, mainAgent, platform }: Host): void {
  const left = chats.current;
  chats.show();
  if (left.transcript.usage.tokens >= WORTH_A_LOOK_TOKENS)
    mainAgent.lookBack(left).catch((error) => platform.warn(messageOf(error)));
}
