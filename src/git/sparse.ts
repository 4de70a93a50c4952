import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { statIfPresent } from '../files/store.ts';
import { type Checkout, git, gitFields } from './run.ts';

const PATTERNS = join('info', 'sparse-checkout');

/** Starts no process. */
export function mayBeSparse({ gitDir }: Checkout): boolean {
  return !!gitDir && !!statIfPresent(join(gitDir, PATTERNS));
}

/** Makes a new worktree as sparse as `original`, which `git worktree add` does only from 2.36. */
export async function inheritSparseness(original: Required<Checkout>, worktree: Required<Checkout>): Promise<void> {
  if (!mayBeSparse(original) || mayBeSparse(worktree)) return;
  await cp(join(original.gitDir, PATTERNS), join(worktree.gitDir, PATTERNS), { dereference: true });
  const config = ({ gitDir }: Required<Checkout>): string[] => ['config', '--file', join(gitDir, 'config.worktree')];
  const query = [...config(original), '-z', '--bool', '--get-regexp', '^(core|index)\\.sparse'];
  for (const row of await gitFields(original, query, { accept: (code) => code === 1 })) {
    await git(original, [...config(worktree), ...row.split('\n')]);
  }
}

/** Those of `paths` that are absent only because a sparse checkout leaves them out. The user has not deleted them. */
export async function notCheckedOut(checkout: Checkout, paths: string[]): Promise<Set<string>> {
  const absent = mayBeSparse(checkout) ? paths.filter((path) => !statIfPresent(join(checkout.root, path))) : [];
  if (absent.length === 0) return new Set();
  const rows = new Set(await gitFields(checkout, ['ls-files', '-z', '-t']));
  return new Set(absent.filter((path) => rows.has(`S ${path}`)));
}
