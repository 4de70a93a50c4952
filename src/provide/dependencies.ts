import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { ignoredAmong } from '../git/snapshot.ts';
import { type CopyOptions, inTurn, runCopier } from './copier-process.ts';
import { environmentFor } from './environment.ts';
import { ignoredIn, outermost } from './ignored.ts';
import { installsAt, isDependency, isVenv } from './kinds.ts';
import { realIfPresent } from './moves.ts';
import type { Copy } from './protocol.ts';

interface DependencyOptions extends CopyOptions {
  /** The environment that commands would otherwise have. */
  env: NodeJS.ProcessEnv;
  /** Makes the copies equal to the user's again. Without it, a copy that was once whole is left alone. */
  refresh?: boolean;
}

/** How far each copy has got. One is `adding` to what the agent wrote there, or `mirroring` over what it finds. */
const Progress = z.array(z.tuple([z.string(), z.enum(['adding', 'mirroring', 'whole'])]));
type Progress = Map<string, z.infer<typeof Progress>[number][1]>;

/**
 * Gives a worktree its own copy of each of the user's installed dependencies. Resolves to notices, and to the
 * variables that its commands need on top of `env`.
 */
export async function provideDependencies(
  options: DependencyOptions,
): Promise<{ notices: string[]; env: Record<string, string> }> {
  const { origin, worktree, env, signal } = options;
  // Git's own failure, when it is stopped, would hide why.
  const found = await findDependencies(options).finally(() => signal.throwIfAborted());
  const isDone = readProgress(options) && plan(options, found).size === 0;
  const copied = isDone ? [] : await inTurn(options, () => copy(options, found));
  const venvs = found.filter((path) => isVenv(join(worktree.root, path)));
  const environment = environmentFor(origin.root, worktree.root, venvs, env);
  return { notices: [...copied, ...environment.notices], env: environment.env };
}

async function findDependencies({ origin, env, signal }: DependencyOptions): Promise<string[]> {
  // The active environment may be deep in an ignored folder, as direnv's is.
  const active = env.VIRTUAL_ENV && realIfPresent(env.VIRTUAL_ENV);
  const inside = active && active !== origin.root && isInside(origin.root, active);
  const ignored = [
    ...(await ignoredIn(origin, signal)).flatMap((path) => installsAt(origin.root, path)),
    ...(await ignoredAmong(origin, inside ? [shortPath(origin.root, active)] : [])),
  ];
  return outermost(ignored, (path) => isDependency(origin.root, path));
}

/** The copies that are still to make, and how. */
function plan(options: DependencyOptions, found: string[]): Progress {
  const progress = readProgress(options);
  const todo: Progress = new Map();
  for (const path of new Set([...found, ...(progress?.keys() ?? [])])) {
    const state = progress?.get(path);
    if (options.refresh) todo.set(path, 'mirroring');
    else if (state === 'whole') continue;
    else if (state) todo.set(path, state);
    else if (!statIfPresent(join(options.worktree.root, path))) todo.set(path, 'mirroring');
    // Before the first command, what is there can only be single files. After it, it is the agent's own install.
    else if (!progress) todo.set(path, 'adding');
  }
  return todo;
}

async function copy(options: DependencyOptions, found: string[]): Promise<string[]> {
  const todo = plan(options, found);
  const progress: Progress = new Map([...(readProgress(options) ?? []), ...todo]);
  writeProgress(options, progress);
  if (todo.size === 0) return [];
  const copies = [...todo].map(([path, state]): Copy => {
    const manifest = join(recordsOf(options), createHash('sha256').update(path).digest('hex'));
    return state === 'adding' ? { path } : { path, manifest };
  });
  const notices = await runCopier(options, copies, found);
  for (const path of todo.keys()) {
    if (found.includes(path)) progress.set(path, 'whole');
    else progress.delete(path);
  }
  writeProgress(options, progress);
  return notices;
}

// The records are in the worktree's git directory, which an agent cannot write and which goes when the worktree does.

export const recordsOf = ({ worktree }: Pick<CopyOptions, 'worktree'>): string =>
  join(worktree.gitDir, 'offshoot-copies');

function readProgress(options: CopyOptions): Progress | undefined {
  const file = join(recordsOf(options), 'progress.json');
  return existsSync(file) ? new Map(Progress.parse(JSON.parse(readFileSync(file, 'utf8')))) : undefined;
}

function writeProgress(options: CopyOptions, progress: Progress): void {
  const file = join(recordsOf(options), 'progress.json');
  try {
    mkdirSync(recordsOf(options), { recursive: true });
    writeFileSync(`${file}.new`, JSON.stringify([...progress]));
    renameSync(`${file}.new`, file);
  } catch (error) {
    if (codeOf(error) !== 'ENOSPC') throw error;
    throw new Refusal("The repository's disk is full. Free some space and try again.");
  }
}
