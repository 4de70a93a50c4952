import { dirname, join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { type Accepted, applyFiles, readSides } from '../changes/accept.ts';
import { type FileHunk, hunksOf } from '../changes/hunks.ts';
import { moveBase } from '../changes/proposal.ts';
import { realPath } from '../files/paths.ts';
import { type FileState, type FileStore, readFromDisk, writeToDisk } from '../files/store.ts';
import { type ChangedFile, commitEntries, diffTrees, writeBlob } from '../git/trees.ts';
import type { Ledger } from './ledger.ts';
import { chosenFiles, type Pending, type Proposals, pendingOf } from './proposals.ts';
import { holderOf } from './run.ts';

/** A hunk as it was shown. `version` ties it to one state of its file, so that a stale click cannot hit another. */
export interface HunkRef {
  id: string;
  path: string;
  version: string;
  index: number;
}

export interface ShownHunk extends HunkRef, Pick<FileHunk, 'start' | 'end'> {}

const versionOf = ({ before, after }: ChangedFile): string => `${before?.oid}..${after?.oid}`;

/**
 * Decisions on part of a proposal. Accepting moves its base toward its head, and rejecting moves its head toward
 * its base, so what is left is always an ordinary proposal.
 */
export class Decisions {
  constructor(
    private readonly ledger: Ledger,
    private readonly proposals: Proposals,
    private readonly store: FileStore,
  ) {}

  async hunks(id: string, path: string): Promise<ShownHunk[]> {
    const { file, hunks } = await hunksIn(pendingOf(this.ledger.get(id)), path);
    return hunks.map(({ start, end }, index) => ({ id, path, version: versionOf(file), index, start, end }));
  }

  acceptHunk(ref: HunkRef): Promise<Accepted> {
    return this.proposals.withPending(ref.id, async (found) => {
      const { run, placement, proposal } = found;
      const { repository } = placement;
      const { file, hunk, isLast } = await chosenHunk(found, ref);
      if (isLast) return this.proposals.apply(found, [file]);
      const blob = {
        mode: file.before?.mode ?? '',
        oid: await writeBlob(repository, file.path, hunk.accepted().bytes),
      };
      const outcome = await applyFiles(repository, this.store, [{ ...file, after: blob }]);
      if (outcome.conflicts.length > 0) return outcome;
      const base = await commitEntries(repository, proposal.base, [{ path: file.path, blob }], 'Accepted change');
      await moveBase(holderOf(run, placement), base);
      const files = await diffTrees(repository, base, proposal.head);
      this.ledger.record({ type: 'trimmed', id: run.id, by: 'accepting', proposal: { ...proposal, base, files } });
      return outcome;
    });
  }

  rejectHunk(ref: HunkRef): Promise<void> {
    return this.proposals.withPending(ref.id, async (found) => {
      const { file, hunk, isLast } = await chosenHunk(found, ref);
      await (isLast ? this.#rejectFiles(found, [file]) : this.#rewrite(found, [[file.path, hunk.rejected()]]));
    });
  }

  rejectFiles(id: string, paths: string[]): Promise<void> {
    return this.proposals.withPending(id, (found) => this.#rejectFiles(found, chosenFiles(found, paths)));
  }

  async #rejectFiles(found: Pending, files: ChangedFile[]): Promise<void> {
    // With nothing left, it is a discard, which can be taken back.
    if (files.length === found.proposal.files.length) return this.proposals.settle(found, 'discarded');
    const sides = await readSides(found.placement.repository, files);
    return this.#rewrite(
      found,
      files.map(({ path }, at) => [path, sides[at]?.base]),
    );
  }

  /** The worktree is changed too, so that a follow-up does not bring a rejected change back. */
  async #rewrite({ run, placement }: Pending, states: [string, FileState | undefined][]): Promise<void> {
    const changes = states.map(([name, after]) => {
      const path = join(placement.worktreePath, name);
      if (realPath(dirname(path)) !== dirname(path))
        throw new Refusal(`${name} is behind a link in the proposal. Reject that link first.`);
      return { path, before: readFromDisk(path), after };
    });
    writeToDisk(changes);
    await this.proposals.collect(run);
    this.ledger.record({ type: 'trimmed', id: run.id, by: 'rejecting' });
  }
}

async function hunksIn(found: Pending, path: string): Promise<{ file: ChangedFile; hunks: FileHunk[] }> {
  const [file] = chosenFiles(found, [path]) as [ChangedFile];
  const [sides = { path }] = await readSides(found.placement.repository, [file]);
  return { file, hunks: hunksOf(sides) };
}

async function chosenHunk(
  found: Pending,
  ref: HunkRef,
): Promise<{ file: ChangedFile; hunk: FileHunk; isLast: boolean }> {
  const { file, hunks } = await hunksIn(found, ref.path);
  const hunk = versionOf(file) === ref.version ? hunks[ref.index] : undefined;
  if (!hunk) throw new Refusal('The proposal has changed since that was shown. Look at it again.');
  return { file, hunk, isLast: hunks.length === 1 };
}
