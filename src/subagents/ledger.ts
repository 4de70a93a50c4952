import { randomBytes } from 'node:crypto';
import { Refusal } from '../agent/refusal.ts';
import { Journal } from '../session/journal.ts';
import { Listeners } from '../session/listeners.ts';
import { applyRunEvent, type Run, RunEvent } from './run.ts';

/** Short enough for a branch name and a model to repeat. */
export function newId(): string {
  return randomBytes(4).toString('hex');
}

/** Every run of one workspace, oldest first. Their steps are in their transcripts, which load on demand. */
export class Ledger {
  /** Told the id of each run that changes. */
  readonly listeners = new Listeners<string>();
  readonly #runs = new Map<string, Run>();
  readonly #children = new Map<string | undefined, string[]>();
  readonly #journal: Journal<RunEvent>;

  constructor(file: string, warn: (message: string) => void) {
    const apply = (event: RunEvent): void => {
      applyRunEvent(this.#runs, event);
      if (event.type === 'queued' && this.#runs.get(event.id)?.round === 1)
        this.#adopt(event.origin.parentId, event.id);
      this.listeners.notify(event.id);
    };
    this.#journal = new Journal({ file, kind: 'runs', schema: RunEvent, apply, warn });
  }

  catchUp(): void {
    this.#journal.catchUp();
  }

  record(event: RunEvent): void {
    this.#journal.append(event);
  }

  /** Shows progress without storing it. */
  show(id: string, progress: Partial<Pick<Run, 'step' | 'usage' | 'pid'>>): void {
    Object.assign(this.#runs.get(id) ?? {}, progress);
    this.listeners.notify(id);
  }

  all(): Run[] {
    return [...this.#runs.values()];
  }

  /** What is directly below a run, or with no id what is below nothing. */
  childrenOf(id: string | undefined): Run[] {
    return (this.#children.get(id) ?? []).flatMap((child) => this.#runs.get(child) ?? []);
  }

  find(id: string): Run | undefined {
    return this.#runs.get(id);
  }

  /** The run as it stands now, in any window. */
  get(id: string): Run {
    this.catchUp();
    const run = this.#runs.get(id);
    if (!run) throw new Refusal(`There is no run with the id "${id}" in this workspace.`);
    return run;
  }

  #adopt(parentId: string | undefined, id: string): void {
    const siblings = this.#children.get(parentId) ?? [];
    this.#children.set(parentId, siblings);
    siblings.push(id);
  }
}
