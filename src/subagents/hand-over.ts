import { makeWhole } from '../git/lazy.ts';
import { neverReuse } from '../git/spares.ts';
import { isWhole, worktreeAt } from '../git/worktree.ts';
import { makeWorkingDirectory, postInWorktree } from '../runs/places.ts';
import { type Run, reviewable } from '../runs/run.ts';
import type { SupervisorParts } from './supervisor.ts';

type Parts = Pick<SupervisorParts, 'platform' | 'ledger' | 'proposals' | 'furnisher'>;

/** Makes the worktrees of those runs that have a proposal whole, before a caller is given their paths. */
export async function handOver(parts: Parts, runs: { id: string }[]): Promise<void> {
  // A repository may have been moved or deleted. Its runs say so when they are used.
  for (const { id } of runs) await complete(parts, parts.ledger.find(id)).catch(() => {});
}

async function complete({ platform, proposals, furnisher }: Parts, run: Run | undefined): Promise<void> {
  const placement = run && reviewable(run) && run.placement;
  if (!placement) return;
  const worktree = worktreeAt(placement.repository, placement.worktreePath);
  if (isWhole(worktree)) return neverReuse(worktree);
  await proposals.withRun(run.id, async () => {
    await makeWhole(placement.repository, worktree);
    if (!isWhole(worktree)) return;
    neverReuse(worktree);
    const post = postInWorktree(platform, run, placement, new AbortController().signal);
    await makeWorkingDirectory(post);
    await furnisher.include(post);
  });
}
