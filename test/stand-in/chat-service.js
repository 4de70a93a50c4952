// What the stand-ins for Telegram, Slack, Discord and Feishu share. They are stricter than the services: a message
// that would ping someone or unfurl a link is refused too.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { WebSocketServer } from 'ws';

/** `invalid` is the client's fault, and is listed in `rejections`. The others are staged by a test. */
export class Refusal extends Error {
  constructor(kind, message = kind, waitSeconds = 0) {
    super(message);
    Object.assign(this, { kind, waitSeconds });
  }
}

export function check(isFine, reason) {
  if (!isFine) throw new Refusal('invalid', reason);
}

/** Events that go to one socket, and go again until they are acknowledged in time. */
export function acknowledged({ sockets, ackDeadlineMs }, write) {
  const waiting = new Set();
  const tries = new Map();
  let count = 0;
  const push = (event) => {
    const [socket] = sockets;
    if (!socket) return;
    const id = `try-${++count}`;
    event.isOut = true;
    const timer = setTimeout(() => {
      tries.delete(id);
      event.isOut = false;
      push(event);
    }, ackDeadlineMs).unref();
    tries.set(id, { event, timer });
    write(socket, event.body, id);
  };
  return {
    waiting,
    add(body) {
      const event = { body };
      waiting.add(event);
      push(event);
    },
    flush() {
      for (const event of waiting) if (!event.isOut) push(event);
    },
    acknowledge(id) {
      clearTimeout(tries.get(id)?.timer);
      waiting.delete(tries.get(id)?.event);
    },
  };
}

function chatRecord() {
  const limit = { times: 0, seconds: 0, until: 0 };
  const [sent, blocked, keys] = [[], new Set(), new Map()];
  return {
    sent,
    blocked,
    limit,
    /** Takes a message that has passed the service's own checks, and gives its id. */
    accept({ key, ...message }) {
      check(Date.now() >= limit.until - 5, 'sent again before the wait was over');
      if (limit.times > 0) {
        Object.assign(limit, { times: limit.times - 1, until: Date.now() + limit.seconds * 1000 });
        throw new Refusal('busy', 'Too Many Requests', limit.seconds);
      }
      if (blocked.has(message.to)) throw new Refusal('blocked');
      check(message.text.trim() && message.text.isWellFormed(), 'the text is empty or malformed');
      if (key && keys.has(key)) return keys.get(key);
      sent.push({ ...message, id: String(sent.length + 1), edits: 0, isDeleted: false });
      keys.set(key, sent.at(-1).id);
      return sent.at(-1).id;
    },
    change(id, changes) {
      const message = sent[id - 1];
      check(message && !message.isDeleted, 'there is no such message');
      Object.assign(message, changes, { edits: message.edits + Number('text' in changes) });
    },
  };
}

/**
 * Starts a service on loopback. `define(core)` gives its side: `answer(request)` for HTTP, `refuse(refusal)` as
 * `[status, body, headers]`, `onSocket(socket, url)`, `say`, `press`, `unacknowledged` and any controls of its own.
 */
export async function startService(define, { ackDeadlineMs = 3000 } = {}) {
  const rejections = [];
  const state = { isDown: false, isRevoked: false, isStalled: false };
  const record = chatRecord();
  const server = createServer(async (request, response) => {
    const text = await readText(request).catch(() => undefined);
    if (text === undefined || state.isStalled) return;
    const url = new URL(request.url, core.url);
    let reply;
    try {
      if (state.isDown) reply = [502, '<h1>Bad Gateway</h1>', { 'content-type': 'text/html' }];
      else reply = [200, await answer({ method: request.method, headers: request.headers, url, text, response })];
    } catch (error) {
      const refusal = error instanceof Refusal ? error : new Refusal('invalid', error.stack);
      if (refusal.kind === 'invalid') rejections.push(refusal.message);
      reply = refuse(refusal);
    }
    const [status, body, headers] = reply;
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  const sockets = new WebSocketServer({ server, verifyClient: () => !state.isDown });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  const core = {
    ...record,
    url: `http://${host}`,
    socketUrl: `ws://${host}`,
    sockets: sockets.clients,
    rejections,
    ackDeadlineMs,
    authorize(isRight) {
      if (!isRight || state.isRevoked) throw new Refusal('unauthorized');
    },
  };
  const { answer, refuse, onSocket, say, press, ...own } = define(core);
  sockets.on('connection', (socket, request) => onSocket(socket, new URL(request.url, core.url)));
  const drop = () => {
    for (const socket of sockets.clients) socket.terminate();
    server.closeAllConnections();
  };

  return {
    url: core.url,
    /** `{ id, to, isGroup, text, code, bold, links, buttons, edits, isDeleted }`, with `text` as a person would see it. */
    sent: record.sent,
    rejections,
    /** In a group it mentions the bot. `kind` may be `aside` (no mention), `bot`, `own`, `reply`, `edit`, `service` or `photo`. */
    say,
    /** Presses the latest button in that chat that has this label or command. */
    press({ userId, groupId, label, command }) {
      const isIt = (button) => button.label === label || button.command === command;
      const message = record.sent.findLast(({ to, buttons }) => to === (groupId ?? userId) && buttons.some(isIt));
      if (!message) throw new Error(`There is no button ${label ?? command} in that chat.`);
      press({ userId, groupId, message, button: message.buttons.find(isIt) });
    },
    rateLimit: (seconds, times = 1) => Object.assign(record.limit, { seconds, times }),
    block: (id) => record.blocked.add(id),
    /** Sets `isDown` (502), `isRevoked` (no token is good) or `isStalled` (no answer). */
    set: (changes) => Object.assign(state, changes),
    drop,
    listeners: () => sockets.clients.size,
    async close() {
      drop();
      await once(server.close(), 'close');
    },
    ...own,
  };
}
