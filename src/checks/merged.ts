import { Refusal } from '../agent/refusal.ts';
import { mergeOnto } from '../changes/onto.ts';
import { git } from '../git/run.ts';
import { commitEntries } from '../git/trees.ts';
import type { Pending } from '../proposals/proposals.ts';
import { firstFew } from '../session/labels.ts';

/** What the user would have after accepting `chosen`, as a commit on top of the snapshot of what they have now. */
export async function mergedState(snapshot: string, chosen: Pending[]): Promise<{ commit: string; tree: string }> {
  let [commit, tree] = [snapshot, ''];
  for (const { run, placement, proposal } of chosen) {
    const { repository } = placement;
    const { entries, conflicts } = await mergeOnto(repository, commit, proposal.files);
    if (conflicts.length > 0) throw new Refusal(`"${run.title}" has a conflict in ${firstFew(conflicts)}.`);
    commit = await commitEntries(repository, commit, entries, run.title);
    tree = await git(repository, ['rev-parse', `${commit}^{tree}`]);
  }
  return { commit, tree };
}
