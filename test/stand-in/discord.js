import { check, startService } from './chat-service.js';

const TOKEN = 'c3RhbmQtaW4.Gdiscd.stand-in-discord-token';
const BOT = { id: '900000000000000001', username: 'offshoot', bot: true };
const OP = { dispatch: 0, heartbeat: 1, identify: 2, resume: 6, invalidSession: 9, hello: 10, heartbeatAck: 11 };
const PRIVILEGED_INTENTS = (1 << 1) | (1 << 8) | (1 << 15);
const SUPPRESS_EMBEDS = 4;
const STATUS = { invalid: 400, unauthorized: 401, blocked: 403, busy: 429 };
/** The id of a direct chat is its person's with this before it. */
const DIRECT = '7';
const MARKUP =
  /\\(?<literal>[^\w\s]|_)|\n?```[\w+#.-]*\n(?<block>[\s\S]*?)\n?```\n?|`` (?<ticked>[^\n]+?) ``(?!`)|`(?<code>[^`]+)`|\]\(<(?<masked>https?:[^\s>]+)>\)|<(?<bare>https?:[^\s>]+)>|(?<mark>\*+|~~|\[)|(?<stray>[`_~|<\]]|^ *[#>-])/gm;

/** Reads Discord's Markdown, and refuses any mark that is neither escaped nor one of a pair. */
function readContent({ content, allowed_mentions, flags }) {
  check(content.length <= 2000, 'Must be 2000 or fewer in length.');
  check(JSON.stringify(allowed_mentions) === '{"parse":[]}', 'mentions would ping');
  check(flags & SUPPRESS_EMBEDS, 'a link would unfurl');
  const [code, links, open] = [[], [], []];
  const visible = (text) => text.replaceAll('\u200B', '');
  const text = content.replace(MARKUP, (whole, ...rest) => {
    const { literal, block, ticked, code: inline, masked, bare, mark, stray } = rest.at(-1);
    check(!stray, `a stray ${whole} in ${JSON.stringify(content.slice(0, 200))}`);
    if (block !== undefined) code.push(visible(block));
    if (masked || bare) links.push(masked ?? bare);
    if (masked) check(open.pop() === '[', 'a link with no label');
    if (mark && open.at(-1) === mark) open.pop();
    else if (mark) open.push(mark);
    return block === undefined ? (literal ?? ticked ?? inline ?? bare ?? '') : `\n${block}\n`;
  });
  check(open.length === 0, `${open} is left open`);
  const bold = [...content.matchAll(/\*\*(\w+)\*\*/g)].map((match) => match[1]);
  return { text: visible(text).trim(), code, bold, links };
}

function readButtons({ components = [] }) {
  const keys = components.flatMap((row) => row.components);
  check(components.length <= 5 && components.every((row) => row.components.length <= 5), 'too many buttons');
  check(new Set(keys.map((key) => key.custom_id)).size === keys.length, 'a custom id is used twice');
  check(
    keys.every((key) => key.label.length <= 80 && key.custom_id.length <= 100),
    'a button is too long',
  );
  return keys.map((key) => ({
    label: key.label,
    command: key.custom_id.replace(/^\d+:/, ''),
    customId: key.custom_id,
  }));
}

/** Ids are 18 digits that do not start with 7. With no session open, what people say is lost, as it is on Discord. */
export const startDiscord = (options) =>
  startService((core) => {
    const presses = new Map();
    const gateway = { identifies: 0, resumes: 0, sessionsLeft: 1000, identifiedAt: 0 };
    let session;
    let count = 0n;
    const newId = () => String(800000000000000000n + ++count);
    const write = (socket, op, d, more) => socket?.send(JSON.stringify({ op, d, ...more }));
    const dispatch = (t, d) => {
      if (!session) return;
      session.log.push({ t, d, s: session.log.length + 1 });
      write(session.socket, OP.dispatch, d, session.log.at(-1));
    };
    const placeOf = (userId, groupId) =>
      groupId ? { guild_id: '1', channel_id: groupId } : { channel_id: DIRECT + userId };

    const operations = {
      [OP.heartbeat]: (socket) => write(socket, OP.heartbeatAck),
      [OP.identify](socket, { intents }) {
        if (intents & PRIVILEGED_INTENTS) return socket.close(4014);
        if (Date.now() - gateway.identifiedAt < 4900) core.rejections.push('identified twice in five seconds');
        gateway.identifiedAt = Date.now();
        gateway.identifies++;
        gateway.sessionsLeft--;
        session = { id: newId(), socket, log: [] };
        dispatch('READY', { session_id: session.id, resume_gateway_url: `${core.socketUrl}/resume`, user: BOT });
      },
      [OP.resume](socket, { session_id: id, seq }) {
        if (id !== session?.id) return write(socket, OP.invalidSession, false);
        gateway.resumes++;
        session.socket = socket;
        for (const event of session.log.slice(seq)) write(socket, OP.dispatch, event.d, event);
        dispatch('RESUMED', {});
      },
    };

    const routes = {
      'GET users/@me': () => BOT,
      'GET gateway/bot': () => ({
        url: core.socketUrl,
        shards: 1,
        session_start_limit: {
          total: 1000,
          remaining: gateway.sessionsLeft,
          reset_after: 3_600_000,
          max_concurrency: 1,
        },
      }),
      'POST users/@me/channels': (body) => ({ id: DIRECT + body.recipient_id }),
      'POST channels/#/messages'(body, channel) {
        check(!body.nonce || body.nonce.length <= 25, 'the nonce is too long');
        const isGroup = !channel.startsWith(DIRECT);
        const to = isGroup ? channel : channel.slice(1);
        const key = body.enforce_nonce && body.nonce;
        return { id: core.accept({ to, isGroup, key, buttons: readButtons(body), ...readContent(body) }) };
      },
      'PATCH channels/#/messages/#': (body, _, id) => core.change(id, readContent(body)),
      'DELETE channels/#/messages/#': (_, __, id) => core.change(id, { isDeleted: true }),
      'POST interactions/#/press-token/callback'(body, id) {
        check(body.type === 6 && Date.now() - presses.get(id) < core.ackDeadlineMs, 'Unknown interaction');
        presses.delete(id);
      },
    };

    return {
      credentials: { token: TOKEN },
      botName: `@${BOT.username}`,
      gateway,
      unacknowledged: () => presses.size,
      forgetSession() {
        session = undefined;
      },
      answer({ method, url, headers, text }) {
        const path = decodeURIComponent(url.pathname).replace('/v10/', '');
        if (!path.startsWith('interactions')) core.authorize(headers.authorization === `Bot ${TOKEN}`);
        const route = routes[`${method} ${path.replace(/\d+/g, '#')}`];
        check(route, `unknown route ${method} ${path}`);
        return route(text && JSON.parse(text), ...(path.match(/\d+/g) ?? [])) ?? {};
      },
      refuse: ({ kind, message, waitSeconds }) => [
        STATUS[kind],
        { code: kind === 'blocked' ? 50007 : 0, message },
        kind === 'busy' ? { 'retry-after': waitSeconds, 'x-ratelimit-scope': 'shared' } : {},
      ],
      onSocket(socket) {
        socket.on('message', (data) => {
          const { op, d } = JSON.parse(data);
          if (op !== OP.heartbeat && d.token !== TOKEN) socket.close(4004);
          else operations[op](socket, d);
        });
        socket.on('close', (code) => {
          if (code === 1000 && session?.socket === socket) session = undefined;
        });
        write(socket, OP.hello, { heartbeat_interval: 41_250 });
      },
      say({ userId, text, groupId, kind }) {
        const isMention = groupId && kind !== 'aside';
        dispatch(kind === 'edit' ? 'MESSAGE_UPDATE' : 'MESSAGE_CREATE', {
          id: newId(),
          type: 0,
          ...placeOf(userId, groupId),
          author: { id: userId, username: `user${userId}`, bot: kind === 'bot' },
          content: isMention ? `<@${BOT.id}> ${text}` : text,
          mentions: isMention ? [BOT] : [],
          attachments: [],
          ...{
            own: { author: BOT },
            service: { type: 6 },
            photo: { content: '', attachments: [{}] },
            reply: { type: 19, content: text },
          }[kind],
        });
      },
      press({ userId, groupId, button }) {
        const [id, user, place] = [newId(), { id: userId }, placeOf(userId, groupId)];
        presses.set(id, Date.now());
        dispatch('INTERACTION_CREATE', {
          id,
          type: 3,
          token: 'press-token',
          ...place,
          ...(groupId ? { member: { user } } : { user }),
          channel: { id: place.channel_id },
          message: { author: BOT },
          data: { component_type: 2, custom_id: button.customId },
        });
      },
    };
  }, options);
