import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { THOROUGHLY } from './trash.ts';

/** Lends `use` a private folder for temporary indexes and merge inputs. */
export async function withScratch<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'offshoot-'));
  try {
    return await use(folder);
  } finally {
    await rm(folder, THOROUGHLY);
  }
}
