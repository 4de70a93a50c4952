import { readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { codeOf } from '../agent/refusal.ts';
import { statIfPresent } from './store.ts';

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** Where a path really leads, even when its end does not exist yet or is a link to nowhere. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '') || dirname(path) === path) throw error;
  }
  const parent = realPath(dirname(path));
  const here = join(parent, basename(path));
  return statIfPresent(here)?.isSymbolicLink() ? realPath(resolve(parent, readlinkSync(here))) : here;
}

/** Relative and with forward slashes, as git and models write paths; absolute if outside `folder`. */
export function shortPath(folder: string, path: string): string {
  return isInside(folder, path) ? relative(folder, path).replaceAll(sep, '/') || '.' : path;
}

/** A folder and those above it as far as the root of its repository; only the folder if it is in none. */
export function upToRepositoryRoot(folder: string): string[] {
  const levels: string[] = [];
  for (let level = folder; !levels.includes(level); level = dirname(level)) {
    levels.push(level);
    if (statIfPresent(join(level, '.git'))) return levels;
  }
  return [folder];
}
