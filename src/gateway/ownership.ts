import { setTimeout as sleep } from 'node:timers/promises';
import { WindowLease } from '../session/window.ts';

const POLL_MS = 500;

/**
 * Waits until no other window holds `folder`, and then holds it until it is released or this process ends.
 * Two that try at once both see the other and both let go, so it is never held twice.
 */
export async function own(folder: string, signal: AbortSignal, onWaiting: () => void): Promise<WindowLease> {
  const lease = new WindowLease(folder);
  for (;;) {
    signal.throwIfAborted();
    if (lease.others().length === 0) {
      lease.claim();
      if (lease.others().length === 0) return lease;
      lease.release();
    }
    onWaiting();
    await sleep(POLL_MS * (1 + Math.random()), undefined, { signal, ref: false });
  }
}
