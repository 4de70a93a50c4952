import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { addCharges } from '../agent/budget.ts';
import type { Charge } from '../agent/events.ts';
import { Refusal } from '../agent/refusal.ts';
import { Journal } from '../session/journal.ts';
import { Listeners } from '../session/listeners.ts';
import { applyRunEvent, isActive, pendingProposal, type Run, RunEvent } from './run.ts';
import { applyTeamEvent, type Team, TeamEvent } from './team.ts';

/** Short enough for a branch name and a model to repeat, and long enough that years of runs share none. */
export function newId(): string {
  return randomBytes(5).toString('hex');
}

const Cleared = z.object({ type: z.literal('cleared'), ids: z.array(z.string()) });
const LedgerEvent = z.discriminatedUnion('type', [RunEvent, TeamEvent, Cleared]);
type LedgerEvent = z.infer<typeof LedgerEvent>;

export type Entry = Run | Team;

export function isTeam(entry: Entry): entry is Team {
  return 'kind' in entry;
}

/** Every run and team of one workspace, oldest first. Their steps are in transcripts, which load on demand. */
export class Ledger {
  /** Told the id of each run or team that changes. */
  readonly listeners = new Listeners<string>();
  readonly #runs = new Map<string, Run>();
  readonly #open = new Set<Run>();
  readonly #teams = new Map<string, Team>();
  readonly #children = new Map<string | undefined, Set<string>>();
  readonly #byConversation = new Map<string | undefined, Set<string>>();
  /** Those that have been cleared and still have lines in the file, as they do until all else of theirs is gone. */
  readonly #cleared = new Map<string, Entry>();
  readonly #journal: Journal<LedgerEvent>;

  constructor(file: string, warn: (message: string) => void) {
    this.#journal = new Journal({
      file,
      kind: 'runs',
      schema: LedgerEvent,
      apply: (event) => this.#apply(event),
      warn,
    });
  }

  catchUp(): void {
    this.#journal.catchUp();
  }

  /** Like `catchUp`, but a long history does not block the host. */
  load(): Promise<void> {
    return this.#journal.load();
  }

  /** Has `remove` delete what cleared entries have left, and then erases them. After a crash it is done again. */
  async sweep(remove: (entries: Entry[]) => Promise<void>): Promise<void> {
    const cleared = new Map(this.#cleared);
    // On a full disk, the clearing itself may not be on record yet.
    if (cleared.size === 0 || !this.#journal.save()) return;
    await remove([...cleared.values()]);
    await this.#journal.erase((event) => 'id' in event && cleared.has(event.id));
    for (const id of cleared.keys()) this.#cleared.delete(id);
  }

  record(event: LedgerEvent): void {
    this.#journal.append(event);
  }

  /** Shows progress without storing it. */
  show(id: string, progress: Partial<Pick<Run, 'step' | 'usage' | 'pid' | 'placement' | 'notices'>>): void {
    Object.assign(this.#runs.get(id) ?? {}, progress);
    this.listeners.notify(id);
  }

  all(): Run[] {
    return [...this.#runs.values()];
  }

  /** Those that are working or have a proposal pending, which stay few however long the history. */
  open(): Run[] {
    return [...this.#open];
  }

  teams(): Team[] {
    return [...this.#teams.values()];
  }

  find(id: string): Run | undefined {
    return this.#runs.get(id);
  }

  findTeam(id: string): Team | undefined {
    return this.#teams.get(id);
  }

  findEntry(id: string): Entry | undefined {
    return this.find(id) ?? this.findTeam(id);
  }

  /** The run as it stands now, in any window. */
  get(id: string): Run {
    this.catchUp();
    const run = this.#runs.get(id);
    if (run) return run;
    if (this.#teams.has(id)) throw new Refusal(`${id} is a team. Name one of its runs.`);
    throw new Refusal(`There is no run with the id "${id}" in this workspace.`);
  }

  /** What is directly below a run or team, or with no id what is below nothing. */
  childrenOf(id: string | undefined): Entry[] {
    return [...(this.#children.get(id) ?? [])].flatMap((child) => this.findEntry(child) ?? []);
  }

  /** The runs and teams that a conversation has started or resumed, at any level. */
  entriesOf(conversationId: string): Entry[] {
    return [...(this.#byConversation.get(conversationId) ?? [])].flatMap((id) => this.findEntry(id) ?? []);
  }

  /** The runs directly below a run or team. */
  membersOf(id: string): Run[] {
    return this.childrenOf(id).flatMap((entry) => (isTeam(entry) ? [] : entry));
  }

  /** The entry and all that it is below. */
  lineOf(id: string | undefined): Entry[] {
    const entry = id === undefined ? undefined : this.findEntry(id);
    return entry ? [entry, ...this.lineOf(entry.origin.parentId)] : [];
  }

  /** The entry and all that is below it. */
  treeOf(id: string): Entry[] {
    return [this.findEntry(id) ?? [], ...this.childrenOf(id).map((child) => this.treeOf(child.id))].flat();
  }

  /** What a run or team has used, with everything below it. */
  totalUsage(id: string): Charge {
    return this.treeOf(id)
      .flatMap((entry) => (isTeam(entry) ? [] : entry.usage))
      .reduce(addCharges, { tokens: 0 });
  }

  #clear(ids: string[]): void {
    for (const id of ids) {
      const entry = this.findEntry(id);
      if (entry) this.#cleared.set(id, entry);
      if (entry && !isTeam(entry)) this.#open.delete(entry);
      this.#runs.delete(id);
      this.#teams.delete(id);
    }
    for (const index of [this.#children, this.#byConversation]) {
      for (const [key, members] of index) {
        for (const id of members) if (!this.findEntry(id)) members.delete(id);
        if (members.size === 0) index.delete(key);
      }
    }
    for (const id of ids) this.listeners.notify(id);
  }

  #apply(event: LedgerEvent): void {
    if (event.type === 'cleared') return void this.#clear(event.ids);
    if (event.type === 'team_started' || event.type === 'team_ended') applyTeamEvent(this.#teams, event);
    else applyRunEvent(this.#runs, event);
    const run = this.find(event.id);
    if (run && (isActive(run) || pendingProposal(run))) this.#open.add(run);
    else if (run) this.#open.delete(run);
    if (event.type === 'queued' || event.type === 'team_started') {
      const parentId = this.findEntry(event.id)?.origin.parentId;
      const { conversationId } = event.origin;
      this.#children.set(parentId, (this.#children.get(parentId) ?? new Set<string>()).add(event.id));
      this.#byConversation.set(
        conversationId,
        (this.#byConversation.get(conversationId) ?? new Set<string>()).add(event.id),
      );
    }
    this.listeners.notify(event.id);
  }
}
