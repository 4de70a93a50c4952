import { existsSync } from 'node:fs';
import { lstat, readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { messageOf } from '../agent/refusal.ts';
import { giveWay } from '../agent/turns.ts';
import { statIfPresent } from '../files/store.ts';
import { decodeFile } from '../files/text.ts';
import { noticeOf } from '../git/notices.ts';
import { type CopyOptions, inTurn, runCopier } from './copier-process.ts';
import { ignoredIn, outermost } from './ignored.ts';
import { isInNodeModules, isVenv } from './kinds.ts';

const LIST = '.worktreeinclude';
const MAX_MB = 200;
const MAX_FILES = 10_000;

interface Match {
  path: string;
  bytes: number;
}

/** Copies the files that `.worktreeinclude` matches and git ignores. It overwrites nothing. Resolves to notices. */
export async function copyIncluded(options: CopyOptions): Promise<string[]> {
  const { origin, worktree, signal } = options;
  if (!existsSync(join(origin.root, LIST))) return [];
  const patterns = ignore({ ignorecase: false, allowRelativePaths: true });
  try {
    patterns.add(await decodeFile(await readFile(join(origin.root, LIST)), 'utf8'));
  } catch (error) {
    return [`${LIST} could not be read: ${messageOf(error)}`];
  }

  const groups: { path: string; files: string[]; bytes: number }[] = [];
  for (const path of await outermost(await ignoredIn(origin, signal), (each) => !isInNodeModules(each))) {
    const group = { path, files: [] as string[], bytes: 0 };
    for await (const match of matchesIn(origin.root, path, patterns, signal)) {
      if (statIfPresent(join(worktree.root, match.path))) continue;
      group.files.push(match.path);
      group.bytes += match.bytes;
      if (!isWithinLimit(group.files.length, group.bytes)) break;
    }
    if (group.files.length > 0) groups.push(group);
  }

  // A folder comes whole or not at all, and small things first, so that a build folder cannot crowd out `.env`.
  const files: string[] = [];
  const leftOut: string[] = [];
  let bytes = 0;
  for (const group of groups.sort((a, b) => a.bytes - b.bytes)) {
    if (isWithinLimit(files.length + group.files.length, bytes + group.bytes)) {
      files.push(...group.files);
      bytes += group.bytes;
    } else {
      leftOut.push(group.path);
    }
  }
  const copies = files.map((path) => ({ path }));
  return [
    ...noticeOf(`${LIST} may bring in ${MAX_MB} MB and ${MAX_FILES} files, so the worktree lacks`, leftOut),
    ...(copies.length > 0 ? await inTurn(options, () => runCopier(options, copies)) : []),
  ];
}

const isWithinLimit = (files: number, bytes: number): boolean => files <= MAX_FILES && bytes <= MAX_MB * 2 ** 20;

/** One call at a time, to leave the thread pool to others. A link counts only if it leads to a file. */
async function* matchesIn(root: string, path: string, patterns: Ignore, signal: AbortSignal): AsyncGenerator<Match> {
  signal.throwIfAborted();
  const full = join(root, path);
  const absent = (): undefined => undefined;
  if (!(await lstat(full).catch(absent))?.isDirectory()) {
    const stats = patterns.ignores(path) ? await stat(full).catch(absent) : undefined;
    if (stats?.isFile()) yield { path, bytes: stats.size };
    return;
  }
  if (isInNodeModules(path) || isVenv(full) || existsSync(join(full, '.git'))) return;
  const entries = (await readdir(full, { withFileTypes: true }).catch(absent)) ?? [];
  for (const entry of entries) {
    await giveWay();
    const inner = `${path}/${entry.name}`;
    if (entry.isDirectory() || patterns.ignores(inner)) yield* matchesIn(root, inner, patterns, signal);
  }
}
