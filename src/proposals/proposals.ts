import { resolve } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { giveWay, keyedQueue } from '../agent/turns.ts';
import { keepLeftOut } from '../changes/left-out.ts';
import { checkOnBranch, forget, type Proposal, propose, retire, unlock, workOf } from '../changes/proposal.ts';
import { shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import type { ChangedFile } from '../git/trees.ts';
import type { Ledger } from '../runs/ledger.ts';
import {
  type Fate,
  hasWorktree,
  holderOf,
  isActive,
  isRestorable,
  type Placement,
  pendingProposal,
  type Run,
} from '../runs/run.ts';
import { baseAfterAccepts, containedIn, grownFrom } from './lineage.ts';
import type { Receipts } from './receipts.ts';

const KEEP_SETTLED_MS = 30 * 24 * 3600_000;

/** A proposal that is up to date and that nothing else is working on, for as long as `withPending` lends it. */
export interface Pending {
  run: Run;
  placement: Placement;
  proposal: Proposal;
}

/** What becomes of runs' changes, from the end of a run until they are settled. */
export class Proposals {
  readonly #inTurn = keyedQueue();

  constructor(
    private readonly ledger: Ledger,
    private readonly receipts: Receipts,
    private readonly warn: (message: string) => void,
  ) {}

  /** Turns what is in a run's worktree into its proposal, or cleans up if that is nothing. Gives notices. */
  async collect(
    run: Run,
    { untouched = false, written = [], ...given }: { untouched?: boolean; written?: string[]; start?: string } = {},
  ): Promise<string[]> {
    const { placement } = run;
    if (!placement) return [];
    const holder = holderOf(run, placement);
    const old = pendingProposal(run);
    const base = await baseAfterAccepts(this.ledger, run, placement, old?.base ?? placement.base);
    const start = given.start ?? old?.head ?? placement.start;
    if (run.scratch || (untouched && base === start)) {
      await retire(holder, old);
      return [];
    }
    const work = await workOf(holder, start, old?.branch);
    if (old && old.tree !== work.tree && !isActive(run)) checkOnBranch(holder, old);
    const notices = await keepLeftOut(holder, written, work);
    if (old?.tree === work.tree && hasWorktree(placement)) {
      if (base === old.base) return notices;
      work.head = old.head;
    }
    const proposal = await propose(holder, base, work);
    if (proposal) this.ledger.record({ type: 'proposed', id: run.id, proposal });
    // Nothing is left of it, and what it was stays to be restored.
    else if (old)
      await this.settle({ run, placement, proposal: old }, old.tree === work.tree ? 'superseded' : 'discarded');
    else await retire(holder, undefined);
    return notices;
  }

  /** A run once nothing else is working on its proposal, with any edits that were made in its worktree since. */
  refreshed(id: string): Promise<Run> {
    return this.withRun(id, async (run) => run);
  }

  /** Makes a discarded or superseded proposal pending again, with its branch and worktree. */
  restore(id: string): Promise<void> {
    return this.withRun(id, async (run) => {
      if (!isRestorable(run)) throw new Refusal(`"${run.title}" has no discarded changes to restore.`);
      this.ledger.record({ type: 'restored', id });
      await this.collect(run);
    });
  }

  /** Runs `work` on a proposal that is up to date, while nothing else works on it. */
  async withPending<T>(id: string, work: (found: Pending) => Promise<T>): Promise<T> {
    const outcome = await this.withRun(id, (run) => work(pendingOf(run)));
    await this.refreshGrownFrom(id);
    return outcome;
  }

  /** Whatever is accepted of a run is no longer new in the proposals that hold it too, and is again once undone. */
  async refreshGrownFrom(id: string): Promise<void> {
    await Promise.allSettled(grownFrom(this.ledger, this.ledger.get(id)).map((later) => this.refreshed(later.id)));
  }

  /** Does nothing if the run has no pending proposal. */
  discard(id: string): Promise<void> {
    return this.withRun(id, async (run) => {
      if (pendingProposal(run)) await this.settle(pendingOf(run), 'discarded');
    });
  }

  /** Withdraws a proposal that a later one holds or replaces. It is left if it is no longer at `head`. */
  async supersede(id: string, head: string | undefined): Promise<void> {
    const withdraw = async (run: Run): Promise<void> => {
      if (head && pendingProposal(run)?.head === head) await this.settle(pendingOf(run), 'superseded');
    };
    await this.withRun(id, withdraw).catch(() => {});
  }

  /** Finishes what a crash left half done. Never rejects. */
  async recover(): Promise<void> {
    // A repository may have been moved or deleted since. Its runs stay as they are, and say so if they are used.
    for (const run of this.ledger.all()) {
      await giveWay();
      await this.#recover(run).catch(() => {});
    }
  }

  async #recover(run: Run): Promise<void> {
    const { placement, proposal } = run;
    if (!placement || isActive(run)) return;
    if (run.writing || isUncollected(run) || isAllTaken(run)) await this.refreshed(run.id);
    if (!run.refsIn || pendingProposal(run) || !statIfPresent(placement.worktreePath)) return;
    const holder = holderOf(run, placement);
    await unlock(holder);
    await retire(holder, proposal);
  }

  /** Lets go of the proposals that were settled long ago. One that fails waits for the next time. */
  async expire(): Promise<void> {
    for (const { id } of this.ledger.all().filter(isExpired))
      await this.#inTurn(id, () => this.#expire(id)).catch(() => {});
  }

  /** Any window may have restored, undone or resumed it meanwhile, so the ledger is read again before each step. */
  async #expire(id: string): Promise<void> {
    const run = this.ledger.get(id);
    if (isExpired(run)) await this.release([run]);
    if (isExpired(this.ledger.get(id))) this.ledger.record({ type: 'forgotten', id });
  }

  /** Deletes the refs and receipts by which the changes of these runs could be restored or undone. */
  async release(runs: Run[]): Promise<void> {
    await forget(runs.flatMap(({ id, refsIn }) => (refsIn ? { id, repository: refsIn } : [])));
    for (const run of runs) await this.receipts.forget(run);
  }

  async settle({ run, placement, proposal }: Pending, fate: Fate): Promise<void> {
    const holds = fate === 'accepted' || fate === 'merged' ? containedIn(this.ledger, run) : [];
    for (const earlier of holds) await this.supersede(earlier.id, earlier.proposal?.head);
    this.ledger.record({ type: 'settled', id: run.id, at: Date.now(), fate });
    await retire(holderOf(run, placement), proposal);
  }

  /** Whether this window is working on a run's changes, which the ledger may not show yet. */
  isBusy(id: string): boolean {
    return this.#inTurn.isBusy(id);
  }

  /** Runs `work` on an ended run, while nothing else works on its changes. */
  withRun<T>(id: string, work: (run: Run) => Promise<T>): Promise<T> {
    return this.#inTurn(id, async () => {
      const run = this.ledger.get(id);
      if (isActive(run)) throw new Refusal(`"${run.title}" is still running. Wait for it, or stop it first.`);
      await this.receipts.recover(run);
      if (isAllTaken(run)) await this.settle(pendingOf(run), 'accepted');
      const notices = pendingProposal(run) || isUncollected(run) ? await this.collect(run) : [];
      for (const notice of notices) if (!run.notices.includes(notice)) this.warn(`"${run.title}": ${notice}`);
      return work(run);
    });
  }
}

function isExpired(run: Run): boolean {
  const { refsIn, writing, settledAt, endedAt = 0 } = run;
  const isSettled = !isActive(run) && !pendingProposal(run) && !writing;
  return !!refsIn && isSettled && Date.now() - (settledAt ?? endedAt) > KEEP_SETTLED_MS;
}

/** An ended run whose worktree could not be made into a proposal at the time, as on a full disk. */
function isUncollected(run: Run): boolean {
  const { placement } = run;
  return !isActive(run) && !run.proposal && !!placement && hasWorktree(placement);
}

/** Accepted whole, by a window that ended before it could settle the proposal. */
function isAllTaken(run: Run): boolean {
  return pendingProposal(run)?.files.length === 0;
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
