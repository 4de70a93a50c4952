import { resolve } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { type Accepted, applyFiles } from '../changes/accept.ts';
import { keepLeftOut } from '../changes/left-out.ts';
import { forget, moveBase, type Proposal, propose, retire, workOf } from '../changes/proposal.ts';
import { shortPath } from '../files/paths.ts';
import { diskStore, type FileStore } from '../files/store.ts';
import { type ChangedFile, commitEntries, patchBetween } from '../git/trees.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Ledger } from './ledger.ts';
import { baseAfterAccepts, containedIn, grownFrom } from './lineage.ts';
import {
  type Fate,
  hasWorktree,
  holderOf,
  isActive,
  isRestorable,
  type Placement,
  pendingProposal,
  type Run,
} from './run.ts';

const KEEP_SETTLED_MS = 30 * 24 * 3600_000;

export interface Pending {
  run: Run;
  placement: Placement;
  proposal: Proposal;
}

/** What becomes of runs' changes, from the end of a run until they are settled. */
export class Proposals {
  readonly #queues = new Map<string, Promise<unknown>>();

  constructor(
    private readonly ledger: Ledger,
    private readonly store: FileStore,
  ) {}

  /** Turns what is in a run's worktree into its proposal, or cleans up if that is nothing. Gives notices. */
  async collect(
    run: Run,
    { untouched = false, written = [] }: { untouched?: boolean; written?: string[] } = {},
  ): Promise<string[]> {
    const { placement } = run;
    if (!placement) return [];
    const holder = holderOf(run, placement);
    const old = pendingProposal(run);
    const base = await baseAfterAccepts(this.ledger, run, placement, old?.base ?? placement.base);
    const start = old?.head ?? placement.start;
    if (run.scratch || (untouched && base === start)) {
      await retire(holder, old);
      return [];
    }
    const work = await workOf(holder, start, old?.branch);
    const notices = await keepLeftOut(holder, written, work.submodules);
    if (old?.tree === work.tree && hasWorktree(placement)) {
      if (base === old.base) return notices;
      work.head = old.head;
    }
    const proposal = await propose(holder, base, work);
    if (proposal || old) this.ledger.record({ type: 'proposed', id: run.id, proposal });
    if (!proposal) await retire(holder, old);
    if (!proposal && old) await forget(holder);
    return notices;
  }

  /** A run once nothing else is working on its proposal, with any edits that were made in its worktree since. */
  refreshed(id: string): Promise<Run> {
    return this.#exclusive(id, async (run) => run);
  }

  /** Checks a pending proposal out again if its worktree has been deleted. */
  async makeWhole(run: Run): Promise<void> {
    const { placement } = run;
    const proposal = pendingProposal(run);
    if (!placement || !proposal || hasWorktree(placement)) return;
    await this.refreshed(run.id);
  }

  accept(id: string, paths?: string[]): Promise<Accepted> {
    return this.withPending(id, (found) => this.apply(found, paths ? chosenFiles(found, paths) : found.proposal.files));
  }

  /** Merges a child's changes into its parent's worktree. On a conflict they stay a proposal. */
  mergeInto(parent: Placement, id: string): Promise<Accepted> {
    return this.withPending(id, (found) => this.apply(found, found.proposal.files, parent));
  }

