import type { Stats } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { giveWay } from '../agent/turns.ts';
import { statIfPresent } from '../files/store.ts';
import { isNotePath, isSafeName } from './places.ts';

/** One file that cannot be read, or has just gone, must not hide the others. */
export function passOver(error: unknown): undefined {
  if (error instanceof Refusal || codeOf(error)) return undefined;
  throw error;
}

/**
 * The notes and folders at and below `path`, which is `''` for the whole collection. It follows no link.
 * A folder is given before it is read, so that a watch set on it then misses nothing.
 */
export async function* walk(folder: string, path: string): AsyncGenerator<{ path: string; isFolder: boolean }> {
  await giveWay();
  let stats: Stats | undefined;
  try {
    stats = statIfPresent(join(folder, path));
  } catch (error) {
    passOver(error);
  }
  if (stats?.isFile() && isNotePath(path)) yield { path, isFolder: false };
  if (!stats?.isDirectory()) return;
  yield { path, isFolder: true };
  for (const entry of (await readdir(join(folder, path), { withFileTypes: true }).catch(passOver)) ?? []) {
    await giveWay();
    const below = path ? `${path}/${entry.name}` : entry.name;
    if (entry.isFile() && isNotePath(below)) yield { path: below, isFolder: false };
    else if (entry.isDirectory() && isSafeName(entry.name)) yield* walk(folder, below);
  }
}
