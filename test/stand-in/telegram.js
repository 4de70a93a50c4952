import { check, Refusal, startService } from './chat-service.js';

const TOKEN = '424242:stand-in-telegram-token-0123456789';
const BOT = { id: 424242, is_bot: true, first_name: 'Offshoot', username: 'offshoot_bot' };
const STATUS = { invalid: 400, unauthorized: 401, blocked: 403, conflict: 409, busy: 429 };
const STYLES = ['bold', 'italic', 'strikethrough', 'code', 'pre', 'text_link'];

function readContent({ text, entities = [], parse_mode, link_preview_options }) {
  check(!parse_mode, 'parse_mode overrides entities');
  check(text.length <= 4096, 'message is too long');
  check(entities.length <= 100, 'entities past the hundredth are ignored');
  check(link_preview_options?.is_disabled, 'a link would unfurl');
  const covered = ({ offset, length }) => text.slice(offset, offset + length);
  const overlaps = (entity, start, end) => entity.offset < end && start < entity.offset + entity.length;
  for (const entity of entities) {
    const { type, offset, length, url } = entity;
    check(STYLES.includes(type), `an entity of type ${type}`);
    check(length > 0 && offset + length <= text.length && covered(entity).isWellFormed(), 'an entity is out of range');
    check(type !== 'text_link' || /^https?:\/\/[^/]+\.[a-z]+/.test(url), `wrong HTTP URL ${url}`);
    const isAlone = () => entities.every((other) => other === entity || !overlaps(other, offset, offset + length));
    check(!['code', 'pre'].includes(type) || isAlone(), 'code cannot hold other entities');
  }
  const ofType = (...types) => entities.filter(({ type }) => types.includes(type));
  for (const { 0: name, index } of text.matchAll(/(?<![\p{L}\p{N}_])@\w{3,}/gu)) {
    const isInert = ofType('code', 'pre', 'text_link').some((entity) => overlaps(entity, index, index + name.length));
    check(isInert, `${name} would be pinged`);
  }
  return {
    text,
    code: ofType('pre').map(covered),
    bold: ofType('bold').map(covered),
    links: ofType('text_link').map(({ url }) => url),
  };
}

/** Ids are numbers in strings; a group's is negative. */
export const startTelegram = (options) =>
  startService((core) => {
    const presses = new Set();
    let updates = [];
    let count = 0;
    let poll;
    const add = (update) => {
      updates.push({ update_id: ++count, ...update });
      poll?.resolve();
    };
    const person = (id) => ({ id: Number(id), is_bot: false, first_name: `User ${id}` });
    const chatOf = (userId, groupId) => ({ id: Number(groupId ?? userId), type: groupId ? 'supergroup' : 'private' });

    const methods = {
      getMe: () => BOT,
      async getUpdates({ offset = 0, timeout = 0 }, response) {
        poll?.reject(new Refusal('conflict', 'Conflict: terminated by other getUpdates request'));
        updates = updates.filter((update) => update.update_id >= offset);
        if (updates.length === 0 && timeout > 0) {
          await new Promise((resolve, reject) => {
            const mine = { resolve, reject };
            const timer = setTimeout(resolve, timeout * 1000);
            poll = mine;
            response.on('close', () => {
              clearTimeout(timer);
              if (poll === mine) poll = undefined;
            });
          });
        }
        return updates.slice(0, 100);
      },
      sendMessage(body) {
        const keys = body.reply_markup?.inline_keyboard.flat() ?? [];
        check(
          keys.every((key) => key.text && Buffer.byteLength(key.callback_data) <= 64),
          'BUTTON_DATA_INVALID',
        );
        const buttons = keys.map((key) => ({ label: key.text, command: key.callback_data }));
        const id = core.accept({ to: String(body.chat_id), isGroup: body.chat_id < 0, buttons, ...readContent(body) });
        return { message_id: Number(id) };
      },
      editMessageText(body) {
        check(core.sent[body.message_id - 1]?.text !== body.text, 'message is not modified');
        core.change(body.message_id, readContent(body));
      },
      deleteMessage: (body) => core.change(body.message_id, { isDeleted: true }),
      answerCallbackQuery(body) {
        presses.delete(body.callback_query_id);
      },
    };

    return {
      credentials: { token: TOKEN },
      botName: `@${BOT.username}`,
      unacknowledged: () => updates.length + presses.size,
      listeners: () => Number(Boolean(poll)),
      async answer({ url, text, response }) {
        const [, token, method] = url.pathname.split('/');
        core.authorize(token === `bot${TOKEN}`);
        check(method in methods, `unknown method ${method}`);
        return { ok: true, result: (await methods[method](JSON.parse(text), response)) ?? true };
      },
      refuse: ({ kind, message, waitSeconds }) => [
        STATUS[kind],
        { ok: false, error_code: STATUS[kind], description: message, parameters: { retry_after: waitSeconds } },
      ],
      say({ userId, text, groupId, kind }) {
        const from = { bot: { ...person(userId), is_bot: true }, own: BOT }[kind] ?? person(userId);
        const addressed = text.replace(/^\/\w+|^/, (start) => `${start}@${BOT.username}${start ? '' : ' '}`);
        const content = { photo: { photo: [{ file_id: 'f' }] }, service: { pinned_message: { text } } }[kind] ?? {
          text: groupId && kind !== 'aside' ? addressed : text,
        };
        const repliedTo = kind === 'reply' && { text, reply_to_message: { from: BOT } };
        const message = { message_id: 1000 + count, from, chat: chatOf(userId, groupId), ...content, ...repliedTo };
        add(kind === 'edit' ? { edited_message: message } : { message });
      },
      press({ userId, groupId, message, button }) {
        const id = `query-${count}`;
        const under = { message_id: Number(message.id), from: BOT, chat: chatOf(userId, groupId) };
        presses.add(id);
        add({ callback_query: { id, from: person(userId), message: under, data: button.command } });
      },
    };
  }, options);
