import { resolve } from 'node:path';
import type { Ending } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import { shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { ignoredAmong } from '../git/snapshot.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Transcript } from '../session/transcript.ts';
import type { Ledger } from './ledger.ts';
import type { Progress } from './progress.ts';
import type { Proposals } from './proposals.ts';
import { workingDirectoryOf } from './round.ts';
import type { Run } from './run.ts';

export interface Finish {
  run: Run;
  transcript: Transcript;
  ending: Ending;
  /** Absent when the round was played by a window that is gone, and with it whoever was waiting. */
  progress?: Progress;
}

/** Records the end of a round, however it ended. Whatever is in the worktree becomes a proposal first. */
export async function finishRound(ledger: Ledger, proposals: Proposals, finish: Finish): Promise<void> {
  const { run, transcript, progress } = finish;
  let { ending } = finish;
  const notices: string[] = [];
  try {
    notices.push(...(await ignoredWrites(run, [...(progress?.written ?? [])])));
    notices.push(...(await proposals.collect(run, { untouched: progress?.touched === false })));
  } catch (error) {
    const kept = `Its files could not be made into a proposal, and are kept in ${run.placement?.worktreePath}.`;
    ending = { status: 'failed', reason: `${ending.reason ?? ''} ${kept} ${messageOf(error)}`.trim() };
  }
  const output = outputOf(transcript, ending);
  if (transcript.runningIn) transcript.emit({ type: 'turn_ended', ending });
  ledger.record({
    type: 'ended',
    id: run.id,
    at: Date.now(),
    ending,
    output,
    usage: transcript.usage,
    notices,
    unheard: !progress,
  });
}

function outputOf({ answer, lastWords }: Transcript, ending: Ending): string {
  if (ending.status === 'completed') return answer || 'It ended without a report.';
  return [lastWords, ending.reason ?? 'It was stopped before it finished.'].filter(Boolean).join('\n\n');
}

/** An agent that writes a git-ignored file will say that it made one, and the user would look for it in vain. */
async function ignoredWrites(run: Run, written: string[]): Promise<string[]> {
  if (!run.placement || run.scratch) return [];
  const worktree = worktreeAt(run.placement.repository, run.placement.worktreePath);
  const paths = written.map((path) => resolve(workingDirectoryOf(run), path)).filter(statIfPresent);
  const ignored = await ignoredAmong(
    worktree,
    paths.map((path) => shortPath(worktree.root, path)),
  );
  return ignored.map((path) => `${path} was left out: git ignores it. Its text is in the run's transcript.`);
}
