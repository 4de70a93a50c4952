import type { InputEvent } from '../agent/events.ts';
import type { Conversation } from '../session/conversation.ts';
import { STATUS_LABELS } from '../session/labels.ts';
import { outputDirOf } from '../subagents/places.ts';
import { changesOf, reportOf } from '../subagents/result.ts';
import { isActive } from '../subagents/run.ts';
import type { SupervisorParts } from '../subagents/supervisor.ts';
import { capped } from '../tools/output.ts';

export interface Letter {
  /** It calls for a turn of its own if none is running. */
  wakes: boolean;
  /** It is worth showing in the chat before the next turn. */
  shown: boolean;
  open(): InputEvent;
}

/**
 * What a conversation has not yet been told. It is worked out from the ledger and the transcript rather than
 * queued, so each result arrives exactly once, whether the conversation was busy, idle or in a window that crashed.
 */
export function mailFor({ ledger, platform }: SupervisorParts, { id, transcript }: Conversation): Letter[] {
  const letters: Letter[] = [];
  const add = (deliveryId: string, wakes: boolean, title: string | undefined, text: () => string): void => {
    if (transcript.delivered.has(deliveryId)) return;
    letters.push({
      wakes,
      shown: !!title,
      open: () => ({ type: 'input', from: 'agent', deliveryId, title, text: text() }),
    });
  };
  for (const run of ledger.all()) {
    const { conversationId, mail } = run.origin;
    if (conversationId !== id || isActive(run)) continue;
    if (mail) {
      add(`${run.id}:${run.round}`, mail === 'wake', `${run.title}: ${STATUS_LABELS[run.status].toLowerCase()}`, () => {
        const report = reportOf(run, capped(run.output, outputDirOf(platform, id)));
        return `The subagent "${run.title}" has ended. This is its report, not a message from the user.\n\n${report}`;
      });
    }
    if (run.fate === 'accepted' || run.fate === 'discarded') {
      add(
        `${run.id}:${run.round}:settled`,
        false,
        undefined,
        () => `News of run ${run.id}, "${run.title}": ${changesOf(run)}`,
      );
    }
  }
  return letters;
}
