import { resolve, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { realPath } from '../files/paths.ts';
import type { Rule } from './rules.ts';

export interface Anchors {
  /** Where `x` and `./x` start. */
  project: string;
  home: string;
}

/** A path rule, made absolute. */
export interface PathPattern {
  rule: Rule;
  /** The part that has no wildcards. */
  path: string;
  /** A gitignore line for what lies under `path`. Without one, the rule covers `path` and all that is in it. */
  glob?: string;
}

/** A rule that restricts is read widely, and one that allows narrowly. */
type Reach = 'wide' | 'narrow';

/** Takes an absolute path. That of a folder may end in a separator, to ask whether all of it is covered. */
export type PathMatcher = (path: string) => Rule | undefined;

/** Where a path leads. Nothing if it cannot lead anywhere, as with a loop of links or a name that is too long. */
export function destinationOf(path: string): string | undefined {
  try {
    return realPath(path);
  } catch {
    return undefined;
  }
}

export function patternsOf(rules: Rule[], anchors: Anchors, reach: Reach): PathPattern[] {
  return rules.flatMap((rule) => {
    if (rule.pattern === undefined) return [];
    const { starts, rest, floats } = anchor(rule.pattern, rule.base, anchors, reach);
    const segments = rest.split('/').filter(Boolean);
    const firstWild = floats ? 0 : segments.findIndex((each) => /[*?[]/.test(each.replace(/\\./gs, '')));
    const literal = segments.splice(0, firstWild < 0 ? segments.length : firstWild).map(unescaped);
    const glob = globOf(segments, floats, rest.endsWith('/'));
    const paths = starts.flatMap((start) => {
      const path = resolve(start, literal.join('/'));
      const real = reach === 'wide' ? destinationOf(path) : resolve(destinationOf(start) ?? start, literal.join('/'));
      return [path, real ?? path];
    });
    return [...new Set(paths)].map((path) => ({ rule, path, glob }));
  });
}

function unescaped(segment: string): string {
  return segment.replace(/\\(.)/gs, '$1');
}

/** `floats` means that the pattern is a name, which matches at any depth. */
function anchor(
  pattern: string,
  base: string,
  { project, home }: Anchors,
  reach: Reach,
): { starts: string[]; rest: string; floats?: boolean } {
  const drive = sep === '\\' && /^(?:\/\/)?([a-z]):\/|^\/\/([a-z])\//i.exec(pattern);
  if (drive) return { starts: [`${(drive[1] ?? drive[2])?.toUpperCase()}:/`], rest: pattern.slice(drive[0].length) };
  if (pattern.startsWith('//')) return { starts: [resolve(project, '/')], rest: pattern };
  if (/^~(\/|$)/.test(pattern)) return { starts: [home], rest: pattern.slice(1) };
  if (pattern.startsWith('/')) return { starts: [base], rest: pattern };
  const name = reach === 'wide' ? /^(?!\.\.?(\/|$))[^/]+(\/|\/\*\*)?$/ : /^(?!\.\.?(\/|$))[^/]+\/?$/;
  // Whoever wrote the rule may have worked in the folder that holds it, which need not be the project's.
  return { starts: reach === 'wide' ? [project, base] : [project], rest: pattern, floats: name.test(pattern) };
}

/** `x/**` becomes `x/`, which covers the same files and the folder too. */
function globOf(segments: string[], floats: boolean | undefined, isFolder: boolean): string | undefined {
  const kept = segments.slice(0, segments.findLastIndex((each) => each !== '**') + 1);
  if (kept.length === 0) return undefined;
  const glob = `${floats ? '**' : ''}/${kept.join('/')}${isFolder || kept.length < segments.length ? '/' : ''}`;
  return ['**/*', '/*', '/**/*'].includes(glob) ? undefined : glob;
}

/** A wide matcher ignores case and the way accents are composed, as some disks do. */
export function pathMatcher(rules: Rule[], anchors: Anchors, reach: Reach): PathMatcher {
  const bare = rules.find((rule) => rule.pattern === undefined);
  if (bare || rules.length === 0) return () => bare;
  const fold = (text: string): string => (reach === 'wide' ? text.normalize().toLowerCase() : text);
  const spell = (path: string): string => fold(path.replaceAll(sep, '/'));
  const patterns = patternsOf(rules, anchors, reach);
  const groups = new Map<string, { whole?: Rule; globs: Ignore }>();
  patterns.forEach(({ rule, path, glob }, index) => {
    const prefix = spell(path).replace(/\/?$/, '/');
    const group = groups.get(prefix) ?? { globs: ignore({ ignorecase: false, allowRelativePaths: true }) };
    groups.set(prefix, group);
    if (glob) group.globs.add({ pattern: fold(glob), mark: String(index) });
    else group.whole ??= rule;
  });
  return (given) => {
    const path = spell(given);
    const asFolder = `${path}/`;
    for (const [prefix, { whole, globs }] of groups) {
      if (!asFolder.startsWith(prefix)) continue;
      if (whole) return whole;
      const mark = path.length > prefix.length && globs.test(path.slice(prefix.length)).rule?.mark;
      if (mark) return patterns[Number(mark)]?.rule;
    }
    return undefined;
  };
}

/** A path as a rule that matches just it. A space at the end would be trimmed, unless it stands in brackets. */
export function escapedPattern(path: string): string {
  return path.replace(/[\\*?[\]{}()]/g, '\\$&').replace(/\s$/, '[$&]');
}

export function absolutePattern(path: string): string {
  return escapedPattern(`//${path.replaceAll(sep, '/').replace(/^\//, '')}`);
}
