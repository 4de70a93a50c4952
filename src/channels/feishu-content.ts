import { BARE_MENTION, type Bot, type Incoming, withoutText } from './adapter.ts';
import type { Button } from './index.ts';
import { isBlock, plainText, type Span, sectionsOf } from './markdown.ts';
import type { Capacity } from './split.ts';

export interface MessageEvent {
  sender: { sender_type: string; sender_id?: { open_id?: string } };
  message: {
    message_id: string;
    chat_id: string;
    chat_type: string;
    message_type: string;
    content: string;
    mentions?: { key: string; name: string; id: { open_id?: string } }[];
  };
}

export interface PressEvent {
  event_id: string;
  operator: { open_id: string };
  context: { open_chat_id: string };
  action: { value?: { command?: string; isGroup?: boolean } };
}

interface Element {
  tag: string;
  text?: string;
  href?: string;
  user_id?: string;
  language?: string;
  style?: string[];
}

/** Feishu finds its tags in text, and has no escape for them but a character that shows as nothing. */
const withoutTags = (text: string): string => text.replace(/<(?=\/?(at|person)\b|$)/gi, '<\u2060');

function elementOf(span: Span): Element {
  if (isBlock(span))
    return { tag: 'code_block', language: span.language?.toUpperCase() || 'PLAIN_TEXT', text: span.text };
  const style = [span.bold && 'bold', span.italic && 'italic', span.strike && 'lineThrough'].filter(
    (name) => typeof name === 'string',
  );
  // A post has no style for code within a line.
  const text = withoutTags(span.code ? `\`${span.text}\`` : span.text);
  return span.href ? { tag: 'a', href: span.href, text, style } : { tag: 'text', text, style };
}

/** A request may be 30 KB, and holds its content as JSON within JSON. The rest is room for buttons. */
export const CAPACITY: Capacity = {
  limit: 12_000,
  cost: (span) => Buffer.byteLength(JSON.stringify(JSON.stringify(elementOf(span)))),
};

export const postOf = (spans: Span[]): string =>
  JSON.stringify({ zh_cn: { content: sectionsOf(spans).map((section) => section.map(elementOf)) } });

/** Only a card can hold buttons or be edited freely. Its Markdown has no sure escapes, so its text is plain. */
export function cardOf(spans: Span[], buttons: Button[] = [], isGroup = false): string {
  const plain = (text: string): object => ({ tag: 'plain_text', content: withoutTags(text) });
  const withAddresses = spans.map((span) =>
    span.href && span.href !== span.text ? { text: `${span.text} (${span.href})` } : span,
  );
  // A press does not say what kind of chat it was in, so the button remembers.
  const keys = buttons.map(({ label, command }) => ({
    tag: 'button',
    text: plain(label),
    behaviors: [{ type: 'callback', value: { command, isGroup } }],
  }));
  return JSON.stringify({
    schema: '2.0',
    config: { update_multi: true, enable_forward: false },
    body: { elements: [{ tag: 'div', text: plain(plainText(withAddresses)) }, ...keys] },
  });
}

function textOf({ message_type: type, content }: MessageEvent['message']): string {
  if (type === 'text') return (JSON.parse(content) as { text: string }).text;
  if (type !== 'post') return '';
  const post = JSON.parse(content) as { title?: string; content: Element[][] };
  const words = ({ tag, text = '', href, user_id: mention = '' }: Element): string => {
    if (tag === 'code_block') return `\`\`\`\n${text}\n\`\`\``;
    return href && href !== text ? `${text} (${href})` : text + mention;
  };
  return [post.title, ...post.content.map((line) => line.map(words).join(''))].join('\n');
}

export function readMessage({ sender, message }: MessageEvent, bot: Bot): Incoming | undefined {
  const { mentions = [], message_type: type } = message;
  const userId = sender.sender_id?.open_id;
  const isGroup = message.chat_type !== 'p2p';
  const isMentioned = mentions.some(({ id }) => id.open_id === bot.id);
  if (!userId || sender.sender_type !== 'user' || type === 'system' || (isGroup && !isMentioned)) return undefined;
  const text = textOf(message).replace(/(@_user_\d+)[,:]? ?/g, (whole, key: string) => {
    const mention = mentions.find((each) => each.key === key);
    if (!mention) return whole;
    return mention.id.open_id === bot.id ? '' : `@${mention.name}${whole.slice(key.length)}`;
  });
  return {
    id: message.message_id,
    userId,
    ...(isGroup && { groupId: message.chat_id }),
    text: text.trim() || (type === 'text' ? BARE_MENTION : withoutText(type.replace('_', ' '))),
  };
}

export function readPress({ event_id: id, operator, context, action: { value } }: PressEvent): Incoming | undefined {
  if (!value?.command) return undefined;
  return { id, userId: operator.open_id, ...(value.isGroup && { groupId: context.open_chat_id }), text: value.command };
}
