import { SocketModeClient } from '@slack/socket-mode';
import {
  type KnownBlock,
  type Logger,
  LogLevel,
  type RichTextElement,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
  type WebClientOptions,
} from '@slack/web-api';
import {
  type Adapter,
  BARE_MENTION,
  type Bot,
  Busy,
  chatIds,
  credential,
  type Incoming,
  ignore,
  type Link,
  type ServiceOptions,
  untilEnded,
  withoutText,
} from './adapter.ts';
import { botName, call } from './calls.ts';
import { channelOf } from './channel.ts';
import { type Button, type Channel, PermanentFailure } from './index.ts';
import { isBlock, plainText, type Span, sectionsOf } from './markdown.ts';
import { nodeDispatcher } from './slack-dispatcher.ts';
import { shorten } from './split.ts';

const MAX_CHARS = 3000;
/** Slack also limits the size of a message's blocks as JSON. */
const SPAN_COST = 30;
const PREVIEW_CHARS = 150;
const PASSING =
  /^(internal_error|fatal_error|service_unavailable|request_timeout|team_added_to_org|org_login_required)$/;
const BAD_TOKEN = /^(invalid_auth|not_authed|token_revoked|token_expired|account_inactive|not_allowed_token_type)$/;
const SPOKEN = [undefined, 'file_share', 'thread_broadcast', 'me_message'];

const silent: Logger = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  setLevel: ignore,
  setName: ignore,
  getLevel: () => LogLevel.ERROR,
};

interface MessageEvent {
  type: string;
  subtype?: string;
  channel: string;
  ts: string;
  user?: string;
  bot_id?: string;
  text?: string;
  edited?: unknown;
  parent_user_id?: string;
}

interface Payload {
  event?: MessageEvent;
  user?: { id: string; username?: string };
  channel?: { id: string };
  actions?: { value?: string; action_ts: string }[];
}

const place = (channel: string): { groupId?: string } => (channel.startsWith('D') ? {} : { groupId: channel });

