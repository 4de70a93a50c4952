import { setTimeout as sleep } from 'node:timers/promises';
import type { MessageEntity, Update } from 'grammy/types';
// The default entry brings a fetch of its own, which fails once minified.
import { Api, GrammyError, HttpError } from 'grammy/web';
import {
  type Adapter,
  BARE_MENTION,
  type Bot,
  Busy,
  credential,
  type Incoming,
  ignore,
  type Link,
  rowsOf,
  type ServiceOptions,
  withoutText,
} from './adapter.ts';
import { botName, CALL_TIMEOUT_MS, inTime } from './calls.ts';
import { channelOf } from './channel.ts';
import { type Channel, PermanentFailure } from './index.ts';
import { isBlock, type Span } from './markdown.ts';

const POLL_SECONDS = 30;
/** For a server that answers an empty poll at once. */
const MIN_POLL_MS = 200;
const MAX_CHARS = 4096;
/** Telegram ignores all but the first hundred entities, so each costs a hundredth of a message. */
const ENTITY_COST = Math.ceil(MAX_CHARS / 100);
const MEDIA = [
  'photo',
  'voice',
  'video',
  'video_note',
  'audio',
  'animation',
  'sticker',
  'document',
  'location',
  'contact',
  'poll',
  'dice',
  'story',
];

/** grammY's types name the AbortSignal of a polyfill. */
type Signal = Parameters<Api['getMe']>[0];

/** Telegram finds `@name` in any text but code and links. */
const withoutMentions = (span: Span): Span[] =>
  span.code || span.href || isBlock(span)
    ? [span]
    : span.text.split(/((?<!\w)@\w*)/).map((text, at) => ({ ...span, text, code: at % 2 === 1 }));

function entitiesOf(span: Span, offset: number): MessageEntity[] {
  const range = { offset, length: span.text.length };
  if (!span.text) return [];
  if (isBlock(span)) return [{ type: 'pre', language: span.language || undefined, ...range }];
  if (span.code && !span.href) return [{ type: 'code', ...range }];
  const styles = [span.bold && 'bold', span.italic && 'italic', span.strike && 'strikethrough'] as const;
  const entities = styles.flatMap((type): MessageEntity[] => (type ? [{ type, ...range }] : []));
  return span.href ? [...entities, { type: 'text_link', url: span.href, ...range }] : entities;
}

/** Styles go beside the text, so there is no markup for Telegram to refuse. */
function render(spans: Span[]): { text: string; entities: MessageEntity[] } {
  const entities: MessageEntity[] = [];
  let text = '';
  for (const [at, span] of spans.entries()) {
    const before = spans[at - 1];
    if (before && (isBlock(before) || isBlock(span))) text += '\n';
    for (const piece of withoutMentions(span)) {
      entities.push(...entitiesOf(piece, text.length));
      text += piece.text;
    }
  }
  return { text, entities };
}

const cost = (span: Span): number =>
  span.text.length + (isBlock(span) ? 2 : 0) + render([span]).entities.length * ENTITY_COST;

function read({ message, callback_query: press }: Update, bot: Bot): Incoming | undefined {
  const from = (press ?? message)?.from;
  const chat = (press?.message ?? message)?.chat;
  // With `sender_chat`, a channel or an anonymous admin wrote, and `from` is shared by them all.
  if (!from || !chat || from.is_bot || message?.sender_chat) return undefined;
  const isGroup = chat.type !== 'private';
  const sender = { userId: String(from.id), userName: from.first_name, ...(isGroup && { groupId: String(chat.id) }) };
  if (!message) return press?.data ? { ...sender, id: `press:${press.id}`, text: press.data } : undefined;

  const written = message.text ?? message.caption;
  const media = MEDIA.find((kind) => kind in message);
  if (written === undefined && !media) return undefined;
  const text = (written ?? '')
    .replace(new RegExp(`^(/\\w+)${bot.name}\\b`, 'i'), '$1')
    .replace(new RegExp(`(?<![\\w/])${bot.name}\\b[,:]? ?`, 'gi'), '');
  const isMentioned = text !== (written ?? '');
  if (isGroup && !isMentioned && String(message.reply_to_message?.from?.id) !== bot.id) return undefined;
  if (isGroup && /^\/\w+@\w/.test(text)) return undefined;
  const id = `${bot.id}:${chat.id}:${message.message_id}`;
  return { ...sender, id, text: text.trim() || (media ? withoutText(media.replace('_', ' ')) : BARE_MENTION) };
}

