import { Refusal } from '../agent/refusal.ts';
import { type Accepted, applyFiles, readSides, type Sides } from '../changes/accept.ts';
import { moveBase, type Proposal } from '../changes/proposal.ts';
import { diskStore, type FileStore } from '../files/store.ts';
import { type ChangedFile, commitEntries, diffTrees } from '../git/trees.ts';
import { worktreeAt } from '../git/worktree.ts';
import { apartFromSetup } from '../provide/setup.ts';
import type { Ledger } from '../runs/ledger.ts';
import { holderOf, type Placement } from '../runs/run.ts';
import { chosenFiles, type Pending, type Proposals } from './proposals.ts';
import type { Receipts } from './receipts.ts';

/** Takes proposals into the user's files, and out again. */
export class Accepts {
  constructor(
    private readonly ledger: Ledger,
    private readonly proposals: Proposals,
    private readonly receipts: Receipts,
    private readonly store: FileStore,
  ) {}

  accept(id: string, paths?: string[]): Promise<Accepted> {
    return this.proposals.withPending(id, (found) =>
      this.takeFiles(found, paths ? chosenFiles(found, paths) : found.proposal.files),
    );
  }

  /** Accepts one file as the user has merged it by hand: `base` is their text when they began, and `head` the result. */
  acceptMerged(id: string, sides: Sides, proposedOid: string | undefined): Promise<Accepted> {
    return this.proposals.withPending(id, (found) => {
      const files = chosenFiles(found, [sides.path]);
      if (files[0]?.after?.oid !== proposedOid)
        throw new Refusal('The proposal has changed since this merge began. Open the merge editor again.');
      return this.takeFiles(found, files, [sides]);
    });
  }

  /** Merges a child's changes into its parent's worktree. On a conflict they stay a proposal. */
  mergeInto({ repository, worktreePath }: Placement, id: string): Promise<Accepted> {
    return this.proposals.withPending(id, async (found) => {
      const { files, base } = found.proposal;
      const parent = worktreeAt(repository, worktreePath);
      const outcome = await apartFromSetup(parent, () => applyFiles(parent, diskStore(this.store.encodingOf), files));
      if (outcome.conflicts.length > 0) return outcome;
      this.ledger.record({ type: 'accepted', id, files, base });
      await this.proposals.settle(found, 'merged');
      return outcome;
    });
  }

  async takeFiles(found: Pending, files: ChangedFile[], merged?: Sides[]): Promise<Accepted> {
    if (files.length === 0) return { applied: [], conflicts: [] };
    const { run, placement, proposal } = found;
    const { repository } = placement;
    const all = files.length === proposal.files.length;
    const sides = merged ?? (await readSides(repository, files));
    const outcome = await this.receipts.write(run, repository, sides, async (receipt) => {
      const base = all ? proposal.base : await baseWith(found, files, 'after');
      return { type: 'accepted', id: run.id, files, base, receipt };
    });
    if (all && outcome.conflicts.length === 0) await this.proposals.settle(found, 'accepted');
    return outcome;
  }

  /** `part` leads from a file's base to the base with some of its changes. */
  async takePart(found: Pending, part: ChangedFile): Promise<Accepted> {
    const { run, placement } = found;
    const { repository } = placement;
    return this.receipts.write(run, repository, await readSides(repository, [part]), async (receipt) => {
      return { type: 'hunk_accepted', id: run.id, part, proposal: await rebased(found, [part], 'after'), receipt };
    });
  }

  /** Takes a run's last accept out of the user's files and back into its proposal. All or nothing, like an accept. */
  async undo(id: string): Promise<Accepted> {
    const outcome = await this.proposals.withRun(id, async (run) => {
      const { placement, proposal } = run;
      const last = run.undoable.at(-1);
      if (!last || !placement || !proposal) throw new Refusal(`"${run.title}" has no accept to undo.`);
      const files = run.taken.slice(last.takenBefore);
      const sides = await this.receipts.reversalOf(run, last.receipt);
      const undone = await this.receipts.write(run, placement.repository, sides, async () => {
        return { type: 'undone', id, proposal: await rebased({ run, placement, proposal }, files, 'before') };
      });
      if (undone.conflicts.length === 0 && !run.fate) await this.proposals.collect(run);
      return undone;
    });
    await this.proposals.refreshGrownFrom(id);
    return outcome;
  }
}

/** Moves a proposal's base to one side of `files`. The old base stays in the new one's history. */
async function baseWith(found: Pending, files: ChangedFile[], side: 'before' | 'after'): Promise<string> {
  const { run, placement, proposal } = found;
  const entries = files.map((file) => ({ path: file.path, blob: file[side] }));
  const base = await commitEntries(placement.repository, proposal.base, entries, side === 'after' ? 'Accept' : 'Undo');
  await moveBase(holderOf(run, placement), base);
  return base;
}

async function rebased(found: Pending, files: ChangedFile[], side: 'before' | 'after'): Promise<Proposal> {
  const base = await baseWith(found, files, side);
  return { ...found.proposal, base, files: await diffTrees(found.placement.repository, base, found.proposal.head) };
}
