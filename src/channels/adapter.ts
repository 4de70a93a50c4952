import { createHash, randomUUID } from 'node:crypto';
import { type Button, type ChannelMessage, PermanentFailure } from './index.ts';
import type { Span } from './markdown.ts';
import type { Capacity } from './split.ts';

export interface ServiceOptions {
  /** By the names of the service's fields. */
  credentials: Record<string, string>;
  /** Stands for every address of the service. */
  apiUrl?: string;
}

export function credential({ credentials }: ServiceOptions, name: string): string {
  const value = credentials[name]?.trim();
  if (!value || /[^!-~]/.test(value))
    throw new PermanentFailure(`The ${name} is missing or malformed. Set it up again.`);
  return value;
}

export interface Chat {
  /** A group's id, or a person's. */
  id: string;
  isGroup: boolean;
}

export interface Outgoing {
  spans: Span[];
  buttons: Button[];
  /** The same for each try at this message. */
  nonce: string;
  /** A line of progress, which will be edited and should ring no phone. */
  isProgress: boolean;
}

export type Incoming = Omit<ChannelMessage, 'channel'> & { id: string };

/** One connection to a service. */
export interface Link {
  /** Aborted once the connection is to end. */
  signal: AbortSignal;
  ready(): void;
  /** Resolves once the message is stored. Messages are stored one at a time, in the order of these calls. */
  deliver(message: Incoming): Promise<void>;
}

export interface Bot {
  id: string;
  name: string;
}

/** What differs between services. Waits, deadlines, order and reconnecting are `channelOf`'s. */
export interface Adapter {
  name: string;
  label: string;
  secrets: string[];
  capacity: Capacity;
  identify(signal: AbortSignal): Promise<Bot>;
  /** Receives until the connection is lost or the link is aborted, and settles with nothing left open. */
  listen(bot: Bot, link: Link): Promise<void>;
  /** Resolves to the message's id. */
  post(chat: Chat, message: Outgoing, signal: AbortSignal): Promise<string>;
  edit(chat: Chat, messageId: string, spans: Span[], signal: AbortSignal): Promise<unknown>;
  remove(chat: Chat, messageId: string, signal: AbortSignal): Promise<unknown>;
  /** Turns an error of the library into a `PermanentFailure`, a `Busy` or a clearer error; others pass as they are. */
  explain(error: Error): Error;
}

export const nonceOf = (key: string = randomUUID(), part = 0): string =>
  createHash('sha256').update(`${part}:${key}`).digest('hex').slice(0, 25);

/** The service has asked for a wait. */
export class Busy extends Error {
  readonly retryAfterMs: number;

  constructor(retryAfterMs: number, reason = 'Too many requests.') {
    super(reason);
    this.retryAfterMs = retryAfterMs;
  }
}

/** Runs a connection that reports by events, until it calls `end` or the signal is aborted. */
export function untilEnded(signal: AbortSignal, start: (end: (error?: unknown) => void) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => resolve(), { once: true });
    start((error) => (error ? reject(error) : resolve()));
  });
}

/** The text of a message that has none. */
export const withoutText = (kind: string): string => `[${kind}, with no text]`;
/** The text of a message that only mentions the bot. */
export const BARE_MENTION = withoutText('a mention');

export const ignore = (): void => {};

export const rowsOf = <T>(items: T[], width: number): T[][] =>
  items.flatMap((_, at) => (at % width === 0 ? [items.slice(at, at + width)] : []));

/** Remembers the direct chat that `open` gives for each person. */
export function chatIds(
  open: (userId: string, signal: AbortSignal) => Promise<string>,
): (chat: Chat, signal: AbortSignal) => Promise<string> {
  const direct = new Map<string, string>();
  return async ({ id, isGroup }, signal) => {
    if (isGroup) return id;
    const chatId = direct.get(id) ?? (await open(id, signal));
    direct.set(id, chatId);
    return chatId;
  };
}
