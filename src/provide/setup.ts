import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { keyedQueue } from '../agent/turns.ts';
import { isInside, realPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { noticeOf } from '../git/notices.ts';
import { markProvided } from '../git/provided.ts';
import type { Repository } from '../git/repository.ts';
import { git, nulTerminated } from '../git/run.ts';
import { withScratch } from '../git/scratch.ts';
import { writeWorktree } from '../git/snapshot.ts';
import { diffTrees, setEntries } from '../git/trees.ts';
import { findSetup } from './setup-files.ts';

const MAX_OUTPUT_CHARS = 2000;

interface SetupOptions {
  origin: Repository;
  worktree: Repository;
  /** Runs the command with these extra variables. If it throws, as it should on abort, the next call runs it again. */
  run(env: Record<string, string>): Promise<{ ok: boolean; output: string }>;
}

const enqueue = keyedQueue();

/** For a write to the worktree that its agent does not wait for, which could be taken for the set-up command's doing. */
export function apartFromSetup<T>({ gitDir }: Repository, work: () => Promise<T>): Promise<T> {
  return enqueue(gitDir, work);
}

/** Runs the set-up command once in a worktree, and keeps what it does out of the changes. Resolves to notices. */
export function runSetup(options: SetupOptions): Promise<string[]> {
  const done = join(options.worktree.gitDir, 'offshoot-set-up');
  return apartFromSetup(options.worktree, async () => {
    if (existsSync(done)) return [];
    const notices = await setUp(options);
    writeFileSync(done, '');
    return notices;
  });
}

async function setUp({ origin, worktree, run }: SetupOptions): Promise<string[]> {
  provideScript(origin, worktree);
  const { tree: before } = await writeWorktree(worktree, 'HEAD');
  writeFileSync(underWayIn(worktree), before);
  const notices: string[] = [];
  try {
    const { ok, output } = await run({
      ROOT_WORKTREE_PATH: origin.root,
      REPO_PATH: origin.root,
      WORKTREE_PATH: worktree.root,
    });
    if (!ok) notices.push(`The worktree's set-up command failed.\n${output.trim().slice(-MAX_OUTPUT_CHARS)}`.trim());
  } finally {
    notices.push(...(await undoSetup(worktree)));
  }
  return notices;
}

/** Holds the tree that the worktree had before the command, until what the command did has been taken back. */
function underWayIn({ gitDir }: Repository): string {
  return join(gitDir, 'offshoot-setting-up');
}

/** Takes a set-up command's doings out of the changes, if a crash has left that undone. Resolves to notices. */
export async function undoSetup(worktree: Repository): Promise<string[]> {
  const record = underWayIn(worktree);
  try {
    const before = existsSync(record) && readFileSync(record, 'utf8');
    if (!before) return [];
    const deleted = (await diffTrees(worktree, 'HEAD', before)).filter(({ after }) => !after).map(({ path }) => path);
    const restored = await undo(worktree, before, new Set(deleted));
    // Putting back a .gitignore can bring more new files into view.
    if (restored.length > 0) await undo(worktree, before, new Set(deleted));
    return noticeOf("The worktree's set-up command changed these files, which were put back", restored);
  } finally {
    // Even after a failure: a later try would take the agent's work since for the command's.
    rmSync(record, { force: true });
  }
}

/** A script that git ignores is not in the worktree yet. */
function provideScript(origin: Repository, worktree: Repository): void {
  const script = findSetup(origin.root)?.script;
  if (!script) return;
  const to = join(worktree.root, script);
  if (statIfPresent(to) || !isInside(realPath(worktree.root), realPath(to))) return;
  markProvided(worktree, [script]);
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(join(origin.root, script), to);
}

/** Marks new files as provided and puts the others back, which it names. The agent had `deleted` some tracked files. */
async function undo(worktree: Repository, before: string, deleted: Set<string>): Promise<string[]> {
  const changes = await diffTrees(worktree, before, (await writeWorktree(worktree, before)).tree);
  const added = changes.filter((file) => !file.before).map(({ path }) => path);
  const revived = added.filter((path) => deleted.has(path));
  const made = added.filter((path) => !deleted.has(path));
  markProvided(worktree, made);
  // A file that the command staged would count as tracked.
  await git(worktree, ['update-index', '--force-remove', '-z', '--stdin'], { input: nulTerminated(made) });
  for (const path of revived) await rm(join(worktree.root, path), { force: true });

  const entries = changes.filter((file) => file.before).map(({ path, before: blob }) => ({ path, blob }));
  await withScratch(async (scratch) => {
    const indexFile = join(scratch, 'index');
    await setEntries(worktree, indexFile, entries);
    await git(worktree, ['checkout-index', '--all', '--force'], { indexFile });
  });
  return [...entries.map(({ path }) => path), ...revived];
}
