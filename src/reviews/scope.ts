import { dirname, join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { patchSince } from '../git/history.ts';
import { findRepository } from '../git/repository.ts';
import type { GuardParts } from '../guard/post.ts';
import { countOf } from '../session/labels.ts';
import { workspaceFolderOf } from '../session/platform.ts';
import { quoted } from '../teams/crew.ts';
import { openTextFile } from '../tools/text-file.ts';
import { linesLabel } from './findings.ts';
import type { Lines } from './locate.ts';

/** What to review. Paths are real paths. `changes` with a `base` is a branch; without, what is uncommitted. */
export type Scope =
  | ({ kind: 'selection'; path: string } & Lines)
  | { kind: 'files'; paths: string[] }
  | { kind: 'changes'; paths: string[]; base?: string };

/** The part of a scope that lies in one folder, put into words for a reviewer. */
export interface Subject {
  folder: string;
  name: string;
  request: string;
  /** The text itself, which saves the reviewer a step. It may be long. */
  material?: string;
}

export async function subjectsOf(parts: GuardParts, scope: Scope): Promise<Subject[]> {
  const { platform } = parts;
  const groups = new Map<string, string[]>();
  for (const path of scope.kind === 'selection' ? [scope.path] : scope.paths) {
    // Source Control names a repository by its root, which may be above the workspace.
    const inside = platform.folders().filter((folder) => isInside(folder, path));
    const within =
      inside.length > 0
        ? [path]
        : platform.folders().filter((folder) => scope.kind === 'changes' && isInside(path, folder));
    if (within.length === 0) throw new Refusal(`${path} is outside the workspace, where agents cannot read.`);
    for (const each of within) {
      let folder = workspaceFolderOf(platform, each);
      if (scope.kind === 'changes') folder = repositoryFolder(folder, each);
      groups
        .set(folder, groups.get(folder) ?? [])
        .get(folder)
        ?.push(each);
    }
  }
  const subjects = await Promise.all([...groups].map(([folder, paths]) => subjectIn(parts, scope, folder, paths)));
  const found = subjects.filter((subject) => subject !== undefined);
  if (found.length === 0) throw new Refusal('There are no changes to review.');
  return found;
}

/** The workspace folder, or the repository inside it that holds the path. */
function repositoryFolder(folder: string, path: string): string {
  let at = path;
  while (at !== folder && !statIfPresent(join(at, '.git'))) at = dirname(at);
  return at;
}

async function subjectIn(
  { platform, rulebook }: GuardParts,
  scope: Scope,
  folder: string,
  paths: string[],
): Promise<Subject | undefined> {
  const names = paths.map((path) => shortPath(folder, path));
  const [first = '.'] = names;
  const name = names.length > 1 ? countOf(names.length, 'item') : first === '.' ? 'the project' : first;
  if (scope.kind === 'changes') {
    const repository = await findRepository(folder);
    if (!repository) throw new Refusal(`${folder} is not in a git repository, so it has no changes to review.`);
    const { commit } = await rulebook.snapshotOf(repository, { keepLinks: true });
    const guard = await rulebook.guardIn(folder);
    const patch = await patchSince(repository, {
      folder,
      base: scope.base,
      commit,
      paths,
      isWithheld: (path) => !!guard(path),
    });
    const what = scope.base ? `the changes since ${scope.base}` : 'the uncommitted changes';
    const request = `Review ${what}, shown below. The files already hold them. Report only what these changes cause, and quote the code as it is now.`;
    return patch
      ? {
          folder,
          name: scope.base || first === '.' ? what : `changes to ${name}`,
          request,
          material: quoted('diff', patch),
        }
      : undefined;
  }

  const [path] = paths;
  const single = paths.length === 1 && path !== undefined && !statIfPresent(path)?.isDirectory();
  if (!single) {
    const request =
      'Review these files and folders. For a folder, list it and spend your budget on the source that matters most; say what you did not reach.';
    return { folder, name, request, material: quoted('paths', names.join('\n')) };
  }
  if ((await rulebook.guardIn(folder))(path) === 'deny')
    throw new Refusal(`A deny rule keeps agents from reading ${first}.`);
  const file = await openTextFile({ cwd: folder, store: platform.store }, path);
  if (!file) throw new Refusal(`${first} does not exist.`);
  const numbered = file.text.split(/\r?\n/).map((line, at) => `${at + 1}\t${line}`);
  if (scope.kind === 'files')
    return { folder, name, request: `Review ${first}.`, material: quoted('file', numbered.join('\n'), first) };
  return {
    folder,
    name: `${first}:${linesLabel(scope)}`,
    request: `Review lines ${linesLabel(scope)} of ${first}. Read around them as you need, but report only problems in those lines.`,
    material: quoted('selection', numbered.slice(scope.line - 1, scope.endLine).join('\n'), first),
  };
}
