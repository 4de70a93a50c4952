import { acknowledged, check, Refusal, startService } from './chat-service.js';
import { readFrame, writeFrame } from './feishu-frames.js';

const CREDENTIALS = { appId: 'cli_0123456789abcdef', appSecret: 'standInFeishuSecret0123456789abc' };
const BOT = { open_id: 'ou_bot', app_name: 'Offshoot' };
const CONFIG = { PingInterval: 120, ReconnectCount: -1, ReconnectInterval: 120, ReconnectNonce: 30 };
const [CONTROL, DATA] = [0, 1];
const ERRORS = {
  invalid: [400, 230001],
  unauthorized: [200, 10014],
  stale: [400, 99991663],
  blocked: [400, 230013],
  busy: [429, 99991400],
};

function shown(text) {
  check(!/<at\b/i.test(text), 'an <at> tag would ping');
  return text.replaceAll('\u2060', '');
}

function readPost({ zh_cn: { content: lines } }) {
  const elements = lines.flat();
  for (const { tag, text, href } of elements) {
    check(['text', 'a', 'code_block'].includes(tag) && text, `an empty or unsafe ${tag} element`);
    check(tag !== 'a' || /^https?:\/\/[^/]+\.[a-z]+/.test(href), 'invalid href');
  }
  const isBlock = ({ tag }) => tag === 'code_block';
  check(
    lines.every((line) => line.length === 1 || !line.some(isBlock)),
    'a code block must be alone on its line',
  );
  const textOf = (line) => (line.some(isBlock) ? line[0].text : shown(line.map(({ text }) => text).join('')));
  return {
    text: lines.map(textOf).join('\n'),
    code: elements.filter(isBlock).map(({ text }) => text),
    bold: elements.filter(({ style }) => style?.includes('bold')).map(({ text }) => text),
    links: elements.flatMap(({ href }) => href ?? []),
    buttons: [],
  };
}

function readCard({ schema, config, body }) {
  const [div, ...keys] = body.elements;
  check(schema === '2.0' && config.update_multi, 'not a shared card of schema 2.0');
  check(div.tag === 'div' && keys.every(({ tag }) => tag === 'button'), 'unsupported tag');
  check(
    body.elements.every(({ text }) => text.tag === 'plain_text'),
    'Markdown in a card could ping or load an image',
  );
  const buttons = keys.map(({ text, behaviors: [{ value }] }) => ({
    label: shown(text.content),
    command: value.command,
    value,
  }));
  return { text: shown(div.text.content), code: [], bold: [], links: [], buttons };
}

/** People's ids start with ou_, and groups' with oc_. */
export const startFeishu = (options) =>
  startService((core) => {
    const tokens = new Set();
    let count = 0;
    const events = acknowledged(core, (socket, body, id) =>
      socket.send(writeFrame(DATA, { type: 'event', message_id: id, sum: '1', seq: '0', trace_id: id }, body)),
    );
    const add = (type, event) =>
      events.add({ schema: '2.0', header: { event_id: `ev${++count}`, event_type: type }, event });
    const signIn = (id, secret) => core.authorize(id === CREDENTIALS.appId && secret === CREDENTIALS.appSecret);

    const open = {
      'POST /open-apis/auth/v3/tenant_access_token/internal'(body) {
        signIn(body.app_id, body.app_secret);
        tokens.add(`Bearer t-${++count}`);
        return { tenant_access_token: `t-${count}`, expire: 7200 };
      },
      'POST /callback/ws/endpoint'(body) {
        signIn(body.AppID, body.AppSecret);
        return { data: { URL: `${core.socketUrl}/ws?fpid=1&device_id=1&service_id=1`, ClientConfig: CONFIG } };
      },
    };
    const guarded = {
      'GET /open-apis/bot/v3/info': () => ({ bot: BOT }),
      'POST /open-apis/im/v1/messages'({ receive_id: to, msg_type: type, content, uuid: key }, { url }) {
        const isGroup = url.searchParams.get('receive_id_type') === 'chat_id';
        check(to.startsWith(isGroup ? 'oc_' : 'ou_'), 'invalid receive_id');
        check(!key || key.length <= 50, 'the uuid is too long');
        const read = { post: readPost, interactive: readCard }[type];
        return { data: { message_id: `om_${core.accept({ to, isGroup, key, type, ...read(JSON.parse(content)) })}` } };
      },
      'PATCH /open-apis/im/v1/messages/'({ content }, { id }) {
        check(core.sent[id - 1]?.type === 'interactive', 'only a card can be patched');
        core.change(id, readCard(JSON.parse(content)));
      },
      'DELETE /open-apis/im/v1/messages/': (_, { id }) => core.change(id, { isDeleted: true }),
    };

    return {
      credentials: CREDENTIALS,
      botName: BOT.app_name,
      unacknowledged: () => events.waiting.size,
      expireTokens: () => tokens.clear(),
      answer({ method, url, headers, text }) {
        const [route, id] = `${method} ${url.pathname}`.split('om_');
        check(route in open || route in guarded, `unknown route ${route}`);
        check(Buffer.byteLength(text) <= 30_000, 'the request is over 30 KB');
        if (route in guarded && !tokens.has(headers.authorization)) throw new Refusal('stale');
        return { code: 0, msg: 'ok', ...(open[route] ?? guarded[route])(text && JSON.parse(text), { url, id }) };
      },
      refuse: ({ kind, message, waitSeconds }) => [
        ERRORS[kind][0],
        { code: ERRORS[kind][1], msg: message },
        { 'x-ogw-ratelimit-reset': waitSeconds },
      ],
      onSocket(socket) {
        socket.on('message', (bytes) => {
          const { headers, payload } = readFrame(bytes);
          if (headers.type === 'ping') socket.send(writeFrame(CONTROL, { type: 'pong' }, CONFIG));
          else if (JSON.parse(payload).code === 200) events.acknowledge(headers.message_id);
        });
        events.flush();
      },
      say({ userId, text, groupId, kind }) {
        // Feishu announces no edits.
        if (kind === 'edit') return;
        const isMention = groupId && kind !== 'aside';
        const isBot = kind === 'bot' || kind === 'own';
        const paragraph = [...(isMention ? [{ tag: 'at', user_id: '@_user_1' }] : []), { tag: 'text', text }];
        const [type, content] = {
          photo: ['image', { image_key: 'img' }],
          service: ['system', { template: text }],
          reply: ['post', { title: '', content: [paragraph] }],
        }[kind] ?? ['text', { text: isMention ? `@_user_1 ${text}` : text }];
        add('im.message.receive_v1', {
          sender: {
            sender_type: isBot ? 'bot' : 'user',
            sender_id: { open_id: kind === 'own' ? BOT.open_id : userId },
          },
          message: {
            message_id: `om_said${++count}`,
            chat_id: groupId ?? `oc_with_${userId}`,
            chat_type: groupId ? 'group' : 'p2p',
            message_type: type,
            content: JSON.stringify(content),
            mentions: isMention ? [{ key: '@_user_1', name: BOT.app_name, id: { open_id: BOT.open_id } }] : undefined,
          },
        });
      },
      press: ({ userId, groupId, message, button }) =>
        add('card.action.trigger', {
          operator: { open_id: userId },
          action: { tag: 'button', value: button.value },
          context: { open_message_id: `om_${message.id}`, open_chat_id: groupId ?? `oc_with_${userId}` },
        }),
    };
  }, options);
