import { isAbsolute, join, resolve } from 'node:path';
import { allowsPart, restrictionOn } from './command-patterns.ts';
import { type Anchors, destinationOf } from './path-patterns.ts';
import { type Access, type JudgedPaths, type PathJudge, pathJudge } from './paths.ts';
import { type Rule, type Rules, type Ruling, rulesFor, rulingOf, strictest } from './rules.ts';
import type { FileUse, Part, Script } from './shell/index.ts';
import type { Word } from './shell/words.ts';

export interface CommandPlace extends Anchors {
  /** In the project, not in a copy of it. */
  cwd: string;
  /** It is to run outside the sandbox, which only `Unsandboxed(…)` rules can allow. */
  outside?: boolean;
  /** The sandbox keeps it from such uses of files as would ask, whatever the answer, so those are not asked about. */
  confined?: Access[];
}

// Each takes calls to the disk. Files past these limits are judged as if their names were unknown.
const MAX_FILES = 50;
const MAX_FOLDER_CHANGES = 5;

/** The shell parser is a bundle of its own, and is loaded only here. */
export async function scriptOf(command: string): Promise<Script> {
  return (await import('./shell/index.ts')).readScript(command);
}

export function allowRulesFor(rules: Rules, { outside }: CommandPlace): Rule[] {
  return rulesFor(rules.allow, outside ? 'Unsandboxed' : 'Bash');
}

export function allowerOf(allow: Rule[], part: Part): Rule | undefined {
  return allow.find(({ pattern }) => pattern === undefined || allowsPart(pattern, part));
}

export async function judgeCommand(rules: Rules, command: string, place: CommandPlace): Promise<Ruling | undefined> {
  const own = (list: Rule[]): Rule[] => rulesFor(list, 'Bash', place.outside ? 'Unsandboxed' : 'Bash');
  const [deny, ask, allow] = [own(rules.deny), own(rules.ask), allowRulesFor(rules, place)];
  const bare = (list: Rule[]): Rule | undefined => list.find(({ pattern }) => pattern === undefined);
  if (bare(deny)) return rulingOf('deny', bare(deny));
  const onPaths = rulesFor([...rules.deny, ...rules.ask], 'Read', 'Edit');
  if (deny.length + ask.length + allow.length + onPaths.length === 0) return undefined;

  const script = await scriptOf(command);
  const { matches, mayMatch } = restrictionOn(script);
  const first = (list: Rule[], test: (pattern: string) => boolean): Rule | undefined =>
    list.find(({ pattern }) => pattern === undefined || test(pattern));
  const judge = script.files.length > 0 ? pathJudge(rules, place) : () => undefined;
  const unknownWrite = rulingOf('ask', rulesFor(onPaths, 'Edit')[0]);
  const files = script.files.map((use, index) => {
    const ruling = index < MAX_FILES ? judgeFile(use, judge, place) : 'unknown';
    if (ruling !== 'unknown') return { ...use, ruling };
    return { ...use, ruling: use.access === 'write' ? unknownWrite : undefined };
  });
  const restriction = strictest(
    rulingOf('deny', first(deny, matches)),
    rulingOf('ask', first(ask, matches)),
    ...files.map(({ access, ruling }) =>
      ruling?.verdict === 'deny' || (ruling?.verdict === 'ask' && !place.confined?.includes(access))
        ? ruling
        : undefined,
    ),
    rulingOf('ask', first([...deny, ...ask], mayMatch)),
  );
  if (restriction || script.isOpaque) return restriction;
  if (bare(allow)) return rulingOf('allow', bare(allow));
  if (script.isIntricate || files.some(({ access, ruling }) => access === 'write' && ruling?.verdict !== 'allow'))
    return undefined;
  const allowers = script.parts.map((part) => allowerOf(allow, part));
  return allowers.every(Boolean) ? rulingOf('allow', allowers[0]) : undefined;
}

/** A `cd` may fail or be undone, so after one a relative path is never allowed, and each folder on the way can ask. */
function judgeFile(use: FileUse, judge: PathJudge, place: CommandPlace): Ruling | 'unknown' | undefined {
  const { access, target, after } = use;
  const isFixed = isAbsolute(target.text) || target.source.startsWith('~');
  if (!isFixed && after.length > MAX_FOLDER_CHANGES) return 'unknown';
  const folders: (string | undefined)[] = [place.cwd];
  for (const step of isFixed ? [] : after) folders.push(pathsOf(step, folders.at(-1), place.home)?.given);
  const rulings = folders.toReversed().map((folder) => {
    const paths = pathsOf(target, folder, place.home);
    return paths ? judge(access, paths) : 'unknown';
  });
  if (folders.length === 1) return rulings[0];
  const found = rulings.find((ruling) => ruling !== 'unknown' && ruling && ruling.verdict !== 'allow');
  if (!found || found === 'unknown') return rulings.includes('unknown') ? 'unknown' : undefined;
  return found === rulings[0] ? found : { ...found, verdict: 'ask' };
}

/** Nothing when only running the command would tell. */
export function pathsOf(
  { source, text, certain }: Word,
  folder: string | undefined,
  home: string,
): JudgedPaths | undefined {
  if (!folder || certain !== undefined || /^~[^/]/.test(source)) return undefined;
  const path = source.startsWith('~') ? home + text.slice(1) : text;
  // `link/..` is the folder above the link's target, so the disk gets the path before it is tidied.
  const real = destinationOf(isAbsolute(path) ? path : join(folder, '/') + path);
  return real ? { given: resolve(folder, path), real } : undefined;
}
