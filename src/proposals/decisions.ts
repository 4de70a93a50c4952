import { basename, dirname, join } from 'node:path';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { type Accepted, readSides } from '../changes/accept.ts';
import { type FileHunk, hunksOf } from '../changes/hunks.ts';
import { setAsideUntracked } from '../changes/left-out.ts';
import { realPath } from '../files/paths.ts';
import { type FileState, readFromDisk, writeToDisk } from '../files/store.ts';
import { folderOf, lazyCommitOf, makeWhole } from '../git/lazy.ts';
import { type ChangedFile, commitEntries, writeVariant } from '../git/trees.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Ledger } from '../runs/ledger.ts';
import { holderOf } from '../runs/run.ts';
import type { Accepts } from './accepts.ts';
import { chosenFiles, type Pending, type Proposals, pendingOf } from './proposals.ts';

/** A hunk as it was shown. `version` ties it to one state of its file, so that a stale click cannot hit another. */
export interface HunkRef {
  id: string;
  path: string;
  version: string;
  index: number;
}

export interface ShownHunk extends HunkRef, Pick<FileHunk, 'end' | 'start' | 'baseEnd'> {}

const versionOf = ({ before, after }: ChangedFile): string => `${before?.oid}..${after?.oid}`;

/**
 * Decisions on part of a proposal. Accepting moves its base toward its head, and rejecting moves its head toward
 * its base, so what is left is always an ordinary proposal.
 */
export class Decisions {
  constructor(
    private readonly ledger: Ledger,
    private readonly proposals: Proposals,
    private readonly accepts: Accepts,
  ) {}

  async hunks(id: string, path: string): Promise<ShownHunk[]> {
    const { file, hunks } = await hunksIn(pendingOf(this.ledger.get(id)), path);
    return hunks.map(({ start, end, baseEnd }, index) => ({
      id,
      path,
      version: versionOf(file),
      index,
      start,
      end,
      baseEnd,
    }));
  }

  acceptHunk(ref: HunkRef): Promise<Accepted> {
    return this.proposals.withPending(ref.id, async (found) => {
      const { repository } = found.placement;
      const { file, hunk, isLast } = await chosenHunk(found, ref);
      if (isLast) return this.accepts.takeFiles(found, [file]);
      // A change of mode goes with the first hunk that is accepted.
      const blob = {
        mode: file.after?.mode ?? '',
        oid: await writeVariant(repository, file, hunk.base, hunk.accepted()),
      };
      return this.accepts.takePart(found, { ...file, after: blob });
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
      // A file that comes back must count as tracked, though git would now ignore it.
      await commitEntries(
        found.placement.repository,
        found.proposal.head,
        files.map(({ path, before }) => ({ path, blob: before })),
        found.run.title,
      ),
    );
  }

  /** The worktree is changed too, so that a follow-up does not bring a rejected change back. */
  async #rewrite(
    { run, placement, proposal }: Pending,
    states: [string, FileState | undefined][],
    start?: string,
  ): Promise<void> {
    const names = states.map(([name]) => name);
    const bearsOnIgnored = names.some((name) => basename(name) === '.gitignore');
    const worktree = worktreeAt(placement.repository, placement.worktreePath);
    // A lazy worktree will do if each proposed file is one that was written in it.
    if (bearsOnIgnored || lazyCommitOf(worktree) !== placement.base || folderOf(worktree) !== worktree.root)
      await makeWhole(placement.repository, worktree);
    const changes = states.map(([name, after]) => {
      const path = join(placement.worktreePath, name);
      if (realPath(dirname(path)) !== dirname(path))
        throw new Refusal(`${name} is behind a link in the proposal. Reject that link first.`);
      return { path, before: readFromDisk(path), after };
    });
    try {
      writeToDisk(changes);
    } catch (error) {
      if (!['ENOTEMPTY', 'EEXIST', 'ENOTDIR'].includes(codeOf(error) ?? '')) throw error;
      throw new Refusal('The proposal puts something else in its place. Reject that first.');
    }
    if (bearsOnIgnored) await setAsideUntracked(holderOf(run, placement), names);
    this.ledger.record({ type: 'rejected', id: run.id, head: proposal.head });
    await this.proposals.collect(run, { start });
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
