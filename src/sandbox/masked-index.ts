import { createHash, randomUUID } from 'node:crypto';
import { rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { git, gitFields, nulTerminated } from '../git/run.ts';
import { copyIndex } from '../git/stage.ts';
import type { Confinement, Substitute } from './protocol.ts';

/**
 * A tracked file that is masked makes `git diff` fail. So a worktree's commands are shown a copy of its index that
 * says such files are unchanged. The copy is kept for later commands in the git directory, which they cannot write.
 */
export async function maskedIndex({ worktree, unreadable }: Confinement): Promise<Substitute[]> {
  const masked = unreadable.filter((path) => worktree && isInside(worktree.root, path));
  if (!worktree || masked.length === 0 || process.platform !== 'linux') return [];
  const realPath = join(worktree.gitDir, 'index');
  const { ino, mtimeMs } = await stat(realPath);
  const key = createHash('sha256').update(JSON.stringify([ino, mtimeMs, masked]));
  const fakePath = join(worktree.gitDir, `offshoot-index-${key.digest('hex')}`);
  if (!statIfPresent(fakePath)) {
    const indexFile = `${fakePath}-${randomUUID()}`;
    await copyIndex(realPath, indexFile);
    const names = masked.map((path) => `:(literal)${shortPath(worktree.root, path)}`);
    const input = nulTerminated(await gitFields(worktree, ['ls-files', '-z', '--', ...names], { indexFile }));
    await git(worktree, ['update-index', '--assume-unchanged', '-z', '--stdin'], { indexFile, input });
    await rename(indexFile, fakePath);
  }
  return [{ realPath, fakePath }];
}
