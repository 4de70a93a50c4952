import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { type Accepted, mergeSides, type Sides } from '../changes/accept.ts';
import { reversalOf, rollBack, saveReceipt } from '../changes/receipt.ts';
import { statIfPresent } from '../files/store.ts';
import type { Checkout } from '../git/run.ts';
import { type Ledger, newId } from '../runs/ledger.ts';
import { runDirOf } from '../runs/places.ts';
import type { Run, RunEvent } from '../runs/run.ts';
import { firstFew } from '../session/labels.ts';
import type { Platform } from '../session/platform.ts';
import type { WindowLease } from '../session/window.ts';

/**
 * Writes to the user's files, with a receipt saved first. The ledger marks the write as open until the event that
 * it was for is recorded, so a crash before that is rolled back, and one after it is not.
 */
export class Receipts {
  constructor(
    private readonly platform: Platform,
    private readonly ledger: Ledger,
    private readonly lease: WindowLease,
  ) {}

  /** Merges `sides` into the user's checkout and, unless they conflict, records `eventFor` the receipt. */
  async write(
    run: Run,
    checkout: Checkout,
    sides: Sides[],
    eventFor: (receipt: string) => Promise<RunEvent>,
  ): Promise<Accepted> {
    const { id } = run;
    const receipt = newId();
    try {
      const outcome = await mergeSides(checkout, this.platform.store, sides, async (changes) => {
        await saveReceipt(this.#fileOf(run, receipt), checkout.root, changes);
        if (!run.writing) this.ledger.record({ type: 'writing', id, writing: { receipt, window: this.lease.claim() } });
      });
      if (outcome.conflicts.length === 0) this.ledger.record(await eventFor(receipt));
      else if (run.writing) this.ledger.record({ type: 'writing', id });
      return outcome;
    } finally {
      await this.recover(run);
    }
  }

  reversalOf(run: Run, receipt: string): Promise<Sides[]> {
    return reversalOf(this.#fileOf(run, receipt));
  }

  /** Rolls back a write that was left open. */
  async recover(run: Run): Promise<void> {
    const { id, title, writing, placement } = run;
    if (!writing || !placement) return;
    if (writing.window !== this.lease.id && this.lease.isAlive(writing.window))
      throw new Refusal(`Another window is accepting "${title}".`);
    const file = this.#fileOf(run, writing.receipt);
    const left = statIfPresent(file) ? await rollBack(file, placement.repository, this.platform.store) : [];
    this.ledger.record({ type: 'writing', id });
    await rm(file, { force: true });
    if (writing.window === this.lease.id) return;
    const except = left.length > 0 ? `, except in ${firstFew(left)}, which you have edited since` : '';
    this.platform.warn(`A change to your files from "${title}" was interrupted. It has been taken back${except}.`);
  }

  forget(run: Run): Promise<void> {
    return rm(runDirOf(this.platform, run.id), { recursive: true, force: true });
  }

  #fileOf({ id }: Run, receipt: string): string {
    return join(runDirOf(this.platform, id), `${receipt}.receipt`);
  }
}
