import { join } from 'node:path';
import { takeSnapshot } from '../../src/git/snapshot.ts';
import { addWorktree } from '../../src/git/worktree.ts';
import { newId } from '../../src/runs/ledger.ts';
import { put } from './repository.js';

/** Leaves the proposal that a subagent would by writing `files`, without a model or a process. */
export async function proposeDirectly({ ledger, proposals, platform, lease }, repository, files) {
  const id = newId();
  const { commit } = await takeSnapshot(repository, platform.store);
  const worktreePath = join(platform.storageDir, 'worktrees', `offshoot-${id}`);
  const config = { title: id, agent: 'general', model: '', budget: {}, rights: { tools: [], levelsBelow: 0 } };
  ledger.record({ type: 'created', id, createdAt: 0, folder: repository.root, ...config });
  ledger.record({ type: 'queued', id, window: lease.claim(), origin: {}, budget: {} });
  ledger.record({
    type: 'placed',
    id,
    placement: { repository, worktreePath, base: commit, start: commit },
    notices: [],
  });
  await addWorktree(repository, worktreePath, commit);
  put(worktreePath, files);
  await proposals.collect(ledger.get(id));
  ledger.record({
    type: 'ended',
    id,
    at: 0,
    ending: { status: 'completed' },
    output: '',
    usage: { tokens: 0 },
    notices: [],
  });
  return ledger.get(id);
}
