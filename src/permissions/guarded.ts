import { existsSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { giveWay } from '../agent/turns.ts';
import { isInside } from '../files/paths.ts';
import { findNamed } from './name-search.ts';
import { type Anchors, destinationOf, type PathPattern, patternsOf } from './path-patterns.ts';
import { type Access, pathJudge } from './paths.ts';
import { type Rule, type Rules, rulesFor } from './rules.ts';
import { SECRET_NAMES } from './secrets.ts';

interface GuardScope extends Anchors {
  /** The project, or a worktree copy of it. Both are real paths. */
  root: string;
  /** Searches neither of them, but only where rules point beyond the project. */
  outsideOnly?: boolean;
  signal: AbortSignal;
}

/** Real paths. They exist, but for those that a rule forbids by name to write. */
export interface Guarded {
  unreadable: string[];
  unwritable: string[];
}

/** How far `**` is followed outside the project, where it could mean the whole disk. */
const OUTSIDE_DEPTH = 3;

/** What the sandbox must keep from commands. For a worktree, that includes the files of the project itself. */
export async function guardedPaths(all: Rules, scope: GuardScope): Promise<Guarded> {
  const { root, project, signal } = scope;
  // A rule that was not understood makes commands ask instead. A bare one means the project, not the whole disk.
  const concrete = (list: Rule[]): Rule[] =>
    list
      .filter((rule) => !rule.unclear)
      .map((rule) => (rule.pattern ? rule : { ...rule, pattern: '/', base: project }));
  const rules = { ...all, deny: concrete(all.deny), ask: concrete(all.ask) };
  const patterns = patternsOf(rulesFor([...rules.deny, ...rules.ask], 'Read', 'Edit'), scope, 'wide');
  const trees = scope.outsideOnly ? [] : [...new Set([root, project])];
  const inside = patterns.filter(({ path }) => isInside(project, path));
  const around = patterns.filter(({ path }) => isInside(project, path) || isInside(path, project));
  // A pattern with no anchor of its own is about the project, wherever its settings file lies.
  const outside = patterns.filter(
    ({ path, rule }) => !isInside(project, path) && /^([/~]|\.\.|\w:)/.test(rule.pattern ?? ''),
  );
  const names = around.flatMap((each) => roughNames(each, project));

  const found = await Promise.all([
    trees,
    trees.flatMap((tree) => inside.map(({ path }) => join(tree, relative(project, path)))),
    outside.map(({ path }) => path),
    ...trees.map((tree) => findNamed(tree, { files: [...SECRET_NAMES, ...names], folders: names }, signal)),
    ...outside.map((pattern) => {
      const { path, glob } = pattern;
      if (!glob || !existsSync(join(path, sep))) return [];
      const depth = glob.split('/').length - 1 + (glob.includes('**') ? OUTSIDE_DEPTH - 1 : 0);
      const wanted = roughNames(pattern, path);
      return findNamed(path, { files: wanted, folders: wanted, depth }, signal);
    }),
  ]);
  const candidates = [...new Set(found.flat())];
  const judge = pathJudge(rules, scope);
  const guard = (access: Access): Promise<string[]> =>
    outermost(candidates, trees, (path) => {
      const inProject = isInside(root, path) ? join(project, path.slice(root.length)) : path;
      const verdict = judge(access, { given: inProject, real: inProject, copy: path })?.verdict;
      return verdict === 'deny' || verdict === 'ask';
    });
  const unmade = patternsOf(rulesFor(rules.deny, 'Edit'), scope, 'wide')
    .filter(({ path, glob = '**' }) => glob.replace(/^\//, '') === '**' && path !== project && isInside(project, path))
    .map(({ path }) => join(root, relative(project, path)))
    .filter((path) => !existsSync(path));
  return { unreadable: await guard('read'), unwritable: [...(await guard('write')), ...unmade] };
}

/** A name that finds at least what the pattern covers. It only spares work: the judge has the last word. */
function roughNames({ path, glob }: PathPattern, top: string): string[] {
  const segments = [...(isInside(top, path) ? relative(top, path).split(sep) : []), ...(glob?.split('/') ?? [])];
  const name = segments.map((each) => each.replace(/(\[.*\]|[^\w.-])+/g, '*')).findLast((each) => /\w/.test(each));
  return name ? [name] : segments.some(Boolean) ? ['*'] : [];
}

/** For each guarded candidate, the outermost folder that is guarded whole, going no higher than `trees`. */
async function outermost(
  candidates: string[],
  trees: string[],
  isGuarded: (path: string) => boolean,
): Promise<string[]> {
  const covers = new Map<string, string | undefined>();
  const coverOf = (folder: string): string | undefined => {
    if (covers.has(folder)) return covers.get(folder);
    const above = trees.includes(folder) || dirname(folder) === folder ? undefined : coverOf(dirname(folder));
    covers.set(folder, above ?? (isGuarded(join(folder, sep)) ? folder : undefined));
    return covers.get(folder);
  };
  const guarded = new Map<string, string | undefined>();
  for (const path of candidates) {
    await giveWay();
    const top = trees.includes(path) ? coverOf(path) : (coverOf(dirname(path)) ?? (isGuarded(path) ? path : undefined));
    if (top && !guarded.has(top)) guarded.set(top, existsSync(top) ? destinationOf(top) : undefined);
  }
  const real = new Set([...guarded.values()].filter((path) => path !== undefined));
  const isNested = (path: string): boolean =>
    dirname(path) !== path && (real.has(dirname(path)) || isNested(dirname(path)));
  return [...real].filter((path) => !isNested(path)).sort();
}