function explain(error: Error): Error {
  if (error instanceof HttpError && error.error instanceof Error) return error.error;
  if (!(error instanceof GrammyError)) return error;
  const { error_code: code, description, parameters } = error;
  if (code === 429) return new Busy((parameters.retry_after ?? 1) * 1000);
  if (code === 401 || code === 404) return new PermanentFailure('The bot token was refused.');
  if (code !== 409) return code < 500 ? new PermanentFailure(description) : new Error(description);
  return new Error(
    /webhook/i.test(description)
      ? 'This bot has a webhook, so another program gets its messages. Delete the webhook, or use another bot.'
      : 'Another program is polling with this bot token.',
  );
}

function telegram(options: ServiceOptions): Adapter {
  const token = credential(options, 'token');
  const api = new Api(token, {
    apiRoot: options.apiUrl?.replace(/\/$/, ''),
    timeoutSeconds: POLL_SECONDS + CALL_TIMEOUT_MS / 1000,
  });
  const noPreview = { link_preview_options: { is_disabled: true } };
  /** Acknowledges all before it. It is sent once, as ids start again from anywhere after a quiet week. */
  let offset: number | undefined;

  async function poll(bot: Bot, { signal, deliver, ready }: Link, timeout: number): Promise<void> {
    const startedAt = Date.now();
    const updates = await api.getUpdates(
      { offset, timeout, allowed_updates: ['message', 'callback_query'] },
      signal as Signal,
    );
    offset = undefined;
    if (timeout === 0) ready();
    for (const update of updates) {
      const message = read(update, bot);
      if (message) await deliver(message);
      offset = update.update_id + 1;
      const press = update.callback_query;
      // This only stops the button's spinner, and is refused for an old press.
      if (press) inTime((inner) => api.answerCallbackQuery(press.id, {}, inner as Signal), signal).catch(ignore);
    }
    const isEarly = timeout > 0 && updates.length === 0 && Date.now() - startedAt < MIN_POLL_MS;
    if (isEarly) await sleep(MIN_POLL_MS, undefined, { signal });
  }

  return {
    name: 'telegram',
    label: 'Telegram',
    secrets: [token],
    capacity: { limit: MAX_CHARS, cost },
    explain,
    async identify(signal) {
      const { id, username } = await api.getMe(signal as Signal);
      return { id: String(id), name: `@${username}` };
    },
    async listen(bot, link) {
      await poll(bot, link, 0);
      while (!link.signal.aborted) await poll(bot, link, POLL_SECONDS);
    },
    async post(chat, { spans, buttons, isProgress }, signal) {
      const { text, entities } = render(spans);
      const keys = buttons.map(({ label, command }) => ({ text: label, callback_data: command }));
      const markup = keys.length > 0 ? { inline_keyboard: rowsOf(keys, 3) } : undefined;
      const more = { entities, reply_markup: markup, disable_notification: isProgress, ...noPreview };
      return String((await api.sendMessage(chat.id, text, more, signal as Signal)).message_id);
    },
    edit(chat, id, spans, signal) {
      const { text, entities } = render(spans);
      return api.editMessageText(chat.id, Number(id), text, { entities, ...noPreview }, signal as Signal);
    },
    remove: (chat, id, signal) => api.deleteMessage(chat.id, Number(id), signal as Signal),
  };
}

export const createChannel = (options: ServiceOptions): Channel => channelOf(telegram(options));
export const testCredentials = async (options: ServiceOptions): Promise<string> => botName(telegram(options));
