import { Refusal } from '../agent/refusal.ts';
import { mergeOnto } from '../changes/onto.ts';
import { commitAsUser, createBranch } from '../git/branch.ts';
import { headOf } from '../git/trees.ts';
import { firstFew } from '../session/labels.ts';
import type { Pending } from './proposals.ts';

/** Makes a branch from HEAD with one commit: what is left of the proposal, and nothing of the user's unfinished work. */
export async function commitToBranch({ run, placement, proposal }: Pending, name: string): Promise<void> {
  const { repository } = placement;
  const head = await headOf(repository);
  if (!head) throw new Refusal('This repository has no commit for a branch to start from.');
  const { entries, conflicts } = await mergeOnto(repository, head, proposal.files);
  // What it did with a file that HEAD lacks, such as moving it, is made of the user's unfinished work.
  const changed = new Set(entries.map(({ path }) => path));
  conflicts.push(
    ...proposal.files.flatMap(({ path, after }) =>
      after || changed.has(path) || conflicts.includes(path) ? [] : path,
    ),
  );
  if (conflicts.length > 0) {
    throw new Refusal(
      `The changes to ${firstFew(conflicts)} cannot be made on HEAD alone: they rest on work that is not committed, ` +
        'clash with a newer commit, or are in a submodule. Commit that work, or accept or reject those files, first.',
    );
  }
  if (entries.length === 0) throw new Refusal('HEAD already holds these changes.');
  await createBranch(repository, name, await commitAsUser(repository, head, entries, run.title));
}
