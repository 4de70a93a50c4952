// The entry point of the process that copies files into a worktree.
import { join } from 'node:path';
import { codeOf, messageOf } from '../agent/refusal.ts';
import { mirror, sourceOf, type Watcher } from './mirror.ts';
import type { Moves } from './moves.ts';
import type { Job, Outcome } from './protocol.ts';

const PARENT_CHECK_MS = 100;

const parent = Number(process.argv[2]);
let checkedAt = 0;

/** Synchronous work never hears the channel close, so it looks for itself. */
function endIfOrphaned(): void {
  if (performance.now() - checkedAt < PARENT_CHECK_MS) return;
  checkedAt = performance.now();
  if (process.ppid !== parent) process.exit(1);
}

function work(job: Job): Outcome {
  const skipped: string[] = [];
  const watcher: Watcher = { step: endIfOrphaned, skip: (path, why) => skipped.push(`${path} (${why})`) };
  try {
    const moves: Moves = new Map([[job.origin, job.worktree]]);
    for (const path of job.dependencies) moves.set(sourceOf(job, path), join(job.worktree, path));
    for (const copy of job.copies) mirror(job, copy, moves, watcher);
    return { skipped };
  } catch (error) {
    const isFull = ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '');
    return { skipped, failure: isFull ? 'the disk is full. Free some space and try again.' : messageOf(error) };
  }
}

process.once('message', (job: Job) => process.send?.(work(job), () => process.exit()));
