import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';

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

/** What cannot be deleted now is tried again at the next start. */
export function discardFolder(path: string): Promise<void> {
  return rm(path, THOROUGHLY).catch(() => {});
}
