import {
  API,
  type APIInteraction,
  ButtonStyle,
  ComponentType,
  type CreateMessageOptions,
  GatewayDispatchEvents,
  type GatewayMessageCreateDispatchData,
  InteractionType,
  MessageFlags,
  MessageType,
} from '@discordjs/core';
import { DiscordAPIError, RateLimitError, REST } from '@discordjs/rest';
import {
  type Adapter,
  BARE_MENTION,
  type Bot,
  Busy,
  chatIds,
  credential,
  type Incoming,
  ignore,
  rowsOf,
  type ServiceOptions,
  withoutText,
} from './adapter.ts';
import { botName, CALL_TIMEOUT_MS, inTime } from './calls.ts';
import { channelOf } from './channel.ts';
import { gateway } from './discord-gateway.ts';
import { type Button, type Channel, PermanentFailure } from './index.ts';
import { isBlock, isPlain, type Span } from './markdown.ts';

const MAX_CHARS = 2000;
/** Shows as nothing, and keeps marks from running together. Code has no other escape. */
const GAP = '\u200B';

const escaped = (text: string): string => text.replace(/[\\*_~`|<[\]]/g, '\\$&').replace(/^( *)([#>-])/gm, '$1\\$2');

function markupOf(span: Span): string {
  if (isBlock(span)) return `\n\`\`\`${span.language}\n${span.text.replace(/``(?=`)/g, `\`${GAP}\`${GAP}`)}\n\`\`\`\n`;
  const ticked = span.text.includes('`') ? `\`\` ${span.text.replace(/`(?=`)/g, `\`${GAP}`)} \`\`` : `\`${span.text}\``;
  let text = span.code ? ticked : escaped(span.text);
  if (span.href) text = span.text === span.href ? `<${span.href}>` : `[${text}](<${span.href}>)`;
  if (span.strike) text = `~~${text}~~`;
  const stars = (span.bold ? '**' : '') + (span.italic ? '*' : '');
  return stars + text + stars;
}

function render(spans: Span[]): CreateMessageOptions {
  const isMarked = (span?: Span): boolean => !!span && !isPlain(span) && !isBlock(span);
  const pieces = spans.map((span, at) => (isMarked(span) && isMarked(spans[at - 1]) ? GAP : '') + markupOf(span));
  return { content: pieces.join('').trim(), allowed_mentions: { parse: [] }, flags: MessageFlags.SuppressEmbeds };
}

function componentsOf(buttons: Button[]): CreateMessageOptions['components'] {
  // Two buttons may not share an id.
  const keys = buttons.map(
    ({ label, command }, at) =>
      ({ type: ComponentType.Button, style: ButtonStyle.Secondary, label, custom_id: `${at}:${command}` }) as const,
  );
  return rowsOf(keys, 5).map((components) => ({ type: ComponentType.ActionRow, components }));
}

function readMessage(message: GatewayMessageCreateDispatchData, bot: Bot): Incoming | undefined {
  const { author, content, guild_id: guild } = message;
  if (author.bot || author.system || message.webhook_id) return undefined;
  if (message.type !== MessageType.Default && message.type !== MessageType.Reply) return undefined;
  // A reply counts as a mention unless its sender turned that off, and then Discord withholds the text.
  if (guild && !message.mentions.some(({ id }) => id === bot.id)) return undefined;
  const text = content.replace(new RegExp(`<@!?${bot.id}>[,:]? ?`, 'g'), '').trim();
  const kind = message.attachments.length > 0 ? 'file' : 'sticker, poll or forwarded message';
  return {
    id: message.id,
    userId: author.id,
    userName: author.username,
    ...(guild && { groupId: message.channel_id }),
    text: text || (content ? BARE_MENTION : withoutText(kind)),
  };
}

function readPress(press: APIInteraction): Incoming | undefined {
  const user = press.member?.user ?? press.user;
  if (!user || press.type !== InteractionType.MessageComponent) return undefined;
  const text = press.data.custom_id.replace(/^\d+:/, '');
  return {
    id: press.id,
    userId: user.id,
    userName: user.username,
    ...(press.guild_id && { groupId: press.channel.id }),
    text,
  };
}

function explain(error: Error): Error {
  if (error instanceof RateLimitError) return new Busy(Math.max(error.retryAfter, error.timeToReset));
  if (!(error instanceof DiscordAPIError)) return error;
  // The library gives a body that is not JSON, such as a proxy's page, as bytes.
  if (error.rawError instanceof ArrayBuffer) return new Error(`The answer (${error.status}) was not Discord's.`);
  return new PermanentFailure(error.status === 401 ? 'The bot token was refused.' : error.message);
}

function discord(options: ServiceOptions): Adapter {
  const token = credential(options, 'token');
  const rest = new REST({
    ...(options.apiUrl && { api: options.apiUrl.replace(/\/$/, '') }),
    // The editor's own fetch follows its proxy settings.
    makeRequest: (url, init) => fetch(url, init as RequestInit) as ReturnType<REST['options']['makeRequest']>,
    rejectOnRateLimit: () => true,
    retries: 0,
    // Later than the call's own deadline, which says what happened.
    timeout: 2 * CALL_TIMEOUT_MS,
    hashSweepInterval: 0,
    handlerSweepInterval: 0,
  });
  // The client forgets its token at a 401, and would then fail with another error.
  const api = (): API => new API(rest.setToken(token));
  const chatId = chatIds(async (userId, signal) => (await api().users.createDM(userId, { signal })).id);
  const listen = gateway(token);

  return {
    name: 'discord',
    label: 'Discord',
    secrets: [token],
    capacity: { limit: MAX_CHARS, cost: (span) => markupOf(span).length + (isPlain(span) ? 0 : GAP.length) },
    explain,
    async identify(signal) {
      const { id, username } = await api().users.getCurrent({ signal });
      return { id, name: `@${username}` };
    },
    async listen(bot, link) {
      const info = await inTime((signal) => api().gateway.getBot({ signal }), link.signal);
      await listen(info, link, async ({ t: type, d: data }) => {
        const isPress = type === GatewayDispatchEvents.InteractionCreate;
        const message = isPress
          ? readPress(data)
          : type === GatewayDispatchEvents.MessageCreate && readMessage(data, bot);
        if (!message) return;
        await link.deliver(message);
        // This only stops the button's spinner, and is refused for an old press.
        if (isPress)
          inTime(
            (signal) => api().interactions.deferMessageUpdate(data.id, data.token, undefined, { signal }),
            link.signal,
          ).catch(ignore);
      });
    },
    async post(chat, { spans, buttons, nonce, isProgress }, signal) {
      const flags = MessageFlags.SuppressEmbeds | (isProgress ? MessageFlags.SuppressNotifications : 0);
      const body = { ...render(spans), flags, components: componentsOf(buttons), nonce, enforce_nonce: true };
      return (await api().channels.createMessage(await chatId(chat, signal), body, { signal })).id;
    },
    edit: async (chat, id, spans, signal) =>
      api().channels.editMessage(await chatId(chat, signal), id, render(spans), { signal }),
    remove: async (chat, id, signal) => api().channels.deleteMessage(await chatId(chat, signal), id, { signal }),
  };
}

export const createChannel = (options: ServiceOptions): Channel => channelOf(discord(options));
export const testCredentials = async (options: ServiceOptions): Promise<string> => botName(discord(options));
