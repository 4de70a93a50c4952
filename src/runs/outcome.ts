import type { Identity, Memories } from '../recall/memories.ts';
import { firstFew, STATUS_LABELS } from '../session/labels.ts';
import type { Transcript } from '../session/transcript.ts';
import type { Run } from './run.ts';

const MAX_TASK_CHARS = 1000;
const MAX_OUTPUT_CHARS = 4000;
const MAX_FILES = 20;

export function identityOf({ agent, origin }: Run): Identity {
  return { agent, privateTo: origin.audience?.key };
}

/** Notes how a run ended in its agent's memory, where a search finds it. It enters no context by itself. */
export function recordOutcome(memories: Memories, run: Run, transcript: Transcript): void {
  const asked = transcript.replay().findLast((event) => event.type === 'input' && event.from === 'user');
  const files = run.proposal?.files.map(({ path }) => path) ?? [];
  const paragraphs = [
    `# ${run.title}`,
    `${STATUS_LABELS[run.status]}, as run ${run.id}.${files.length > 0 ? ` It proposed changes to ${firstFew(files, MAX_FILES)}.` : ''}`,
    asked?.type === 'input' && `Asked: ${asked.text.slice(0, MAX_TASK_CHARS)}`,
    run.output.slice(0, MAX_OUTPUT_CHARS),
  ];
  const day = new Date(run.createdAt).toLocaleDateString('sv');
  memories.record(
    identityOf(run),
    `runs/${day}-${run.id}.md`,
    `${paragraphs.filter(Boolean).join('\n\n').toWellFormed()}\n\n`,
  );
}
