import { randomUUID } from 'node:crypto';
import type { Action, Verdict } from '../agent/tool.ts';
import type { Audience } from './audience.ts';
import { Listeners } from './listeners.ts';
import { withoutSecrets } from './secrets.ts';

export interface Approval {
  id: string;
  /** The subagent that asks. Absent for the main agent. */
  run?: { id: string; title: string };
  /** The bridge conversation for which it asks. */
  audience?: Audience;
  action: Action;
  /** Why it has to be asked, where that is not plain. */
  note?: string;
  /** The rules that "Always allow" would save, or would trust if they come `from` a file of the repository's. */
  always?: { rules: string[]; from?: string };
}

export interface Question extends Omit<Approval, 'id'> {
  /** Makes `always` take effect. */
  remember?(): Promise<void>;
  /** Its verdict, if an answer to another question has settled this one too. */
  reconsider?(): Promise<Verdict | undefined>;
}

export interface Answer {
  allowed: boolean;
  always?: boolean;
  /** Why not, or the answer to a question. */
  reason?: string;
}

/** The one queue of questions for the user, from every agent. The first answer to each wins. */
export class Approvals {
  /** Told of each approval when it is asked for, and again when it is settled. */
  readonly listeners = new Listeners<Approval>();
  readonly #open = new Map<string, { approval: Approval; question: Question; settle(verdict: Verdict): void }>();

  get pending(): Approval[] {
    return [...this.#open.values()].map(({ approval }) => approval);
  }

  /** Rejects if the rules of "always" cannot be saved. The action itself is allowed all the same. */
  async answer(id: string, { allowed, always, reason }: Answer): Promise<void> {
    const open = this.#open.get(id);
    if (!open) return;
    const said = reason?.trim() ? `The user declined, saying: ${reason.trim()}` : 'The user declined this.';
    // Taken off the queue at once, but let go only once the rules hold, so that its next step does not ask again.
    this.#open.delete(id);
    try {
      if (allowed && always) await open.question.remember?.();
    } finally {
      open.settle(allowed ? { allowed, said: reason?.trim() } : { allowed, reason: said });
    }
    if (allowed) await this.reconsider();
  }

  /** Settles the questions that would not be asked now. */
  async reconsider(): Promise<void> {
    for (const [id, { question, settle }] of [...this.#open]) {
      const verdict = await question.reconsider?.();
      if (verdict && this.#open.has(id)) settle(verdict);
    }
  }

  ask(question: Question, signal: AbortSignal): Promise<Verdict> {
    const { run, audience, action, note, always } = question;
    const approval = withoutSecrets({ id: randomUUID(), run, audience, action, note, always });
    return new Promise((resolve) => {
      const withdraw = (): void => settle({ allowed: false, reason: 'Stopped before the user answered.' });
      const settle = (verdict: Verdict): void => {
        signal.removeEventListener('abort', withdraw);
        this.#open.delete(approval.id);
        this.listeners.notify(approval);
        resolve(verdict);
      };
      this.#open.set(approval.id, { approval, question, settle });
      signal.addEventListener('abort', withdraw);
      if (signal.aborted) withdraw();
      else this.listeners.notify(approval);
    });
  }
}
