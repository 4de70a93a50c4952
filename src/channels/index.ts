/** A message from a person. In a group, a channel passes on only those that mention the bot, without the mention. */
export interface ChannelMessage {
  channel: string;
  userId: string;
  text: string;
  /** The same for each delivery of one message, and for no other message of this channel. */
  id?: string;
  groupId?: string;
  /** What the sender calls themselves. It proves nothing. */
  userName?: string;
}

/** Resolves once the message is stored; replies use `sendMessage`. If it rejects, the message is not acknowledged. */
export type MessageHandler = (message: ChannelMessage) => Promise<void>;

/** A press arrives as a message from whoever pressed it, with `command` as its text. */
export interface Button {
  label: string;
  /** At most 64 bytes. */
  command: string;
}

export interface SendOptions {
  isGroup?: boolean;
  buttons?: Button[];
  /** The same for each try at one message, so that a service which can drop a repeat does. */
  key?: string;
}

export interface ChannelState {
  status: 'connecting' | 'connected' | 'reconnecting' | 'failed';
  /** The bot's name once connected; otherwise what is wrong. */
  detail?: string;
}

export interface Channel {
  name: string;
  /** Resolves once messages can arrive. From then on it reconnects by itself. */
  connect(): Promise<void>;
  onMessage(handler: MessageHandler): void;
  /** `content` is Markdown. In a group, `userId` is the chat's id. */
  sendMessage(userId: string, content: string, options?: SendOptions): Promise<void>;
  disconnect?(): Promise<void>;
  onState?(listener: (state: ChannelState) => void): void;
  /** Cuts Markdown into parts that each go as one message, so that a retry need not repeat those already sent. */
  split?(content: string): string[];
  /** Shows one line that changes as work goes on. With no text, the work has ended. It never rejects. */
  showProgress?(userId: string, text: string | undefined, options?: Pick<SendOptions, 'isGroup'>): Promise<void>;
}

/** A failure that trying again will not mend, such as a bad token or a chat that has blocked the bot. */
export class PermanentFailure extends Error {
  /** Each service is a bundle with its own copy of this class, so `instanceof` cannot tell. */
  readonly isPermanent = true;
}
