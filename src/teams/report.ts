import type { Ledger } from '../runs/ledger.ts';
import { changesOf } from '../runs/result.ts';
import { pendingProposal } from '../runs/run.ts';
import type { TeamOutcome } from '../runs/team.ts';
import { formatUsage, STATUS_LABELS } from '../session/labels.ts';

/** What a model is told of a team: its output, and the proposals that it leaves. */
export function teamReportOf(
  ledger: Ledger,
  id: string,
  { status, output }: Pick<TeamOutcome, 'status' | 'output'>,
): string {
  const proposals = ledger
    .membersOf(id)
    .filter(pendingProposal)
    .map((run) => `Run ${run.id}, "${run.title}": ${changesOf(run)}`);
  const state = `Team ${id}: ${STATUS_LABELS[status].toLowerCase()}, ${formatUsage(ledger.totalUsage(id))}.`;
  return `${output}\n\n---\n${[state, ...proposals].join('\n')}`;
}
