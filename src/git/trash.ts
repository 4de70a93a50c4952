import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { codeOf } from '../agent/refusal.ts';

export const THOROUGHLY = { recursive: true, force: true, maxRetries: 3 };

/** A folder of the storage that holds `path`, which is a worktree or is in another such folder. */
export function folderBeside(path: string, name: 'trash' | 'spares' | 'aside' | 'visits'): string {
  return join(dirname(dirname(path)), name);
}

/** Gives where it now is. Of two windows that try, one fails. */
export function moveToTrash(path: string): string {
  const moved = join(folderBeside(path, 'trash'), randomUUID());
  mkdirSync(dirname(moved), { recursive: true });
  renameSync(path, moved);
  return moved;
}

/** Windows moves no folder that a program is in, such as a terminal. That one is emptied where it is instead. */
export async function emptyIfHeld(path: string, error: unknown): Promise<void> {
  if (process.platform !== 'win32' || !['EBUSY', 'EPERM'].includes(codeOf(error) ?? '')) throw error;
  await Promise.all(readdirSync(path).map((name) => discardFolder(join(path, name))));
}

/** What cannot be deleted now is tried again at the next start. */
export function discardFolder(path: string): Promise<void> {
  // Some tools, such as Go, leave folders that may not be written.
  const openUp = (): Promise<unknown> => promisify(execFile)('/bin/chmod', ['-R', 'u+rwX', path]);
  return rm(path, THOROUGHLY)
    .catch(() => openUp().then(() => rm(path, THOROUGHLY)))
    .catch(() => {});
}
