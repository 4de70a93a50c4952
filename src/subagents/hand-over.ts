import { makeWhole } from '../git/lazy.ts';
import { isWhole, worktreeAt } from '../git/worktree.ts';
import { makeWorkingDirectory, postInWorktree } from './places.ts';
import { reviewable } from './run.ts';
import type { SupervisorParts } from './supervisor.ts';

type Parts = Pick<SupervisorParts, 'platform' | 'ledger' | 'proposals' | 'furnisher'>;

/** Makes the worktrees of those runs that have a proposal whole, before a caller is given their paths. Never rejects. */
export async function handOver(
  { platform, ledger, proposals, furnisher }: Parts,
  runs: { id: string }[],
): Promise<void> {
  const handed = runs.map(async ({ id }) => {
    const run = ledger.find(id);
    if (!run?.placement || !reviewable(run)) return;
    const { repository, worktreePath } = run.placement;
    const worktree = worktreeAt(repository, worktreePath);
    if (isWhole(worktree)) return;
    await proposals.withRun(id, () => makeWhole(repository, worktree));
    const post = postInWorktree(platform, run, { repository, worktreePath }, new AbortController().signal);
    if (!isWhole(worktree)) return;
    await makeWorkingDirectory(post);
    await furnisher.include(post);
  });
  await Promise.allSettled(handed);
}
