import { join, relative } from 'node:path';
import { isInside } from '../files/paths.ts';
import { findRepository } from '../git/repository.ts';
import { type Guarded, guardedPaths } from '../permissions/guarded.ts';
import { forWorkspace, forWorktree } from '../sandbox/policies.ts';
import type { Confinement } from '../sandbox/protocol.ts';
import type { GuardParts, Post } from './post.ts';

/** Works out what the commands of one post may touch. */
export function confiner({ platform, rulebook }: GuardParts, post: Post): () => Promise<Confinement> {
  const { storageDir, home, ripgrep } = platform;
  const { site, copy, scratchDir, signal, readOnly = false } = post;
  const common = { storageDir, home, scratchDir, outputDir: site.outputDir, readOnly };
  const merged = (all: Guarded[]): Guarded => ({
    unreadable: [...new Set(all.flatMap(({ unreadable }) => unreadable))],
    unwritable: [...new Set(all.flatMap(({ unwritable }) => unwritable))],
  });

  if (!copy) {
    return async () => {
      const folders = site.roots;
      const guard = async (project: string): Promise<Guarded> =>
        guardedPaths((await rulebook.rulesFor(project)).rules, { root: project, project, home, ripgrep, signal });
      const [found, ...all] = await Promise.all([Promise.all(folders.map(findRepository)), ...folders.map(guard)]);
      const guarded = merged([...all, { unreadable: [], unwritable: platform.settingsFiles() }]);
      return forWorkspace({ ...common, folders, repositories: found.flatMap((each) => each ?? []), guarded });
    };
  }

  // A worktree gains no secret that its agent did not write, so it is searched again only when the rules change.
  const { origin, worktree } = copy;
  const inOrigin = platform.folders().filter((folder) => isInside(origin.root, folder));
  let last: { key: string; guarded: Guarded } | undefined;
  return async () => {
    const books = await Promise.all(
      [...new Set([origin.root, ...inOrigin])].map(async (project) => {
        const { rules } = await rulebook.rulesFor(inOrigin.includes(project) ? project : rulebook.projectOf(project));
        return { project, rules };
      }),
    );
    const key = JSON.stringify(books);
    if (last?.key !== key) {
      const all = books.map(({ project, rules }) => {
        const root = join(worktree.root, relative(origin.root, project));
        return guardedPaths(rules, { root, project, home, ripgrep, signal });
      });
      last = { key, guarded: merged(await Promise.all(all)) };
    }
    const confinement = forWorktree({ ...common, ...copy, guarded: last.guarded });
    return {
      ...confinement,
      unreadable: [
        ...confinement.unreadable,
        ...platform.folders().filter((folder) => !isInside(folder, origin.root) && !isInside(origin.root, folder)),
      ],
    };
  };
}
