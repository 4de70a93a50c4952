import { cp, link, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { folderOf } from '../git/lazy.ts';
import { providedIn } from '../git/provided.ts';
import { type Checkout, gitFields } from '../git/run.ts';
import { ignoredAmong, MAX_PROPOSED_BYTES } from '../git/snapshot.ts';
import { initialisedIn, isUnder } from '../git/submodules.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Holder, Work } from './proposal.ts';

/**
 * Copies out work that no commit can hold, before the worktree goes: git-ignored files that the agent wrote
 * with its file tools, files that are too large, and whatever it put where an uninitialised submodule belongs. Gives a notice of where they are.
 */
export async function keepLeftOut(
  holder: Holder,
  written: string[],
  { submodules, tooLarge, ignored, isUnread }: Work,
): Promise<string[]> {
  if (isUnread) return keepWritten(holder, written);
  const worktree = worktreeAt(holder.repository, holder.worktreePath);
  const root = ignored ? folderOf(worktree) : worktree.root;
  const filled: string[] = [];
  for (const path of submodules) if ((await readdir(join(root, path)).catch(() => [])).length > 0) filled.push(path);
  const outside = written.filter(
    (path) => statIfPresent(path) && !filled.some((folder) => isInside(join(root, folder), path)),
  );
  const names = outside.map((path) => shortPath(worktree.root, path));
  // Files that are aside were not found where they were written.
  const ofLazy = ignored?.filter((path) => root !== worktree.root || names.includes(path));
  const provided = providedIn(worktree);
  const ofSetup = names.filter((name) => provided.some((path) => name === path || isUnder(path, name)));
  const paths = [...new Set([...(ofLazy ?? (await ignoredAmong(worktree, names))), ...ofSetup, ...filled])];
  const keep = keepingPlaceOf(holder);
  for (const path of paths) await cp(join(root, path), join(keep, path), { recursive: true, verbatimSymlinks: true });
  for (const path of tooLarge) {
    await rm(join(keep, path), { force: true });
    await mkdir(dirname(join(keep, path)), { recursive: true });
    await link(join(root, path), join(keep, path));
  }
  const kinds = [
    [paths, 'git-ignored, made by set-up, or in a submodule that is not initialised'],
    [tooLarge, `over ${MAX_PROPOSED_BYTES / 2 ** 20} MB`],
  ] as const;
  return kinds.flatMap(([names, kind]) =>
    names.length > 0 ? `Not in the proposal, being ${kind}: ${names.join(', ')}. There is a copy in ${keep}.` : [],
  );
}

/** Copies out what the agent wrote with its file tools, when git cannot say what became of it. Gives a notice. */
export async function keepWritten(holder: Holder, written: string[]): Promise<string[]> {
  const keep = keepingPlaceOf(holder);
  for (const path of written) await cp(path, join(keep, shortPath(holder.worktreePath, path)));
  return written.length > 0
    ? [`Git could not read its worktree. There is a copy of the files that it wrote in ${keep}.`]
    : [];
}

/** Moves out of a worktree the files that only a rejected `.gitignore` rule kept out of its proposal. */
export async function setAsideUntracked(holder: Holder, except: string[]): Promise<void> {
  const worktree = worktreeAt(holder.repository, holder.worktreePath);
  const exposed = await untrackedIn(worktree);
  const keep = join(keepingPlaceOf(holder), String(Date.now()));
  for (const path of exposed.filter((each) => !except.includes(each))) {
    await mkdir(dirname(join(keep, path)), { recursive: true });
    await rename(join(worktree.root, path), join(keep, path));
  }
}

/** The worktree's index tracks the proposed files of its submodules too, but their own rules say what is ignored. */
async function untrackedIn(checkout: Required<Checkout>): Promise<string[]> {
  const submodules = initialisedIn(checkout, []);
  const listed = await gitFields(checkout, ['ls-files', '-z', '--others', '--exclude-standard']);
  const exposed = listed.filter((path) => !submodules.some((submodule) => isUnder(submodule.path, path)));
  for (const submodule of submodules) {
    const tracked = new Set(await gitFields(checkout, ['ls-files', '-z', '--', `:(literal)${submodule.path}`]));
    const inner = (await untrackedIn(submodule)).map((path) => `${submodule.path}/${path}`);
    exposed.push(...inner.filter((path) => !tracked.has(path)));
  }
  return exposed;
}

export function leftOutDirOf(storageDir: string, runId: string): string {
  return join(storageDir, 'left-out', runId);
}

function keepingPlaceOf({ worktreePath, id }: Holder): string {
  return leftOutDirOf(dirname(dirname(worktreePath)), id);
}
