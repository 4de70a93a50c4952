import { dirname, sep } from 'node:path';
import { type Anchors, type PathMatcher, pathMatcher } from './path-patterns.ts';
import { type Rule, type Rules, type Ruling, rulesFor, rulingOf } from './rules.ts';
import { isLikelySecret } from './secrets.ts';

export type Access = 'read' | 'write';

export interface JudgedPaths {
  /** Absolute, as it was asked for. */
  given: string;
  /** Where its links lead. */
  real: string;
  /** Where the bytes are, if not at `real`: the copy in a worktree. */
  copy?: string;
}

export type PathJudge = (access: Access, paths: JudgedPaths) => Ruling | undefined;

const SECRET: Ruling = { verdict: 'ask', rule: 'likely secret', source: 'Offshoot' };

/** Whether someone's rule gave a ruling, and not the list of likely secrets. */
export function isOfRule(ruling: Ruling | undefined): boolean {
  return ruling !== SECRET;
}

/** Either end of a link can deny or ask, and both must allow. A judge remembers paths, so make one for each call. */
export function pathJudge(rules: Rules, anchors: Anchors): PathJudge {
  const matchers = (tool: 'Read' | 'Edit'): Record<keyof Rules, PathMatcher> => ({
    deny: pathMatcher(rulesFor(rules.deny, tool, 'Read'), anchors, 'wide'),
    ask: pathMatcher(rulesFor(rules.ask, tool), anchors, 'wide'),
    allow: pathMatcher(rulesFor(rules.allow, tool), anchors, 'narrow'),
  });
  const byAccess = { read: matchers('Read'), write: matchers('Edit') };
  const naming = rulesFor(rules.allow, 'Read')
    .filter(({ pattern = '' }) => /[\p{L}\d][^/]*$/u.test(pattern))
    .map((rule) => pathMatcher([rule], anchors, 'narrow'));
  // A rule that covers a secret's whole folder does not name the secret.
  const namer = (path: string): Rule | undefined =>
    naming.find((matcher) => matcher(path) && !matcher(dirname(path) + sep))?.(path);

  return (access, { given, real, copy = real }) => {
    const { deny, ask, allow } = byAccess[access];
    const ends = given === real ? [real] : [given, real];
    const restriction = rulingOf('deny', ends.map(deny).find(Boolean)) ?? rulingOf('ask', ends.map(ask).find(Boolean));
    if (restriction) return restriction;
    if (access === 'read' && ends.some((end) => isLikelySecret(end, anchors.project, copy) && !namer(end)))
      return SECRET;
    return ends.every(allow) ? rulingOf('allow', allow(given)) : undefined;
  };
}
