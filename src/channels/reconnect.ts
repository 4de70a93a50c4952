import { setTimeout as sleep } from 'node:timers/promises';
import { type Adapter, Busy, ignore, type Link } from './adapter.ts';
import { faultOf, inTime } from './calls.ts';
import { type ChannelState, PermanentFailure } from './index.ts';

const FIRST_WAIT_MS = 500;
const MAX_WAIT_MS = 60_000;
const READY_TIMEOUT_MS = 45_000;
/** A connection that ends sooner counts as one more failure, so that a flapping service is not hammered. */
const STEADY_MS = 60_000;

export const backOffMs = (failures: number): number =>
  Math.min(MAX_WAIT_MS, FIRST_WAIT_MS * 2 ** failures) * (0.5 + Math.random() / 2);

interface Options extends Pick<Link, 'signal' | 'deliver'> {
  report(state: ChannelState): void;
}

async function connectOnce(adapter: Adapter, { signal, deliver, report }: Options): Promise<Error> {
  const link = new AbortController();
  const stop = (): void => link.abort();
  const timer = setTimeout(() => link.abort(new Error('The connection did not open in time.')), READY_TIMEOUT_MS);
  signal.addEventListener('abort', stop);
  try {
    const bot = await inTime(adapter.identify, link.signal);
    await adapter.listen(bot, {
      signal: link.signal,
      deliver,
      ready() {
        clearTimeout(timer);
        if (!link.signal.aborted) report({ status: 'connected', detail: bot.name });
      },
    });
    throw new Error('The connection was lost.');
  } catch (error) {
    return faultOf(adapter, link.signal.reason ?? error);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', stop);
    stop();
  }
}

/** Keeps a connection open until the signal is aborted, or a failure will not mend. Resolves to the reason. */
export async function stayConnected(adapter: Adapter, options: Options): Promise<Error> {
  const { signal, report } = options;
  report({ status: 'connecting' });
  for (let failures = 0; !signal.aborted; failures++) {
    const startedAt = Date.now();
    const fault = await connectOnce(adapter, options);
    if (signal.aborted) break;
    if (fault instanceof PermanentFailure) {
      report({ status: 'failed', detail: fault.message });
      return fault;
    }
    report({ status: 'reconnecting', detail: fault.message });
    if (Date.now() - startedAt > STEADY_MS) failures = 0;
    const waitMs = Math.max(backOffMs(failures), fault instanceof Busy ? fault.retryAfterMs : 0);
    await sleep(waitMs, undefined, { signal }).catch(ignore);
  }
  return faultOf(adapter, signal.reason);
}
