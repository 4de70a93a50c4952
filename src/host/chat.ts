import * as z from 'zod';
import { Attachment, type InputEvent } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { Image } from '../agent/messages.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import { findSkill, type Skill } from '../context-engine/skills/index.ts';
import { MAX_MESSAGE_CHARS } from '../context-engine/task.ts';
import type { Conversation, TurnResult } from '../session/conversation.ts';
import { type Caller, rootCaller } from '../subagents/caller.ts';
import { placeInCheckout, postInCheckout } from '../subagents/places.ts';
import { quoted } from '../teams/crew.ts';
import { parseSlash, teamCommands } from '../teams/slash.ts';
import { checked } from '../tools/define.ts';
import type { Host } from './host.ts';
import { attachmentsFor } from './mentions.ts';
import { mainGuard, setPlanning } from './planning.ts';
import { promptOf } from './skills.ts';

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

async function typableSkills({ guidance }: Host): Promise<Skill[]> {
  const isFree = (name: string): boolean => ownCommands().every((own) => own.name !== name.toLowerCase());
  return (await guidance.skills()).filter(({ name, hiddenFromUser }) => !hiddenFromUser && isFree(name));
}

export async function slashCommandsOf(host: Host): Promise<SlashCommand[]> {
  const skills = (await typableSkills(host)).map(({ name, argumentHint = '', description }) => ({
    name,
    usage: `/${name} ${argumentHint}`.trim(),
    summary: titleOf(description),
  }));
  return [...ownCommands(), ...skills];
}

/** The prompt of the skill that a message starts with, if it does. */
async function typedSkill(
  host: Host,
  conversation: Conversation,
  name: string,
  args: string,
): Promise<(Skill & { prompt: string }) | undefined> {
  const { platform, guidance } = host;
  const skill = name ? findSkill(await typableSkills(host), name) : undefined;
  if (!skill) return undefined;
  const { signal } = new AbortController();
  const post = postInCheckout(platform, conversation.id, platform.folders(), signal);
  const guard = mainGuard(host, post, conversation.transcript.isPlanning);
  const place = await placeInCheckout(platform, post.site, guard);
  return { ...skill, prompt: await promptOf(guidance, place, skill, args, signal).finally(guard.dispose) };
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
  const { text, attachments = [], images = [], steer } = checked(Draft, draft, 'message');
  if (text.trim() === '' && images.length === 0) throw new Refusal(t('The message must not be blank.'));
  const { mainAgent, chats } = host;
  const conversation = chats.current;
  const [, command = '', rest = ''] = /^\s*\/(\S+)\s*(.*)$/s.exec(text) ?? [];
  const job = parseSlash(text, host.agents);
  if (job && attachments.length + images.length > 0)
    throw new Refusal(t('/{0} takes only text. Name the files in it, or ask for the team without the slash.', command));
  // Its report says how it went, so for the chat the command itself has completed.
  if (job) return done((await host.teams.start(job, userCaller(host)).done).output);
  if (command === 'compact') return mainAgent.compact(conversation, rest);
  if (command === 'new' && !rest) {
    startNewChat(host);
    return done();
  }
  if (command === 'plan') setPlanning(conversation, true);
  if (command === 'plan' && !rest && images.length === 0) return done();

  const said = command === 'plan' ? rest : text;
  const [skill, mentioned] = await conversation.inOrder(() =>
    Promise.all([typedSkill(host, conversation, command, rest), attachmentsFor(host, conversation.id, said)]),
  );
  if (skill?.fork) {
    const task = [
      skill.prompt,
      ...[...attachments, ...mentioned].map((each) => quoted('attached', each.text, each.label)),
    ].join('\n\n');
    return done(
      (await host.supervisor.start({ task, title: text, agent: skill.fork.agent }, userCaller(host)).done).output,
    );
  }
  const invoked = skill
    ? [{ label: `/${skill.name}`, text: `The user has loaded this skill. Follow it.\n\n${skill.prompt}` }]
    : [];
  const all = [...invoked, ...attachments, ...mentioned];
  const input: InputEvent = {
    type: 'input',
    from: 'user',
    text: said,
    ...(all.length > 0 && { attachments: all }),
    ...(images.length > 0 && { images }),
  };
  return mainAgent.ask(conversation, input, { steer });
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
