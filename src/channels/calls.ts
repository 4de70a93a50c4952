import { setTimeout as sleep } from 'node:timers/promises';
import { type Adapter, Busy } from './adapter.ts';
import { PermanentFailure } from './index.ts';

export const CALL_TIMEOUT_MS = 20_000;
const MAX_WAIT_MS = 60_000;
const MAX_TRIES = 4;

/** A new error that is safe to show: libraries keep tokens in their errors' addresses, headers and causes. */
export function faultOf(adapter: Adapter, thrown: unknown): Error {
  const error = adapter.explain(thrown instanceof Error ? thrown : new Error(String(thrown)));
  const code = (error.cause as NodeJS.ErrnoException | undefined)?.code;
  const message = adapter.secrets.reduce(
    (text, secret) => text.replaceAll(secret, '…'),
    `${adapter.label}: ${error.message}${code ? ` (${code})` : ''}`,
  );
  if (error instanceof Busy) return new Busy(error.retryAfterMs, message);
  return error instanceof PermanentFailure ? new PermanentFailure(message) : new Error(message);
}

/** Aborts `work` when `outer` is aborted or the time is up. */
export async function inTime<T>(work: (signal: AbortSignal) => Promise<T>, outer?: AbortSignal): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const stop = (): void => controller.abort(outer?.reason);
  const timer = setTimeout(() => controller.abort(new Error('No answer came in time.')), CALL_TIMEOUT_MS);
  outer?.addEventListener('abort', stop);
  try {
    return await new Promise<T>((resolve, reject) => {
      controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
      work(controller.signal).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener('abort', stop);
  }
}

/** One call to a service. It is repeated only after a 429, since any other try may have taken effect. */
export async function call<T>(
  adapter: Adapter,
  work: (signal: AbortSignal) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await inTime(work, signal);
    } catch (error) {
      const fault = faultOf(adapter, error);
      if (!(fault instanceof Busy) || fault.retryAfterMs > MAX_WAIT_MS || tries === MAX_TRIES) throw fault;
      await sleep(fault.retryAfterMs, undefined, { signal });
    }
  }
}

export const botName = async (adapter: Adapter): Promise<string> => (await call(adapter, adapter.identify)).name;
