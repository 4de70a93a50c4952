import { randomUUID } from 'node:crypto';
import type { Action, Approver, Verdict } from '../agent/tool.ts';
import { decide, type PermissionMode } from '../tools/permissions.ts';
import { Listeners } from './listeners.ts';

export interface Approval {
  id: string;
  /** The subagent that asks. Absent for the main agent. */
  run?: { id: string; title: string };
  action: Action;
}

/** The one queue of questions for the user, from every agent. The first answer to each wins. */
export class Approvals {
  /** Told of each approval when it is asked for, and again when it is settled. */
  readonly listeners = new Listeners<Approval>();
  readonly #open = new Map<string, { approval: Approval; settle(verdict: Verdict): void }>();

  constructor(private readonly mode: () => PermissionMode) {}

  get pending(): Approval[] {
    return [...this.#open.values()].map(({ approval }) => approval);
  }

  approverFor(run?: Approval['run']): Approver {
    return async (action, signal) => {
      const verdict = decide(action, this.mode(), run ? 'worktree' : 'checkout');
      return verdict === 'ask' ? this.#ask({ id: randomUUID(), run, action }, signal) : verdict;
    };
  }

  answer(id: string, allowed: boolean, reason?: string): void {
    const said = reason?.trim() ? `The user declined, saying: ${reason.trim()}` : 'The user declined this.';
    this.#open.get(id)?.settle(allowed ? { allowed } : { allowed, reason: said });
  }

  #ask(approval: Approval, signal: AbortSignal): Promise<Verdict> {
    return new Promise((resolve) => {
      const withdraw = (): void => settle({ allowed: false, reason: 'Stopped before the user answered.' });
      const settle = (verdict: Verdict): void => {
        signal.removeEventListener('abort', withdraw);
        this.#open.delete(approval.id);
        this.listeners.notify(approval);
        resolve(verdict);
      };
      this.#open.set(approval.id, { approval, settle });
      signal.addEventListener('abort', withdraw);
      if (signal.aborted) withdraw();
      else this.listeners.notify(approval);
    });
  }
}