  /** Makes a discarded or superseded proposal pending again, with its branch and worktree. */
  restore(id: string): Promise<void> {
    return this.#exclusive(id, async (run) => {
      if (!isRestorable(run)) throw new Refusal(`"${run.title}" has no discarded changes to restore.`);
      this.ledger.record({ type: 'restored', id });
      await this.collect(run);
    });
  }

  /** Runs `work` on a proposal that is up to date, while nothing else works on it. */
  async withPending<T>(id: string, work: (found: Pending) => Promise<T>): Promise<T> {
    const outcome = await this.#exclusive(id, (run) => work(pendingOf(run)));
    // Whatever was accepted is no longer new in the proposals that hold it too.
    await Promise.allSettled(grownFrom(this.ledger, this.ledger.get(id)).map((later) => this.refreshed(later.id)));
    return outcome;
  }

  /** Does nothing if the run has no pending proposal. */
  discard(id: string): Promise<void> {
    return this.#exclusive(id, async (run) => {
      if (pendingProposal(run)) await this.settle(pendingOf(run), 'discarded');
    });
  }

  /** Withdraws a proposal that a later one holds or replaces. It is left if it is no longer at `head`. */
  async supersede(id: string, head: string | undefined): Promise<void> {
    const withdraw = async (run: Run): Promise<void> => {
      if (head && pendingProposal(run)?.head === head) await this.settle(pendingOf(run), 'superseded');
    };
    await this.#exclusive(id, withdraw).catch(() => {});
  }

  async patch(id: string, paths?: string[]): Promise<string> {
    const found = pendingOf(await this.refreshed(id));
    const chosen = paths && chosenFiles(found, paths).map(({ path }) => path);
    return patchBetween(found.placement.repository, found.proposal.base, found.proposal.head, { paths: chosen });
  }

  /** Finishes what a crash left half done, and lets go of proposals that were settled long ago. */
  async tidy(run: Run): Promise<void> {
    const { placement, proposal } = run;
    if (isUncollected(run)) await this.refreshed(run.id);
    if (!placement || !proposal || isActive(run)) return;
    const holder = holderOf(run, placement);
    if (!run.fate) {
      if (proposal.files.length === 0) await this.settle({ run, placement, proposal }, 'accepted');
    } else if (hasWorktree(placement)) {
      await retire(holder, proposal);
    } else if (Date.now() - (run.settledAt ?? 0) > KEEP_SETTLED_MS) {
      await forget(holder);
      this.ledger.record({ type: 'forgotten', id: run.id });
    }
  }

  /** Only within `withPending`, as is `settle`. */
  async apply(found: Pending, files: ChangedFile[], into?: Placement): Promise<Accepted> {
    const { run, placement, proposal } = found;
    const target = into ? worktreeAt(into.repository, into.worktreePath) : placement.repository;
    const outcome = await applyFiles(target, into ? diskStore(this.store.encodingOf) : this.store, files);
    if (outcome.applied.length === 0) return outcome;
    const all = files.length === proposal.files.length;
    let { base } = proposal;
    if (!all) {
      const entries = files.map(({ path, after }) => ({ path, blob: after }));
      base = await commitEntries(placement.repository, base, entries, 'Accepted files');
      await moveBase(holderOf(run, placement), base);
    }
    this.ledger.record({ type: 'accepted', id: run.id, files, base });
    if (!all) return outcome;
    await this.settle(found, into ? 'merged' : 'accepted');
    for (const earlier of containedIn(this.ledger, run)) await this.supersede(earlier.id, earlier.proposal?.head);
    return outcome;
  }

  async settle({ run, placement, proposal }: Pending, fate: Fate): Promise<void> {
    this.ledger.record({ type: 'settled', id: run.id, at: Date.now(), fate });
    await retire(holderOf(run, placement), proposal);
  }

  /** Resolves when no accept or discard of this run is under way. */
  async idle(id: string): Promise<void> {
    while (this.#queues.has(id)) await this.#queues.get(id);
  }

  #exclusive<T>(id: string, work: (run: Run) => Promise<T>): Promise<T> {
    const done = (this.#queues.get(id) ?? Promise.resolve()).then(async () => {
      const run = this.ledger.get(id);
      if (isActive(run)) throw new Refusal(`"${run.title}" is still running. Wait for it, or stop it first.`);
      if (pendingProposal(run) || isUncollected(run)) await this.collect(run);
      return work(run);
    });
    const leave = (): void => void (this.#queues.get(id) === queue && this.#queues.delete(id));
    const queue: Promise<void> = done.then(leave, leave);
    this.#queues.set(id, queue);
    return done;
  }
}

/** An ended run whose worktree could not be made into a proposal at the time, as on a full disk. */
function isUncollected(run: Run): boolean {
  const { placement } = run;
  return !isActive(run) && !run.proposal && !!placement && hasWorktree(placement);
}

export function pendingOf(run: Run): Pending {
  const { placement } = run;
  const proposal = pendingProposal(run);
  if (placement && proposal) return { run, placement, proposal };
  throw new Refusal(
    run.fate ? `The changes of "${run.title}" are already ${run.fate}.` : `"${run.title}" has no changes.`,
  );
}

export function chosenFiles({ run, placement, proposal }: Pending, paths: string[]): ChangedFile[] {
  const { root } = placement.repository;
  const byPath = new Map(proposal.files.map((file) => [file.path, file]));
  const files = paths.map((path) => {
    const file = byPath.get(path) ?? byPath.get(shortPath(root, resolve(run.folder, path)));
    if (!file) throw new Refusal(`"${run.title}" has no pending change to ${path}.`);
    return file;
  });
  return [...new Set(files)];
}
