import { join } from 'node:path';
import { patchBetween } from '../git/trees.ts';
import type { Rulebook } from '../guard/rulebook.ts';
import { chosenFiles, type Pending } from './proposals.ts';

/** A proposal's diff for a model or a chat to read. It names the files that agents may not read, and leaves them out. */
export async function patchOf(rulebook: Rulebook, found: Pending, paths?: string[]): Promise<string> {
  const { placement, proposal } = found;
  const { repository } = placement;
  const guard = await rulebook.guardIn(repository.root);
  const files = (paths ? chosenFiles(found, paths) : proposal.files).map(({ path }) => path);
  const except = files.filter((path) => guard(join(repository.root, path)));
  const patch = await patchBetween(repository, proposal.base, proposal.head, { paths: paths && files, except });
  return except.length > 0
    ? `${patch}\n[Also changed, but protected from reading: ${except.join(', ')}]`.trimStart()
    : patch;
}
