import type { Host } from '../host/host.ts';
import { isActive, pendingProposal, type Run } from '../subagents/run.ts';
import { NOT_A_REPOSITORY } from '../subagents/starting-point.ts';
import type { Card, CardAction } from '../webview/protocol.ts';

const MAX_FILES_SHOWN = 6;
const FATE_LABELS = {
  accepted: 'Accepted',
  discarded: 'Discarded',
  merged: 'Merged into parent',
  superseded: 'Superseded',
};

/** A run as the chat and the tree both show it. */
export function cardOf(host: Host, run: Run): Card {
  const files = (isActive(run) ? undefined : pendingProposal(run))?.files ?? [];
  const asking = host.approvals.pending.some((approval) => approval.run?.id === run.id);
  const elsewhere = isActive(run) && run.window !== host.lease.id;
  return {
    id: run.id,
    anchor: run.origin.callId,
    title: run.title,
    agent: run.agent,
    status: run.status,
    detail: asking ? 'Waiting for your approval' : elsewhere ? 'In another window' : (run.step ?? run.ending?.reason),
    usage: run.usage,
    startedAt: run.startedAt,
    endedAt: run.endedAt,
    notices: run.notices,
    files: files.slice(0, MAX_FILES_SHOWN).map(({ path, added, removed }) => ({ path, added, removed })),
    fileCount: files.length,
    fate: run.fate && !isActive(run) ? FATE_LABELS[run.fate] : undefined,
    actions: actionsOf(run),
  };
}

function actionsOf(run: Run): CardAction[] {
  if (isActive(run)) return ['stopRun', 'openTranscript'];
  const actions: CardAction[] = pendingProposal(run) ? ['openChanges', 'acceptAll', 'discard'] : [];
  if (run.status === 'out_of_budget') actions.push('addBudget');
  if (run.ending?.reason?.includes(NOT_A_REPOSITORY)) actions.push('initRepository');
  return [...actions, 'openTranscript'];
}
