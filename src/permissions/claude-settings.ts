import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { codeOf, messageOf } from '../agent/refusal.ts';
import { upToRepositoryRoot } from '../files/paths.ts';
import { StampCache } from '../files/stamps.ts';
import { decodeFile } from '../files/text.ts';
import { askInstead, type ParsedRules, parseRules, type RuleOrigin } from './parse.ts';
import { joinRules, type Rules, TOOLS, VERDICTS } from './rules.ts';

interface ClaudeRules {
  /** Every deny and ask rule, and the allow rules of the user's own file. */
  trusted: Rules;
  /** The allow rules of files that may have come with a repository. */
  needConsent: { file: string; allow: Rules }[];
  problems: string[];
}

const MAX_BYTES = 2 ** 20;
const cache = new StampCache<ParsedRules>(256);

/** Cheap enough to call before every decision: a file is read again only when it has changed. */
export async function readClaudeRules(folders: string[], home: string): Promise<ClaudeRules> {
  const own = join(resolve(home), '.claude', 'settings.json');
  const levels = new Set(folders.flatMap((folder) => upToRepositoryRoot(resolve(folder))));
  const origins = [...levels]
    .flatMap((base) =>
      ['settings.json', 'settings.local.json'].map((name) => ({ source: join(base, '.claude', name), base })),
    )
    .filter(({ source }) => source !== own)
    .concat({ source: own, base: dirname(own) });
  const files = await Promise.all(origins.map(async (origin) => ({ file: origin.source, ...(await load(origin)) })));
  return {
    trusted: joinRules(...files.map(({ file, rules }) => (file === own ? rules : { ...rules, allow: [] }))),
    needConsent: files
      .filter(({ file, rules }) => file !== own && rules.allow.length > 0)
      .map(({ file, rules }) => ({ file, allow: { ...rules, deny: [], ask: [] } })),
    problems: files.flatMap(({ problems }) => problems),
  };
}

async function load(origin: RuleOrigin): Promise<ParsedRules> {
  try {
    return await cache.get(origin.source, async (dependOn) => {
      dependOn(origin.source);
      const stats = statSync(origin.source, { throwIfNoEntry: false });
      if (!stats) return { rules: joinRules(), problems: [] };
      if (!stats.isFile() || stats.size > MAX_BYTES) return unreadable(origin, 'it is not a file of at most 1 MB');
      return parseSettings(await decodeFile(await readFile(origin.source), 'utf8'), origin);
    });
  } catch (error) {
    const isAbsent = ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '');
    return isAbsent ? { rules: joinRules(), problems: [] } : unreadable(origin, messageOf(error));
  }
}

/** `deny` is what could still be made out. */
function unreadable(origin: RuleOrigin, reason: string, deny: Rules['deny'] = []): ParsedRules {
  return {
    rules: { deny, ask: askInstead('rules that cannot be read', origin, TOOLS), allow: [] },
    problems: [`${origin.source} cannot be read: ${reason}. Until it is fixed, everything asks first.`],
  };
}

function parseSettings(text: string, origin: RuleOrigin): ParsedRules {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const sections = valuesOf(tree, 'permissions');
  const entries = (key: string): unknown[] =>
    sections.flatMap((section) => valuesOf(section, key)).flatMap((list) => getNodeValue(list) ?? []);
  const parsed = parseRules(Object.fromEntries(VERDICTS.map((verdict) => [verdict, entries(verdict)])), origin);
  const [error] = errors;
  const isShaped = [tree, ...sections].every((node) => !node || ['object', 'null'].includes(node.type));
  if (!error && isShaped) return parsed;
  const reason = error
    ? `line ${text.slice(0, error.offset).split('\n').length} is not valid JSON (${printParseErrorCode(error.error)})`
    : 'it should look like {"permissions": {"deny": [...]}}';
  // UTF-16 with no BOM has a NUL beside each letter.
  if (/\b(deny|ask)\b/.test(text.replaceAll('\0', ''))) return unreadable(origin, reason, parsed.rules.deny);
  return { rules: joinRules(), problems: [`${origin.source} cannot be read: ${reason}. It is ignored.`] };
}

/** A key that is written twice keeps both values, so that a second `deny` does not undo the first. */
function valuesOf(object: Node | undefined, key: string): Node[] {
  if (object?.type !== 'object') return [];
  return (object.children ?? []).flatMap(({ children: [name, value] = [] }) =>
    name?.value === key && value ? [value] : [],
  );
}
