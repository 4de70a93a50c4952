import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { lock } from 'proper-lockfile';
import { codeOf } from '../agent/refusal.ts';
import { keyedQueue } from '../agent/turns.ts';

/** A lock that its holder has not refreshed for this long is taken over. */
const STALE_MS = 10_000;
const RETRY_MS = 20;

const inLine = keyedQueue();

/** Makes `folder` and runs `work` while no one else, in any process, does so there. This process's calls keep their order. */
export function exclusively<T>(folder: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return inLine(folder, async () => {
    const release = await acquire(folder, signal);
    try {
      return await work();
    } finally {
      // The lock may have been taken over, or deleted with its folder. Neither undoes the work.
      await release().catch(() => {});
    }
  });
}

async function acquire(folder: string, signal?: AbortSignal): Promise<() => Promise<void>> {
  for (;;) {
    signal?.throwIfAborted();
    await mkdir(folder, { recursive: true });
    try {
      // The lock is an empty folder, so git never shows it.
      return await lock(folder, { lockfilePath: join(folder, '.lock'), stale: STALE_MS, onCompromised: () => {} });
    } catch (error) {
      if (codeOf(error) !== 'ELOCKED') throw error;
    }
    await delay(Math.random() * RETRY_MS);
  }
}
