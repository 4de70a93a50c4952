import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { statIfPresent } from '../files/store.ts';
import { type Checkout, nulTerminated } from './run.ts';

// The list is in the worktree's git directory, which an agent cannot write and which goes when the worktree does.

const listOf = ({ gitDir }: Required<Checkout>): string => join(gitDir, 'offshoot-provided');

/** The files and folders that were put into a worktree for its commands to use. They are no part of its changes. */
export function providedIn(worktree: Required<Checkout>): string[] {
  return statIfPresent(listOf(worktree)) ? readFileSync(listOf(worktree), 'utf8').split('\0').slice(0, -1) : [];
}

/** `paths` are relative to the worktree, with forward slashes. Mark them before making them. */
export function markProvided(worktree: Required<Checkout>, paths: string[]): void {
  if (paths.length > 0) writeFileSync(listOf(worktree), nulTerminated(paths), { flag: 'a' });
}
