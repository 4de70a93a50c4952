import { mkdir, readdir, rm } from 'node:fs/promises';
import { basename, join, relative, resolve } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { realPath } from '../files/paths.ts';
import { findShell } from '../git/program.ts';
import { folderBeside } from '../git/trash.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Post } from '../guard/post.ts';
import type { Platform } from '../session/platform.ts';
import { isRunning, WindowLease } from '../session/window.ts';
import { agentEnvironment } from '../tools/environment.ts';
import type { Gate, Place, Site } from '../tools/place.ts';
import { newId } from './ledger.ts';
import type { Placement, Run } from './run.ts';

export function worktreesDirOf({ storageDir }: Platform): string {
  return join(storageDir, 'worktrees');
}

const WINDOW_WORKTREE = /^offshoot-(?:checks|shared)-(\d+-\w+)/;

/** A worktree that holds nothing of value, and goes with its window. */
export function windowWorktreeOf(platform: Platform, lease: WindowLease, purpose: 'checks' | 'shared'): string {
  return join(worktreesDirOf(platform), `offshoot-${purpose}-${lease.claim()}`);
}

export function windowOfWorktree(name: string): string | undefined {
  return WINDOW_WORKTREE.exec(name)?.[1];
}

/** A claim on a worktree by a window that has it open, itself or in a terminal. */
export function visitsOf(worktreePath: string): WindowLease {
  return new WindowLease(join(folderBeside(worktreePath, 'visits'), basename(worktreePath)));
}

export function outputDirOf({ storageDir }: Platform, agentId: string): string {
  return join(storageDir, 'outputs', agentId);
}

/** What is kept for the user about a run's proposal, and goes when that is forgotten. No agent reads it. */
export function runDirOf({ storageDir }: Platform, runId: string): string {
  return join(storageDir, 'proposals', runId);
}

/** Siblings share a folder for long output, so that their parent can leave things there for them. */
export function outputOwnerOf({ id, origin }: Run): string {
  return origin.parentId ?? id;
}

/** Holds commands' temporary files, in folders that start with the id of the process that made them. */
function scratchDirOf({ storageDir }: Platform): string {
  return join(storageDir, 'scratch');
}

/** Deletes the temporary files of windows that are gone. */
export async function sweepTemporaryFiles(platform: Platform): Promise<void> {
  for (const name of await readdir(scratchDirOf(platform))) {
    if (!isRunning(Number.parseInt(name, 10)))
      await rm(join(scratchDirOf(platform), name), { recursive: true, force: true });
  }
}

export function siteFor(platform: Platform, outputOwner: string, roots: string[]): Site {
  return {
    cwd: roots[0] ?? platform.storageDir,
    roots,
    outputDir: outputDirOf(platform, outputOwner),
    ripgrep: platform.ripgrep,
    shell: findShell(),
  };
}

/** The user's own folders, for the main agent and for runs that only read. */
export function postInCheckout(platform: Platform, outputOwner: string, roots: string[], signal: AbortSignal): Post {
  return {
    site: siteFor(platform, outputOwner, roots),
    scratchDir: join(scratchDirOf(platform), `${process.pid}-${newId()}`),
    signal,
  };
}

export function postInWorktree(
  platform: Platform,
  run: Run,
  { repository, worktreePath }: Pick<Placement, 'repository' | 'worktreePath'>,
  signal: AbortSignal,
): Post {
  const cwd = resolve(worktreePath, relative(repository.root, run.folder));
  const copy = { origin: repository, worktree: worktreeAt(repository, worktreePath) };
  return {
    ...postInCheckout(platform, outputOwnerOf(run), [cwd], signal),
    run: { id: run.id, title: run.title },
    audience: run.origin.audience,
    copy,
  };
}

/** Git holds no empty folder. A proposal may have put a link on the way, which the host must not follow. */
export async function makeWorkingDirectory({ site: { cwd } }: Post): Promise<void> {
  if (realPath(cwd) !== cwd) throw new Refusal(`The changes put a link on the way to their own folder, ${cwd}.`);
  await mkdir(cwd, { recursive: true });
}

export function workingDirectoryOf({ folder, placement }: Run): string {
  return placement ? resolve(placement.worktreePath, relative(placement.repository.root, folder)) : folder;
}

export async function environmentFor(platform: Platform): Promise<NodeJS.ProcessEnv> {
  return agentEnvironment(process.env, (await platform.endpoint()).key);
}

/** A place in the user's own folders, where tools go through the editor's buffers. */
export async function placeInCheckout(
  platform: Platform,
  site: Site,
  gate: Gate,
  seen: Place['seen'] = new Map(),
): Promise<Place> {
  return { ...site, gate, store: platform.store, isOriginal: true, env: await environmentFor(platform), seen };
}
