import { Account } from '../agent/budget.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Rights } from '../context-engine/index.ts';
import type { Settings } from '../session/platform.ts';
import type { Ledger } from './ledger.ts';
import type { Origin } from './origin.ts';
import type { Run } from './run.ts';

/** Whoever starts a run, with the limits that hold for everything below them. */
export interface Caller {
  account: Account;
  /** One count for a whole tree. */
  spawns: { used: number; limit: number };
  origin: Origin;
  /** Absent for the user and the main agent. */
  rights?: Rights;
  /** The subagent that is asking, whose worktree the child starts from. */
  parent?: Run;
}

/** Refuses what would take a tree past its count of spawns. */
export function checkRoomFor({ spawns }: Caller, count: number): void {
  if (spawns.used + count <= spawns.limit) return;
  throw new Refusal(
    `That would pass the limit of ${spawns.limit} subagents for one request (offshoot.subagents.maxSpawns).`,
  );
}

/** Whether a run or team is part of the same conversation's world as the caller. Nothing else of it may be known. */
export function isVisibleTo(caller: Pick<Caller, 'origin'>, entry: { origin: Origin }): boolean {
  return entry.origin.audience?.key === caller.origin.audience?.key;
}

export function checkVisible(ledger: Ledger, caller: Caller, id: string): void {
  ledger.catchUp();
  const entry = ledger.findEntry(id);
  if (!entry || !isVisibleTo(caller, entry))
    throw new Refusal(`There is no run with the id "${id}" in this workspace.`);
}

/** The top of a tree of runs: one user turn, command or API call. */
export function rootCaller({ maxCostUsd, maxSpawns }: Settings, origin: Origin = {}, payer?: Account): Caller {
  return { account: new Account('the shared', { maxCostUsd }, payer), spawns: { used: 0, limit: maxSpawns }, origin };
}
