import { Account } from '../agent/budget.ts';
import type { Rights } from '../context-engine/index.ts';
import type { Settings } from './platform.ts';
import type { Origin, Run } from './run.ts';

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

/** The top of a tree of runs: one user turn, command or API call. */
export function rootCaller({ maxCostUsd, maxSpawns }: Settings, origin: Origin = {}): Caller {
  return { account: new Account('the shared', { maxCostUsd }), spawns: { used: 0, limit: maxSpawns }, origin };
}