const unescaped = (text: string): string =>
  text
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target: string, label?: string) => {
      if (/^[@#!]/.test(target)) return (target[0] === '#' ? '#' : '@') + (label?.replace(/^@/, '') || target.slice(1));
      // Slack makes a link of anything like an address, `main.py` included.
      return !label || target.endsWith(label) ? label || target : `${label} (${target})`;
    })
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&amp;', '&');

function readEvent(event: MessageEvent, bot: Bot): Incoming | undefined {
  const { type, subtype, channel, user, text: written = '' } = event;
  if (!['message', 'app_mention'].includes(type) || !SPOKEN.includes(subtype)) return undefined;
  if (!user || user === bot.id || user === 'USLACKBOT' || event.bot_id || event.edited) return undefined;
  const rest = written.replace(new RegExp(`<@${bot.id}(\\|[^<>]*)?>[,:]? ?`, 'g'), '');
  if (place(channel).groupId && rest === written && event.parent_user_id !== bot.id) return undefined;
  // Slack's own clients keep whatever starts with a slash.
  const text = unescaped(rest)
    .trim()
    .replace(/^!(?=[a-z]+(\s|$))/i, '/');
  return {
    id: `${channel}:${event.ts}`,
    userId: user,
    ...place(channel),
    text: text || (written ? BARE_MENTION : withoutText('file')),
  };
}

function read({ event, user, channel, actions: [action] = [] }: Payload, bot: Bot): Incoming | undefined {
  if (event) return readEvent(event, bot);
  if (!user || !channel || !action?.value) return undefined;
  return {
    id: `press:${user.id}:${action.action_ts}`,
    userId: user.id,
    userName: user.username,
    ...place(channel.id),
    text: action.value,
  };
}

function elementOf({ text, href, bold, italic, strike, code }: Span): RichTextElement {
  const styles = Object.entries({ bold, italic, strike, code }).filter(([, isOn]) => isOn);
  const style = styles.length > 0 ? Object.fromEntries(styles) : undefined;
  return href ? { type: 'link', url: href, text, style } : { type: 'text', text, style };
}

/** Rich text is never parsed, so it needs no escaping and can mention nobody. `text` is only for notifications. */
function render(spans: Span[], buttons: Button[] = []): { text: string; blocks: KnownBlock[]; parse: 'none' } {
  const elements = sectionsOf(spans).map((section) =>
    section.some(isBlock)
      ? {
          type: 'rich_text_preformatted' as const,
          elements: section.map(({ text }) => ({ type: 'text' as const, text })),
        }
      : { type: 'rich_text_section' as const, elements: section.map(elementOf) },
  );
  const blocks: KnownBlock[] = [{ type: 'rich_text', elements }];
  if (buttons.length > 0) {
    blocks.push({
      type: 'actions',
      elements: buttons.map(({ label, command }, at) => ({
        type: 'button',
        action_id: String(at),
        text: { type: 'plain_text', text: label },
        value: command,
      })),
    });
  }
  const preview = shorten(plainText(spans), PREVIEW_CHARS);
  return {
    text: preview.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
    blocks,
    parse: 'none',
  };
}

function explain(error: Error): Error {
  if (error instanceof WebAPIRateLimitedError) return new Busy(error.retryAfter * 1000);
  if (!(error instanceof WebAPIPlatformError)) return error;
  const { error: code, needed } = error.data as { error: string; needed?: string };
  // The library gives a body that is not JSON, such as a captive portal's, as the code.
  if (!/^\w+$/.test(code)) return new Error("The answer was not Slack's.");
  if (/^rate_?limited$/.test(code)) return new Busy(1000);
  if (PASSING.test(code)) return error;
  if (BAD_TOKEN.test(code)) return new PermanentFailure(`A token was refused (${code}).`);
  return new PermanentFailure(needed ? `The app needs the scope ${needed}.` : `The request was refused (${code}).`);
}

async function listen(
  options: { appToken: string; clientOptions: WebClientOptions },
  bot: Bot,
  { signal, deliver, ready }: Link,
): Promise<void> {
  const receive = async ({ body = {}, ack }: { body?: Payload; ack(): Promise<void> }): Promise<void> => {
    const message = read(body, bot);
    if (message) await deliver(message);
    await ack();
  };
  const closed = new AbortController();
  let socket: SocketModeClient | undefined;
  await untilEnded(signal, (end) => {
    const dispatcher = nodeDispatcher(closed.signal, end);
    socket = new SocketModeClient({ ...options, dispatcher, logger: silent, autoReconnectEnabled: false });
    // What is not acknowledged, Slack sends again.
    socket.on('slack_event', (envelope) => receive(envelope).catch(ignore));
    socket.on('disconnected', () => end());
    socket.start().then(ready, end);
  }).finally(async () => {
    await socket?.disconnect();
    closed.abort();
  });
}

function slack(options: ServiceOptions): Adapter & { testAppToken(signal: AbortSignal): Promise<unknown> } {
  const [botToken, appToken] = [credential(options, 'botToken'), credential(options, 'appToken')];
  // A client takes a signal only through its `fetch`.
  const settings = (signal: AbortSignal): WebClientOptions => ({
    slackApiUrl: options.apiUrl,
    logger: silent,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    fetch: (url, init) => fetch(url, { ...init, signal }),
  });
  const web = (signal: AbortSignal, token = botToken): WebClient => new WebClient(token, settings(signal));
  const chatId = chatIds(async (users, signal) =>
    String((await web(signal).conversations.open({ users })).channel?.id),
  );

  return {
    name: 'slack',
    label: 'Slack',
    secrets: [botToken, appToken],
    capacity: { limit: MAX_CHARS, cost: ({ text, href = '' }) => text.length + href.length + SPAN_COST },
    explain,
    testAppToken: (signal) => web(signal, appToken).apps.connections.open(),
    async identify(signal) {
      const { user_id: id, user } = await web(signal).auth.test();
      return { id: String(id), name: `@${user}` };
    },
    listen: (bot, link) => listen({ appToken, clientOptions: settings(link.signal) }, bot, link),
    async post(chat, { spans, buttons }, signal) {
      const channel = await chatId(chat, signal);
      const inert = { mrkdwn: false, unfurl_links: false, unfurl_media: false };
      return String((await web(signal).chat.postMessage({ channel, ...render(spans, buttons), ...inert })).ts);
    },
    edit: async (chat, ts, spans, signal) =>
      web(signal).chat.update({ channel: await chatId(chat, signal), ts, ...render(spans) }),
    remove: async (chat, ts, signal) => web(signal).chat.delete({ channel: await chatId(chat, signal), ts }),
  };
}

export const createChannel = (options: ServiceOptions): Channel => channelOf(slack(options));

export async function testCredentials(options: ServiceOptions): Promise<string> {
  const adapter = slack(options);
  await call({ ...adapter, label: 'Slack (app-level token)' }, adapter.testAppToken);
  return botName({ ...adapter, label: 'Slack (bot token)' });
}
