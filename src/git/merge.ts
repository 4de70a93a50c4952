import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runGit } from './run.ts';
import { withScratch } from './scratch.ts';

/** Git's own three-way merge of one text file; nothing if it conflicts. */
export function mergeBytes(sides: { base: Buffer; ours: Buffer; theirs: Buffer }): Promise<Buffer | undefined> {
  return withScratch(async (scratch) => {
    await Promise.all(Object.entries(sides).map(([name, bytes]) => writeFile(join(scratch, name), bytes)));
    // The exit code is the number of conflicts, or 255 for content that git takes to be binary.
    const args = ['merge-file', '--stdout', '--quiet', 'ours', 'base', 'theirs'];
    const { stdout, exitCode } = await runGit({ root: scratch }, args, { accept: (code) => code > 0 });
    return exitCode === 0 ? stdout : undefined;
  });
}
