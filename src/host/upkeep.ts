import { queue } from '../agent/turns.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { sweepTemporaryFiles } from '../runs/places.ts';
import { sweepWorktrees } from '../subagents/sweep.ts';
import { clearWork, finishedWork } from './clearing.ts';
import type { Host } from './host.ts';
import { sweepCheckpoints } from './rewind.ts';

const EVERY_MS = 3_600_000;

/** Sweeps now and then every hour, since a window that serves the bridge may stay open for months. */
export function keepUp(host: Host): { close(): Promise<void> } {
  const inTurn = queue();
  const start = (): void => void inTurn(() => sweep(host));
  const timer = setInterval(start, EVERY_MS).unref();
  start();
  return {
    close() {
      clearInterval(timer);
      return inTurn(async () => {});
    },
  };
}

/** Lets go of what has been kept for long enough, and of what windows that are gone have left. What fails waits for the next time. */
async function sweep(host: Host): Promise<void> {
  const { platform, proposals, lease } = host;
  const clearOld = async (): Promise<void> => {
    await proposals.expire();
    const { keepRunsMs } = platform.settings();
    const isOld = (entry: Entry): boolean => Date.now() - lastUseOf(entry) > (keepRunsMs ?? Infinity);
    await clearWork(host, await finishedWork(host, isOld));
  };
  await Promise.allSettled([
    clearOld(),
    sweepTemporaryFiles(platform),
    sweepCheckpoints(platform),
    sweepWorktrees(host),
    lease.sweep(),
  ]);
}

function lastUseOf(entry: Entry): number {
  return Math.max(entry.endedAt ?? Date.now(), (!isTeam(entry) && entry.settledAt) || 0);
}
