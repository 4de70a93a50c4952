import { EventDispatcher, type HttpInstance, WSClient } from '@larksuiteoapi/node-sdk';
import {
  type Adapter,
  type Bot,
  Busy,
  credential,
  type Incoming,
  ignore,
  type Link,
  type ServiceOptions,
  untilEnded,
} from './adapter.ts';
import { botName, CALL_TIMEOUT_MS } from './calls.ts';
import { channelOf } from './channel.ts';
import { CAPACITY, cardOf, type PressEvent, postOf, readMessage, readPress } from './feishu-content.ts';
import { type Channel, PermanentFailure } from './index.ts';

const DOMAINS = { feishu: 'https://open.feishu.cn', lark: 'https://open.larksuite.com' };
const MESSAGES = '/open-apis/im/v1/messages';
const TOKEN_MARGIN_MS = 300_000;
const WATCH_MS = 250;
const CODES = {
  busy: [99991400, 230020, 11232, 11233],
  badCredentials: [514, 10003, 10014],
  staleToken: [99991661, 99991663],
  /** The system is busy, has failed or has too many connections; or the same message is still on its way. */
  passing: [1, 1000040343, 1000040350, 230049],
};

const silent = { error: ignore, warn: ignore, info: ignore, debug: ignore, trace: ignore };

class StaleToken extends Error {}

interface Request {
  method: string;
  body?: unknown;
  token?: string;
  signal: AbortSignal;
}

/** The SDK's REST client takes no signal, hides why a token was refused, and is most of the SDK's weight. */
async function request<T>(url: string, { method, body, token, signal }: Request): Promise<T> {
  const headers = {
    'content-type': 'application/json; charset=utf-8',
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body), signal });
  const answer = await response.json().catch(() => ({}));
  const { code, msg } = answer;
  if (code === 0) return answer;
  if (response.status === 429 || CODES.busy.includes(code)) {
    throw new Busy((Number(response.headers.get('x-ogw-ratelimit-reset')) || 1) * 1000);
  }
  if (code === undefined) throw new Error(`The server answered with status ${response.status}.`);
  if (CODES.badCredentials.includes(code)) throw new PermanentFailure('The App ID or App Secret was refused.');
  const reason = `${msg} (${code})`;
  if (CODES.staleToken.includes(code)) throw new StaleToken(reason);
  throw response.status >= 500 || CODES.passing.includes(code) ? new Error(reason) : new PermanentFailure(reason);
}

async function listen(
  app: { appId: string; appSecret: string; domain: string },
  bot: Bot,
  { signal, deliver, ready }: Link,
): Promise<void> {
  // The SDK acknowledges when a handler resolves, and asks for the event again when it rejects.
  const store = async (message?: Incoming): Promise<void> => message && deliver(message);
  const eventDispatcher = new EventDispatcher({ logger: silent }).register({
    'im.message.receive_v1': (event) => store(readMessage(event, bot)),
    'card.action.trigger': (event: PressEvent) => store(readPress(event)).then(() => ({})),
  });
  let client: WSClient | undefined;
  let watch: NodeJS.Timeout | undefined;
  await untilEnded(signal, (end) => {
    const findEndpoint = ({ url, data }: { url: string; data: unknown }): Promise<unknown> =>
      request(url, { method: 'POST', body: data, signal }).catch(end);
    client = new WSClient({
      ...app,
      logger: silent,
      httpInstance: { request: findEndpoint } as HttpInstance,
      autoReconnect: false,
      handshakeTimeoutMs: CALL_TIMEOUT_MS,
      wsConfig: { pingTimeout: CALL_TIMEOUT_MS / 1000 },
      onError: () => end(new Error('The connection could not be opened.')),
      onReady() {
        ready();
        // Without its own reconnecting, which waits for minutes, the SDK does not announce a lost socket.
        watch = setInterval(() => client?.getConnectionStatus().state === 'connected' || end(), WATCH_MS);
      },
    });
    client.start({ eventDispatcher }).catch(end);
  }).finally(() => {
    clearInterval(watch);
    client?.close({ force: true });
  });
}

function feishu(options: ServiceOptions): Adapter {
  const [appId, appSecret] = [credential(options, 'appId'), credential(options, 'appSecret')];
  const isLark = options.credentials.domain?.trim().toLowerCase() === 'lark';
  const domain = options.apiUrl?.replace(/\/$/, '') ?? (isLark ? DOMAINS.lark : DOMAINS.feishu);
  let access = { token: '', until: 0 };

  async function signIn(signal: AbortSignal): Promise<void> {
    const { tenant_access_token: token, expire } = await request<{ tenant_access_token: string; expire: number }>(
      `${domain}/open-apis/auth/v3/tenant_access_token/internal`,
      { method: 'POST', body: { app_id: appId, app_secret: appSecret }, signal },
    );
    access = { token, until: Date.now() + expire * 1000 - TOKEN_MARGIN_MS };
  }

  async function api<T>(path: string, details: Request): Promise<T> {
    const send = (): Promise<T> => request(domain + path, { ...details, token: access.token });
    if (Date.now() > access.until) await signIn(details.signal);
    return send().catch((error) =>
      error instanceof StaleToken ? signIn(details.signal).then(send) : Promise.reject(error),
    );
  }

  return {
    name: 'feishu',
    label: isLark ? 'Lark' : 'Feishu',
    get secrets() {
      return [appSecret, access.token].filter(Boolean);
    },
    capacity: CAPACITY,
    explain: (error) => error,
    async identify(signal) {
      const { bot } = await api<{ bot: { open_id: string; app_name: string } }>('/open-apis/bot/v3/info', {
        method: 'GET',
        signal,
      });
      return { id: bot.open_id, name: bot.app_name };
    },
    listen: (bot, link) => listen({ appId, appSecret, domain }, bot, link),
    async post({ id, isGroup }, { spans, buttons, nonce, isProgress }, signal) {
      const content =
        isProgress || buttons.length > 0
          ? { msg_type: 'interactive', content: cardOf(spans, buttons, isGroup) }
          : { msg_type: 'post', content: postOf(spans) };
      const path = `${MESSAGES}?receive_id_type=${isGroup ? 'chat_id' : 'open_id'}`;
      const body = { receive_id: id, uuid: nonce, ...content };
      return (await api<{ data: { message_id: string } }>(path, { method: 'POST', body, signal })).data.message_id;
    },
    edit: (_, id, spans, signal) =>
      api(`${MESSAGES}/${id}`, { method: 'PATCH', body: { content: cardOf(spans) }, signal }),
    remove: (_, id, signal) => api(`${MESSAGES}/${id}`, { method: 'DELETE', signal }),
  };
}

export const createChannel = (options: ServiceOptions): Channel => channelOf(feishu(options));
export const testCredentials = async (options: ServiceOptions): Promise<string> => botName(feishu(options));
