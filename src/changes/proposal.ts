import { readdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { readFromDisk, statIfPresent } from '../files/store.ts';
import { lazyCommitOf, writeLazyWorktree } from '../git/lazy.ts';
import { deleteBranch, findBranch, type Repository, updateRefs } from '../git/repository.ts';
import { git } from '../git/run.ts';
import { writeWorktree } from '../git/snapshot.ts';
import { ChangedFile, commitTree, diffTrees } from '../git/trees.ts';
import { addWorktree, attachWorktree, isWhole, removeWorktree, worktreeAt } from '../git/worktree.ts';

/** Two commits and what differs between them. Accepting part of it moves `base` toward `head`. */
export const Proposal = z.object({
  base: z.string(),
  head: z.string(),
  tree: z.string(),
  branch: z.string(),
  files: z.array(ChangedFile),
});
export type Proposal = z.infer<typeof Proposal>;

/** Where a run's work is kept. */
export interface Holder {
  id: string;
  title: string;
  repository: Repository;
  worktreePath: string;
}

function refsOf({ id }: Pick<Holder, 'id'>): { base: string; head: string } {
  return { base: `refs/offshoot/${id}/base`, head: `refs/offshoot/${id}/head` };
}

export interface Work {
  tree: string;
  /** A commit of that tree, if there is one already. */
  head?: string;
  /** The commit that it grew from, which a new one keeps as its parent. */
  start: string;
  submodules: string[];
  tooLarge: string[];
  /** Of a lazy worktree: the written files that git ignores. */
  ignored?: string[];
  /** Git no longer knows its worktree, so nothing that is there was read. */
  isUnread?: boolean;
}

/** What a run has made since `start`: its worktree's files or, if the worktree is gone, what its branch holds. */
export async function workOf(
  { repository, worktreePath, title }: Holder,
  start: string,
  branch?: string,
): Promise<Work> {
  const worktree = worktreeAt(repository, worktreePath);
  if (isWhole(worktree)) return { start, ...(await writeWorktree(worktree, start)) };
  const commit = lazyCommitOf(worktree);
  if (commit) {
    const { head, ...rest } = await writeLazyWorktree(worktree, { commit, tracked: start, message: title });
    return { start, head: commit === start ? head : undefined, ...rest, submodules: [], tooLarge: [] };
  }
  const { tip, checkedOutIn } = branch ? await findBranch(repository, branch) : { tip: '', checkedOutIn: '' };
  if (checkedOutIn && resolve(checkedOutIn) !== worktreePath) {
    throw new Refusal(`${branch} is checked out in ${checkedOutIn}. Switch to another branch there first.`);
  }
  const head = tip || start;
  return {
    start,
    head,
    tree: await git(repository, ['rev-parse', `${head}^{tree}`]),
    submodules: [],
    tooLarge: [],
    isUnread: true,
  };
}

/** Makes `work` a proposal against `base`, on a branch in its worktree; nothing if the two are the same. */
export async function propose(holder: Holder, base: string, work: Work): Promise<Proposal | undefined> {
  const { tree } = work;
  const { repository, worktreePath } = holder;
  const files = await diffTrees(repository, base, tree);
  if (files.length === 0) return undefined;
  const head = work.head ?? (await commitTree(repository, tree, work.start, holder.title));
  const refs = refsOf(holder);
  const hold = async (branch: string): Promise<string> => {
    await updateRefs(repository, { [refs.base]: base, [refs.head]: head, [`refs/heads/${branch}`]: head });
    return branch;
  };
  const name = `${slug(holder.title)}-${holder.id}`;
  // Git has no room for `offshoot/…` beside a branch that is called `offshoot`.
  const branch = await hold(`offshoot/${name}`).catch(() => hold(`offshoot-${name}`));
  const worktree = worktreeAt(repository, worktreePath);
  if (!isWhole(worktree) && !lazyCommitOf(worktree)) await addWorktree(repository, worktreePath, head);
  await attachWorktree(worktree, branch);
  return { base, head, tree, branch, files };
}

/** Someone who looks at another commit in a proposal's worktree is not proposing that commit. */
export function checkOnBranch({ repository, worktreePath }: Holder, { branch }: Proposal): void {
  const head = readFromDisk(join(worktreeAt(repository, worktreePath).gitDir, 'HEAD'))
    ?.bytes.toString()
    .trim();
  // With reftable, the file always names a branch called .invalid.
  if (
    head &&
    head !== `ref: refs/heads/${branch}` &&
    !head.endsWith('/.invalid') &&
    isWhole(worktreeAt(repository, worktreePath))
  )
    throw new Refusal(
      `The proposal's worktree is on another commit. Run "git switch ${branch}" in ${worktreePath} first.`,
    );
}

function slug(title: string): string {
  const words = title
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .match(/[a-z0-9]+/g) ?? ['change'];
  return words.slice(0, 5).join('-').slice(0, 40);
}

export function moveBase(holder: Holder, base: string): Promise<void> {
  return updateRefs(holder.repository, { [refsOf(holder).base]: base });
}

/** Removes the worktree and the branch. The two commits stay under their refs. */
export function retire({ repository, worktreePath }: Holder, proposal: Proposal | undefined): Promise<void> {
  // The folder goes last, so that after a crash it shows that the rest is still to do.
  const between = proposal && (() => deleteBranch(repository, proposal.branch));
  return removeWorktree(repository, worktreePath, { reuse: true, between });
}

/** Removes the locks on a run's own refs and worktree, which git leaves if it is killed along with its window. */
export async function unlock({ id, repository, worktreePath }: Holder): Promise<void> {
  const refs = (folder: string): string => join(repository.commonDir, 'refs', folder);
  const places: [string, string][] = [
    [worktreeAt(repository, worktreePath).gitDir, '.lock'],
    [refs(`offshoot/${id}`), '.lock'],
    [refs('heads/offshoot'), `-${id}.lock`],
    [refs('heads'), `-${id}.lock`],
  ];
  for (const [folder, ending] of places) {
    for (const name of await readdir(folder).catch(() => []))
      if (name.endsWith(ending)) await rm(join(folder, name), { force: true });
  }
}

/** Lets git collect the commits of these runs, in the repositories that are still there. */
export async function forget(holders: Pick<Holder, 'id' | 'repository'>[]): Promise<void> {
  for (const [commonDir, repository] of new Map(holders.map(({ repository }) => [repository.commonDir, repository]))) {
    const refs = holders.flatMap((each) =>
      each.repository.commonDir === commonDir ? Object.values(refsOf(each)) : [],
    );
    if (statIfPresent(repository.root) && statIfPresent(commonDir))
      await updateRefs(repository, Object.fromEntries(refs.map((ref) => [ref, undefined])));
  }
}
