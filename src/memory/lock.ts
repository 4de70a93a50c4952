import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { lock } from 'proper-lockfile';
import { codeOf } from '../agent/refusal.ts';

/** A lock that its holder has not refreshed for this long is taken over. */
const STALE_MS = 10_000;
const RETRY_MS = 20;

const lastInLine = new Map<string, Promise<unknown>>();

/** Makes `folder` and runs `work` while no one else, in any process, does so there. This process's calls keep their order. */
export async function exclusively<T>(folder: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const take = async (): Promise<T> => {
    const release = await acquire(folder, signal);
    try {
      return await work();
    } finally {
      // The lock may have been taken over, or deleted with its folder. Neither undoes the work.
      await release().catch(() => {});
    }
  };
  const turn = (lastInLine.get(folder) ?? Promise.resolve()).then(take, take);
  lastInLine.set(folder, turn);
  try {
    return await turn;
  } finally {
    if (lastInLine.get(folder) === turn) lastInLine.delete(folder);
  }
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
