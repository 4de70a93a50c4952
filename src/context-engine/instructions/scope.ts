import picomatch from 'picomatch';
import * as z from 'zod';
import { Refusal } from '../../agent/refusal.ts';
import type { Field } from '../agent-files/front-matter.ts';

/** The files to which a rule applies. */
export interface Scope {
  globs: string[];
  isEverything: boolean;
  /** Takes a relative path with forward slashes. */
  matches(path: string): boolean;
}

// A glob becomes a regular expression, and one from a repository must not be able to stall the editor.
const MAX_WILDCARDS = 8;
const MAX_STARS_IN_A_NAME = 3;
const MAX_GLOBS = 200;

const listSchema = z.union([z.string().transform((text) => [text]), z.array(z.string())]);

/** Nothing when the field is empty. Refuses one that is not a list of globs. */
export function scopeOf({ label, value }: Field): Scope | undefined {
  const items = listSchema.safeParse(value).data;
  if (!items) throw new Refusal(`"${label}" is not a list of globs. Write it like ${label}: "src/**/*.ts, test/**".`);
  const globs = (items.join('\n').match(/(\{[^{}\n]*\}|[^,，\n])+/g) ?? [])
    .map((glob) => glob.trim().replace(/^["'“‘]|["'”’]$/g, ''))
    .filter(Boolean);
  if (globs.length === 0) return undefined;
  if (globs.length > MAX_GLOBS) throw new Refusal(`"${label}" has more than ${MAX_GLOBS} globs.`);
  const wanted = globs.filter((glob) => !glob.startsWith('!'));
  const ignore = globs.filter((glob) => glob.startsWith('!')).flatMap((glob) => patternsOf(glob.slice(1)));
  const options = { dot: true, nocase: true, noextglob: true, ignore };
  const matcher = picomatch(wanted.length > 0 ? wanted.flatMap(patternsOf) : '**', options);
  return {
    globs,
    isEverything: ignore.length === 0 && wanted.some((glob) => /^(\*\*?|\*\*\/\*)$/.test(glob)),
    matches: (path) => matcher(path.normalize()),
  };
}

/** As in `.gitignore`, a bare name matches at any depth, and a folder covers all that is in it. */
function patternsOf(glob: string): string[] {
  const path = glob.normalize().replace(/\\(?![[\]()])/g, '/');
  if (isCostly(path)) throw new Refusal(`The glob ${glob} has too many wildcards.`);
  const pattern = (/\/./.test(path) ? path.replace(/^\.?\//, '') : `**/${path}`)
    .replace(/\*\*(?=[^/*])/g, '**/*')
    .replace(/\/$/, '')
    // Parentheses are part of a name, as in `app/(shop)`.
    .replace(/\\?([()|])/g, '[$1]');
  return pattern.endsWith('*') ? [pattern] : [pattern, `${pattern}/**`];
}

/** Of the alternatives in braces only one is tried at a time, so the one with most stars counts. */
function isCostly(glob: string): boolean {
  const count = (text: string, what = /\*+/g): number => text.match(what)?.length ?? 0;
  const worst = glob.replace(/\{[^{}]*\}/g, (group) =>
    group.split(',').reduce((a, b) => (count(b) > count(a) ? b : a)),
  );
  return (
    count(worst) + count(glob, /\{/g) > MAX_WILDCARDS ||
    worst.split('/').some((name) => count(name) > MAX_STARS_IN_A_NAME)
  );
}
