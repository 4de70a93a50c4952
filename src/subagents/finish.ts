import { resolve } from 'node:path';
import type { Ending } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import type { Transcript } from '../session/transcript.ts';
import type { Ledger } from './ledger.ts';
import { workingDirectoryOf } from './places.ts';
import type { Progress } from './progress.ts';
import type { Proposals } from './proposals.ts';
import type { Run } from './run.ts';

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
  try {
    const written = [...(progress?.written ?? [])].map((path) => resolve(workingDirectoryOf(run), path));
    notices.push(...(await proposals.collect(run, { untouched: progress?.touched === false, written })));
  } catch (error) {
    const kept = `Its files could not be made into a proposal, and are kept in ${run.placement?.worktreePath}.`;
    ending = { status: 'failed', reason: `${ending.reason ?? ''} ${kept} ${messageOf(error)}`.trim() };
  }
  const { lastWords, usage } = transcript;
  const why = ending.status === 'completed' ? ending.reason : (ending.reason ?? 'It was stopped before it finished.');
  const output = [lastWords, why].filter(Boolean).join('\n\n');
  if (transcript.runningIn) transcript.emit({ type: 'turn_ended', ending });
  ledger.record({ type: 'ended', id: run.id, at: Date.now(), ending, output, usage, notices, unheard: !progress });
}
