import { keyedQueue, queue, wideController } from '../agent/turns.ts';
import { type Adapter, type Incoming, nonceOf } from './adapter.ts';
import { call } from './calls.ts';
import { type Button, type Channel, type ChannelState, type MessageHandler, PermanentFailure } from './index.ts';
import { readMarkdown, type Span, writeMarkdown } from './markdown.ts';
import { progressLines } from './progress.ts';
import { stayConnected } from './reconnect.ts';
import { shorten, splitSpans } from './split.ts';

/** The least that any of the services allows. */
const BUTTONS = { count: 25, labelChars: 64, commandBytes: 64 };

function checked(buttons: Button[]): Button[] {
  const isBad = ({ label, command }: Button): boolean =>
    !label.trim() || !command || Buffer.byteLength(command) > BUTTONS.commandBytes;
  if (buttons.length > BUTTONS.count || buttons.some(isBad)) {
    throw new PermanentFailure(
      `A message takes up to ${BUTTONS.count} buttons, each with a label and a command of 1 to ${BUTTONS.commandBytes} bytes.`,
    );
  }
  return buttons.map(({ label, command }) => ({ label: shorten(label, BUTTONS.labelChars), command }));
}

export function channelOf(adapter: Adapter): Required<Channel> {
  const listeners: ((state: ChannelState) => void)[] = [];
  const showProgress = progressLines(adapter);
  const inOrder = keyedQueue();
  let handler: MessageHandler = () => Promise.reject(new Error('Nothing is taking messages.'));
  const oneByOne = queue();
  let lifetime = wideController();
  let connection: { opened: Promise<void>; ended: Promise<void> } | undefined;

  const partsOf = (content: string): Span[][] => splitSpans(readMarkdown(content), adapter.capacity);

  function open(signal: AbortSignal): NonNullable<typeof connection> {
    const deliver = (message: Incoming): Promise<void> =>
      oneByOne(async () => {
        signal.throwIfAborted();
        return handler({ channel: adapter.name, ...message });
      });
    let ended = Promise.resolve();
    const opened = new Promise<void>((resolve, reject) => {
      const report = (state: ChannelState): void => {
        if (state.status === 'connected') resolve();
        if (state.status === 'failed') connection = undefined;
        for (const listener of listeners) listener(state);
      };
      ended = stayConnected(adapter, { signal, deliver, report }).then(reject, reject);
    });
    return { opened, ended };
  }

  return {
    name: adapter.name,
    onMessage(next) {
      handler = next;
    },
    onState(listener) {
      listeners.push(listener);
    },
    connect() {
      connection ??= open(lifetime.signal);
      return connection.opened;
    },
    async disconnect() {
      const ended = connection?.ended;
      connection = undefined;
      lifetime.abort(new Error('The channel was disconnected.'));
      lifetime = wideController();
      await ended;
    },
    split(content) {
      const parts = partsOf(content);
      return parts.length > 1 ? parts.map(writeMarkdown) : [content];
    },
    async sendMessage(id, content, { isGroup = false, buttons = [], key } = {}) {
      const { signal } = lifetime;
      const parts = partsOf(content);
      const lastButtons = checked(buttons);
      // The parts of two messages to one chat must not mingle.
      await inOrder(id, async () => {
        for (const [at, spans] of parts.entries()) {
          const isLast = at === parts.length - 1;
          const message = { spans, buttons: isLast ? lastButtons : [], nonce: nonceOf(key, at), isProgress: false };
          await call(adapter, (inner) => adapter.post({ id, isGroup }, message, inner), signal);
        }
      });
    },
    async showProgress(id, text, { isGroup = false } = {}) {
      showProgress({ id, isGroup }, text, lifetime.signal);
    },
  };
}
