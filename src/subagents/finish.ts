import { resolve } from 'node:path';
import type { Ending } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import { keepWritten } from '../changes/left-out.ts';
import { unlock } from '../changes/proposal.ts';
import { isInside, realPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Proposals } from '../proposals/proposals.ts';
import { undoSetup } from '../provide/setup.ts';
import type { Ledger } from '../runs/ledger.ts';
import { workingDirectoryOf } from '../runs/places.ts';
import { hasWorktree, holderOf, type Run } from '../runs/run.ts';
import type { Transcript } from '../session/transcript.ts';
import { type Progress, writtenIn } from './progress.ts';

const DISK_FULL = /ENOSPC|EDQUOT|No space left on device|quota exceeded|disk is full/i;

export interface Finish {
  run: Run;
  transcript: Transcript;
  ending: Ending;
  /** Absent when the round was played by a window that is gone, and with it whoever was waiting. */
  progress?: Progress;
  notices?: string[];
}

/** Records the end of a round, however it ended. Whatever is in the worktree becomes a proposal first. */
export async function finishRound(ledger: Ledger, proposals: Proposals, finish: Finish): Promise<void> {
  const { run, transcript, progress } = finish;
  let { ending } = finish;
  const notices = [...(finish.notices ?? [])];
  const { placement } = run;
  const written = filesWritten(run, transcript);
  try {
    if (placement && !progress) await unlock(holderOf(run, placement));
    if (placement && hasWorktree(placement))
      notices.push(...(await undoSetup(worktreeAt(placement.repository, placement.worktreePath))));
    notices.push(...(await proposals.collect(run, { untouched: progress?.touched === false, written })));
  } catch (error) {
    // A later try would not know which git-ignored files are its work.
    if (placement) notices.push(...(await keepWritten(holderOf(run, placement), written).catch(() => [])));
    const kept = `Its files could not be made into a proposal, and are kept in ${run.placement?.worktreePath}.`;
    ending = {
      status: 'failed',
      reason: `${ending.reason ?? ''} ${kept} ${messageOf(error)}`.trim(),
      interrupted: ending.interrupted,
    };
  }
  if (DISK_FULL.test(ending.reason ?? '')) ending = { ...ending, interrupted: true };
  const { lastWords, usage } = transcript;
  const why = ending.status === 'completed' ? ending.reason : (ending.reason ?? 'It was stopped before it finished.');
  const output = [lastWords, why].filter(Boolean).join('\n\n');
  if (transcript.runningIn) transcript.emit({ type: 'turn_ended', ending });
  ledger.record({ type: 'ended', id: run.id, at: Date.now(), ending, output, usage, notices, unheard: !progress });
}

/** A call that never ran can name anything, so only what is a file in the worktree counts. */
function filesWritten(run: Run, transcript: Transcript): string[] {
  const folder = workingDirectoryOf(run);
  return writtenIn(transcript).flatMap((name) => {
    try {
      const path = realPath(resolve(folder, name));
      return isInside(folder, path) && statIfPresent(path)?.isFile() ? path : [];
    } catch {
      return [];
    }
  });
}
