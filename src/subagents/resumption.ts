import type { InputEvent } from '../agent/events.ts';
import { isPartlyAccepted, pendingProposal, type Run } from '../runs/run.ts';

/** What an ended run is told when it goes on: what has become of its files, and then `text` or to carry on. */
export function resumptionOf(run: Run, text?: string): InputEvent[] {
  const news = newsOfFiles(run);
  const why = run.ending?.interrupted
    ? 'You were interrupted, so check what your last step left.'
    : 'You have a new budget.';
  const message: InputEvent = { type: 'input', from: 'user', text: text ?? `${why} Carry on with the task.` };
  return news ? [{ type: 'input', from: 'offshoot', text: news }, message] : [message];
}

function newsOfFiles(run: Run): string | undefined {
  if (run.placement && !pendingProposal(run)) {
    const earlier = run.fate
      ? `Your earlier changes were ${isPartlyAccepted(run) ? 'partly accepted' : run.fate}. `
      : '';
    return `${earlier}Your working directory is a fresh copy of the project as it is now.`;
  }
  return run.hasRejections
    ? 'The user rejected some of your changes, and those are gone from your files. Read before you edit.'
    : undefined;
}
