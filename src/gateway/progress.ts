import { callsOf } from '../agent/messages.ts';
import type { Host } from '../host/host.ts';
import { isTeam } from '../runs/ledger.ts';
import { isActive } from '../runs/run.ts';
import type { Conversation } from '../session/conversation.ts';
import { subjectOf } from '../session/labels.ts';

/** A quick answer needs no progress. */
const QUIET_MS = 2000;
const MAX_CHARS = 200;

/** Every few seconds of a turn, tells `show` what is being done if that has changed. At the end it is told nothing. */
export function followWork(
  { ledger }: Host,
  { id, transcript }: Conversation,
  show: (text: string | undefined) => void,
): { dispose(): void } {
  let shown: string | undefined;
  const timer = setInterval(() => {
    const runs = ledger.entriesOf(id).flatMap((entry) => (isActive(entry) && !isTeam(entry) ? entry : []));
    const last = transcript.replay().findLast(({ type }) => type === 'reply' || type === 'turn_started');
    const calls = last?.type === 'reply' ? callsOf(last.blocks) : [];
    const steps =
      runs.length > 0
        ? runs.map(({ title, step }) => `${title}: ${step ?? 'queued'}`)
        : calls.map(({ name, input }) => `${name} ${subjectOf(input)}`);
    const text = (steps.join('; ') || 'Thinking').slice(0, MAX_CHARS).toWellFormed();
    if (text !== shown) show(text);
    shown = text;
  }, QUIET_MS);
  return {
    dispose() {
      clearInterval(timer);
      if (shown) show(undefined);
    },
  };
}
