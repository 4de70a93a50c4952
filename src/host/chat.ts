import * as z from 'zod';
import { Attachment, type InputEvent } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { Image } from '../agent/messages.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import type { Skill } from '../context-engine/skills/index.ts';
import { MAX_MESSAGE_CHARS } from '../context-engine/task.ts';
import { type Caller, rootCaller } from '../runs/caller.ts';
import type { TurnResult } from '../session/conversation.ts';
import { parseSlash, splitSlash, teamCommands } from '../teams/slash.ts';
import { checked } from '../tools/define.ts';
import type { Host } from './host.ts';
import { attachmentsFor } from './mentions.ts';
import { setPlanning } from './planning.ts';

const MAX_IMAGES = 20;
/** The service's limit, which is on the base64. */
const MAX_IMAGE_CHARS = 5 * 2 ** 20;

const Draft = z.object({
  text: z.string().max(MAX_MESSAGE_CHARS),
  /** Besides those that its mentions stand for. */
  attachments: z.array(Attachment).optional(),
  images: z
    .array(
      Image.extend({
        data: z
          .string()
          .min(1)
          .max(MAX_IMAGE_CHARS, { error: () => t('a picture can be at most 3.75 MB') }),
      }),
    )
    .max(MAX_IMAGES)
    .optional(),
  /** A running turn reads it at its next step. Otherwise it waits for a turn of its own. */
  steer: z.boolean().optional(),
  /** It goes on waiting if the turn before it is stopped or fails. */
  pauses: z.boolean().optional(),
});
export type Draft = z.infer<typeof Draft>;

export interface SlashCommand {
  name: string;
  usage: string;
  summary: string;
}

const ownCommands = (): SlashCommand[] => [
  ...teamCommands(),
  {
    name: 'compact',
    usage: t('/compact [what to keep]'),
    summary: t('Replace the conversation so far with a summary'),
  },
  { name: 'plan', usage: t('/plan [task]'), summary: t('Switch to plan mode, in which nothing is changed') },
  { name: 'new', usage: '/new', summary: t('Start a new chat') },
];

export async function slashCommandsOf(host: Host): Promise<SlashCommand[]> {
  const isTypable = ({ name, hiddenFromUser }: Skill): boolean =>
    !hiddenFromUser && ownCommands().every((own) => own.name !== name.toLowerCase());
  const skills = (await host.guidance.skills()).filter(isTypable).map(({ name, argumentHint = '', description }) => ({
    name,
    usage: `/${name} ${argumentHint}`.trim(),
    summary: titleOf(description),
  }));
  return [...ownCommands(), ...skills];
}

/** For work that the user starts beside the chat: it gets a card there, and the main agent hears of its result. */
export function userCaller({ platform, chats }: Host): Caller {
  return rootCaller(platform.settings(), { conversationId: chats.current.id, mail: 'quiet' });
}

function done(reply = ''): TurnResult {
  return { ending: { status: 'completed' }, reply };
}

/** A message as typed in the sidebar. It rejects only if the message was not taken. */
export async function submit(host: Host, draft: Draft): Promise<TurnResult | undefined> {
  const { text, attachments = [], images = [], steer, pauses } = checked(Draft, draft, 'message');
  if (text.trim() === '' && images.length === 0) throw new Refusal(t('The message must not be blank.'));
  const { mainAgent, chats } = host;
  chats.leaveIfDeleted();
  const conversation = chats.current;
  const { name: command, rest } = splitSlash(text);
  const job = parseSlash(text, host.agents);
  const isBare = !!job || command === 'compact' || (!rest && (command === 'new' || command === 'plan'));
  if (isBare && attachments.length + images.length > 0)
    throw new Refusal(t('/{0} takes only text. Send what is attached in a message of its own.', command));
  if (job && conversation.transcript.isPlanning) throw new Refusal(t('Leave plan mode to start a team.'));
  // Its report says how it went, so for the chat the command itself has completed.
  if (job) return done((await host.teams.start(job, userCaller(host)).done).output);
  if (command === 'compact') return mainAgent.compact(conversation, rest);
  if (command === 'new' && !rest) {
    startNewChat(host);
    return done();
  }
  if (command === 'plan') setPlanning(conversation, true);
  if (command === 'plan' && !rest) return done();

  const said = command === 'plan' ? rest : text;
  const all = [...attachments, ...(await conversation.inOrder(() => attachmentsFor(host, conversation.id, said)))];
  const input: InputEvent = {
    type: 'input',
    from: 'user',
    text: said,
    ...(all.length > 0 && { attachments: all }),
    ...(images.length > 0 && { images }),
  };
  return mainAgent.ask(conversation, input, { steer, pauses });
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
