import { setTimeout as sleep } from 'node:timers/promises';
import { type Adapter, type Chat, ignore, nonceOf } from './adapter.ts';
import { call } from './calls.ts';
import { shorten, splitSpans } from './split.ts';

/** Telegram lets a bot write to a group 20 times a minute, and replies need some of those. */
const INTERVAL_MS = 4000;
const MAX_CHARS = 200;

interface Line {
  text: string;
  ended: AbortController;
}

/** Keeps one message in each chat in step with the latest text, which is not Markdown, and deletes it at the end. */
export function progressLines(adapter: Adapter): (chat: Chat, text: string | undefined, signal: AbortSignal) => void {
  const lines = new Map<string, Line>();

  async function follow(chat: Chat, line: Line, signal: AbortSignal): Promise<void> {
    const stop = (): void => line.ended.abort();
    signal.addEventListener('abort', stop);
    let shown: { id: string; text: string } | undefined;
    while (!line.ended.signal.aborted && !signal.aborted) {
      const { text } = line;
      const [spans = []] = splitSpans([{ text: shorten(text, MAX_CHARS).toWellFormed() }], adapter.capacity);
      const message = { spans, buttons: [], nonce: nonceOf(), isProgress: true };
      const show = async (inner: AbortSignal): Promise<void> => {
        if (shown) await adapter.edit(chat, shown.id, spans, inner);
        shown = { id: shown?.id ?? (await adapter.post(chat, message, inner)), text };
      };
      // A failure is not tried again until there is something new to say.
      if (text !== shown?.text) await call(adapter, show, signal).catch(ignore);
      do await sleep(INTERVAL_MS, undefined, { signal: line.ended.signal }).catch(ignore);
      while (line.text === text && !line.ended.signal.aborted);
    }
    signal.removeEventListener('abort', stop);
    const id = shown?.id;
    if (id) await call(adapter, (inner) => adapter.remove(chat, id, inner), signal).catch(ignore);
  }

  return (chat, text, signal) => {
    const line = lines.get(chat.id);
    if (text === undefined) {
      line?.ended.abort();
      lines.delete(chat.id);
    } else if (line && !line.ended.signal.aborted) line.text = text;
    else {
      const fresh = { text, ended: new AbortController() };
      lines.set(chat.id, fresh);
      void follow(chat, fresh, signal);
    }
  };
}
