import type { Ending } from '../agent/events.ts';
import { formatDuration } from './labels.ts';

// Work is aborted with the `Ending` that it should report.

export const STOPPED: Ending = { status: 'cancelled' };
export const INTERRUPTED: Ending = {
  status: 'cancelled',
  reason: 'Interrupted when the window closed or reloaded.',
  interrupted: true,
};
export const ORPHANED: Ending = {
  status: 'cancelled',
  reason: 'Interrupted when the process of the subagent that started it ended.',
  interrupted: true,
};

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Passes on an abort from above, which may be a caller's own signal with any reason. Returns what undoes it. */
export function abortWith(controller: AbortController, signal: AbortSignal | undefined): () => void {
  const stop = (): void =>
    controller.abort([INTERRUPTED, ORPHANED].find((ending) => ending === signal?.reason) ?? STOPPED);
  if (signal?.aborted) stop();
  signal?.addEventListener('abort', stop);
  return () => signal?.removeEventListener('abort', stop);
}

export function abortAfter(controller: AbortController, timeoutMs: number = MAX_TIMER_MS): () => void {
  const late: Ending = {
    status: 'out_of_budget',
    reason: `It reached its time limit of ${formatDuration(timeoutMs)}.`,
  };
  const timer = setTimeout(() => controller.abort(late), Math.min(timeoutMs, MAX_TIMER_MS));
  return () => clearTimeout(timer);
}

/** `work`, unless the signal aborts first. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}
