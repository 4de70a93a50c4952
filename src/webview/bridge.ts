import { useLayoutEffect, useRef } from 'preact/hooks';
import type { FromPage, ToPage } from './protocol.ts';

declare function acquireVsCodeApi(): { postMessage(message: FromPage): void };

const editor = acquireVsCodeApi();

export function post(message: FromPage): void {
  editor.postMessage(message);
}

/** Hears each batch of the extension's messages. Gives the way to stop. */
export function listen(listener: (messages: ToPage[]) => void): () => void {
  const hear = ({ data }: MessageEvent<ToPage[]>): void => listener(data);
  window.addEventListener('message', hear);
  return () => window.removeEventListener('message', hear);
}

export function useMessages(listener: (message: ToPage) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => listen((messages) => messages.forEach(latest.current)), []);
}

/** The key belongs to an input method that is composing a word. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === 229;
}

export function isSubmit(event: KeyboardEvent): boolean {
  return event.key === 'Enter' && !event.shiftKey && !isComposing(event);
}
