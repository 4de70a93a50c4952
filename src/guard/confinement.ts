import { join, relative } from 'node:path';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { findRepository, type Repository } from '../git/repository.ts';
import { git } from '../git/run.ts';
import { type Guarded, guardedPaths } from '../permissions/guarded.ts';
import { forStranger, forWorkspace, forWorktree } from '../sandbox/policies.ts';
import type { Confinement } from '../sandbox/protocol.ts';
import type { GuardParts, Post } from './post.ts';

/** Works out what the commands of one post may touch. */
export function confiner({ platform, rulebook }: GuardParts, post: Post): () => Promise<Confinement> {
  const { storageDir, home } = platform;
  const { site, copy, scratchDir, signal, readOnly = false } = post;
  const common = { storageDir, home, scratchDir, outputDir: site.outputDir, readOnly };
  let first: { key: string; found: Guarded[] } | undefined;

  /**
   * A worktree gains no secret that its agent did not write, so it is searched again only when the rules change.
   * Anywhere else, the user may have saved one since the last command.
   */
  const findGuarded = async (): Promise<Guarded> => {
    const projects = [...new Set([...rulebook.projects(), ...(copy ? [copy.origin.root] : [])])];
    const books = await Promise.all(
      projects.map(async (project) => ({ project, ...(await rulebook.rulesFor(project)) })),
    );
    const key = JSON.stringify(books);
    const earlier = first?.key === key ? first.found : undefined;
    const found = await Promise.all(
      books.map(({ project, rules }) => {
        const copied =
          copy && isInside(copy.origin.root, project) && join(copy.worktree.root, relative(copy.origin.root, project));
        const root = copied && statIfPresent(copied)?.isDirectory() ? copied : project;
        return guardedPaths(rules, { root, project, home, signal, outsideOnly: !!copied && !!earlier });
      }),
    );
    if (copy && !earlier) first = { key, found };
    const every = (kind: keyof Guarded): string[] => [
      ...new Set([...(earlier ?? []), ...found].flatMap((each) => each[kind])),
    ];
    return { unreadable: every('unreadable'), unwritable: every('unwritable') };
  };

  return async () => {
    if (copy) {
      const confinement = forWorktree({ ...common, ...copy, guarded: await findGuarded() });
      if (post.audience?.role === 'sender')
        return forStranger(confinement, { ...copy, home, folders: platform.folders() });
      return { ...confinement, surroundings: [...confinement.surroundings, ...platform.folders()] };
    }
    const folders = site.roots;
    const [found, { unreadable, unwritable }] = await Promise.all([
      Promise.all(folders.map(findRepository)),
      findGuarded(),
    ]);
    const repositories = found.flatMap((each) => each ?? []);
    const frozen = await Promise.all(
      repositories.map(async (each) => ((await tracksAny(each, unreadable)) ? each.commonDir : [])),
    );
    const guarded = { unreadable, unwritable: [...unwritable, ...platform.settingsFiles(), ...frozen.flat()] };
    return forWorkspace({ ...common, folders, repositories, guarded });
  };
}

/** Git would take a tracked file that is hidden for a changed or deleted one, so it must not be able to commit. */
async function tracksAny(repository: Repository, hidden: string[]): Promise<boolean> {
  const names = hidden
    .filter((path) => isInside(repository.root, path))
    .map((path) => `:(literal)${shortPath(repository.root, path)}`);
  return names.length > 0 && (await git(repository, ['ls-files', '--', ...names])) !== '';
}
