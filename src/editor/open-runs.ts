import type { Ledger } from '../subagents/ledger.ts';
import { isActive, pendingProposal, type Run } from '../subagents/run.ts';

/** The runs that are working or have a proposal pending, so that a redraw need not look through all the others. */
export type OpenRuns = () => Run[];

export function followOpenRuns(ledger: Ledger): OpenRuns {
  const open = new Map<string, Run>();
  const note = (id: string): void => {
    const run = ledger.find(id);
    if (run && (isActive(run) || pendingProposal(run))) open.set(id, run);
    else open.delete(id);
  };
  for (const { id } of ledger.all()) note(id);
  ledger.listeners.add(note);
  return () => [...open.values()];
}
