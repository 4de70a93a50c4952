import { acknowledged, check, startService } from './chat-service.js';

const CREDENTIALS = { botToken: 'xoxb-stand-in-bot', appToken: 'xapp-stand-in-app' };
const BOT = 'UBOT';
const ERRORS = { invalid: 'invalid_blocks', unauthorized: 'invalid_auth', blocked: 'channel_not_found' };

function readContent(form) {
  const json = form.get('blocks');
  const [{ type, elements: sections }, actions] = JSON.parse(json);
  check(type === 'rich_text' && sections.length > 0, 'the first block must be rich text');
  check(Buffer.byteLength(json) <= 16_000, 'msg_blocks_too_long');
  check(!/[<>]|&(?!amp;|lt;|gt;)/.test(form.get('text')), 'the notification text is not escaped');
  check(!form.get('link_names') && form.get('parse') === 'none', 'names would be linked');
  check(
    sections.every(({ elements }) => elements.length > 0),
    'an empty section',
  );
  const elements = sections.flatMap((section) => section.elements);
  for (const element of elements) {
    check(['text', 'link'].includes(element.type), `a ${element.type} element would ping or load something`);
    check(element.text, 'an element has no text');
    check(element.type === 'text' || /^https?:\/\/\S+$/.test(element.url), 'a bad link');
  }
  const textOf = (section) => section.elements.map(({ text }) => text).join('');
  const text = sections.map(textOf).join('\n');
  check(text.length <= 4000, 'msg_too_long');
  const keys = actions?.elements ?? [];
  check(keys.length <= 25 && new Set(keys.map((key) => key.action_id)).size === keys.length, 'bad actions');
  check(
    keys.every((key) => key.text.type === 'plain_text' && key.text.text.length <= 75),
    'a bad button label',
  );
  return {
    text,
    code: sections.filter((section) => section.type === 'rich_text_preformatted').map(textOf),
    bold: elements.filter(({ style }) => style?.bold).map((element) => element.text),
    links: elements.flatMap(({ url }) => url ?? []),
    buttons: keys.map((key) => ({ label: key.text.text, command: key.value })),
  };
}

/** People's ids start with U, and groups' with C. */
export const startSlack = (options) =>
  startService((core) => {
    const tickets = new Set();
    let count = 0;
    const events = acknowledged(core, (socket, body, id) => socket.send(JSON.stringify({ envelope_id: id, ...body })));
    const channelOf = (userId, groupId) => groupId ?? `D${userId}`;
    const stamp = () => `1800000000.${String(++count).padStart(6, '0')}`;

    const methods = {
      'auth.test': () => ({ user_id: BOT, user: 'offshoot' }),
      'apps.connections.open'() {
        tickets.add(`/${++count}`);
        return { url: `${core.socketUrl}/${count}` };
      },
      'conversations.open': (form) => ({ channel: { id: channelOf(form.get('users')) } }),
      'chat.postMessage'(form) {
        const channel = form.get('channel');
        check(/^[CD]/.test(channel), 'the chat has not been opened');
        check(form.get('unfurl_links') === 'false' && form.get('unfurl_media') === 'false', 'a link would unfurl');
        return {
          ts: core.accept({ to: channel.replace(/^D/, ''), isGroup: channel[0] === 'C', ...readContent(form) }),
        };
      },
      'chat.update': (form) => core.change(form.get('ts'), readContent(form)),
      'chat.delete': (form) => core.change(form.get('ts'), { isDeleted: true }),
    };

    return {
      credentials: CREDENTIALS,
      botName: '@offshoot',
      unacknowledged: () => events.waiting.size,
      answer({ url, headers, text }) {
        const method = url.pathname.slice(1);
        const token = method.startsWith('apps.') ? CREDENTIALS.appToken : CREDENTIALS.botToken;
        core.authorize(headers.authorization === `Bearer ${token}`);
        check(method in methods, `unknown method ${method}`);
        return { ok: true, ...methods[method](new URLSearchParams(text)) };
      },
      refuse: ({ kind, waitSeconds }) =>
        kind === 'busy'
          ? [429, { ok: false, error: 'ratelimited' }, { 'retry-after': waitSeconds }]
          : [200, { ok: false, error: ERRORS[kind] }],
      onSocket(socket, url) {
        if (!tickets.delete(url.pathname)) core.rejections.push('a socket address was used twice');
        socket.on('message', (data) => events.acknowledge(JSON.parse(data).envelope_id));
        socket.send(JSON.stringify({ type: 'hello' }));
        events.flush();
      },
      /** Asks for a new socket, as Slack does every few hours. */
      refresh() {
        for (const socket of core.sockets)
          socket.send(JSON.stringify({ type: 'disconnect', reason: 'refresh_requested' }));
      },
      /** With `isEchoed`, a mention comes as a message too, as it does to an app that reads whole channels. */
      say({ userId, text, groupId, kind, isEchoed }) {
        const written = text
          .replaceAll('&', '&amp;')
          .replaceAll('<', '&lt;')
          .replaceAll('>', '&gt;')
          .replace(/https:\/\/\S+/g, '<$&>')
          .replace(/\w+\.py\b/g, '<http://$&|$&>');
        const isMention = groupId && kind !== 'aside' && kind !== 'reply';
        const event = {
          type: isMention ? 'app_mention' : 'message',
          channel: channelOf(userId, groupId),
          user: userId,
          ts: stamp(),
          text: isMention ? `<@${BOT}> ${written}` : written,
          ...{
            bot: { bot_id: 'B1' },
            own: { user: BOT },
            edit: isMention ? { edited: { user: userId } } : { subtype: 'message_changed' },
            service: { subtype: 'channel_join' },
            photo: { subtype: 'file_share', text: '', files: [{}] },
            reply: { parent_user_id: BOT },
          }[kind],
        };
        for (const type of isEchoed ? [event.type, 'message'] : [event.type]) {
          events.add({ type: 'events_api', payload: { event_id: `Ev${++count}`, event: { ...event, type } } });
        }
      },
      press({ userId, groupId, button }) {
        const actions = [{ type: 'button', value: button.command, action_ts: stamp() }];
        const channel = { id: channelOf(userId, groupId) };
        const payload = { type: 'block_actions', user: { id: userId }, channel, message: { user: BOT }, actions };
        events.add({ type: 'interactive', payload });
      },
    };
  }, options);
