import type { Action } from '../agent/tool.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { asWritten } from './command-patterns.ts';
import { allowerOf, allowRulesFor, type CommandPlace, judgeCommand, pathsOf, scriptOf } from './commands.ts';
import { mcpName } from './mcp-names.ts';
import { judgeHost, judgeMcp, normalHost } from './names.ts';
import { parseRules } from './parse.ts';
import { type Anchors, absolutePattern, escapedPattern } from './path-patterns.ts';
import { type Access, type JudgedPaths, pathJudge } from './paths.ts';
import { joinRules, type Rules, type Ruling } from './rules.ts';
import type { Part } from './shell/index.ts';
import { escapeWildcard } from './wildcard.ts';

export type Subject =
  | { kind: 'command'; command: string; cwd: string; outside?: boolean }
  | ({ kind: Access } & JudgedPaths)
  | Extract<Action, { kind: 'host' | 'mcp' }>;

/** The everyday commands that are worth a wildcard. Any other could be an interpreter, a wrapper or destructive. */
const STEMS = [
  /(npm|pnpm|yarn|bun) (test|ci|ls|outdated|build|lint|run \w[\w:.-]*)/,
  /git (status|diff|log|show|blame|add|commit|ls-files|rev-parse)/,
  /(cargo|go|dotnet|swift|deno) (build|test|check|clippy|fmt|vet|lint)/,
  /(make|just|mvn|gradle|\.\/gradlew|\.\/mvnw) (build|test|check|lint)/,
  /(npx |uv run |poetry run |python3? -m |bundle exec )?(tsc|eslint|biome|prettier|jest|vitest|mocha|pytest|ruff|mypy|rspec)/,
  /ls|cd|pwd|echo|cat|head|tail|wc|grep|diff|which|mkdir/,
].map(({ source }) => new RegExp(`^(?:${source})(?= |$)`));

/** More than a person would read before pressing the button. */
const MAX_RULES = 5;

/** The rules that "Always allow" would add. None if no rule could allow it, as when a deny or ask rule speaks. */
export async function suggestRules(rules: Rules, subject: Subject, anchors: Anchors): Promise<string[]> {
  const allow = [...new Set(await draft(rules, subject, anchors))];
  if (allow.length > MAX_RULES) return [];
  const added = parseRules({ allow }, { source: 'suggestion', base: anchors.project });
  const ruling = await judge(joinRules(rules, added.rules), subject, anchors);
  return ruling?.verdict === 'allow' && added.problems.length === 0 ? allow : [];
}

async function judge(rules: Rules, subject: Subject, anchors: Anchors): Promise<Ruling | undefined> {
  if (subject.kind === 'host') return judgeHost(rules, subject.host, subject.page);
  if (subject.kind === 'mcp') return judgeMcp(rules, mcpName(subject));
  if (subject.kind === 'command') return judgeCommand(rules, subject.command, { ...anchors, ...subject });
  return pathJudge(rules, anchors)(subject.kind, subject);
}

async function draft(rules: Rules, subject: Subject, anchors: Anchors): Promise<string[]> {
  if (subject.kind === 'host')
    return subject.host.includes('*') ? [] : [`WebFetch(domain:${normalHost(subject.host)})`];
  if (subject.kind === 'mcp') return [mcpName(subject)];
  if (subject.kind !== 'command') return pathRules(subject.kind, subject, anchors);
  const place = { ...anchors, ...subject };
  const { parts, files } = await scriptOf(subject.command);
  if (parts.length + files.length > 10 * MAX_RULES) return [];
  const allow = allowRulesFor(rules, place);
  const judgePath = pathJudge(rules, anchors);
  const writes = files.flatMap(({ access, target }) => {
    const paths = access === 'write' && pathsOf(target, place.cwd, place.home);
    return paths && !judgePath(access, paths) ? pathRules(access, paths, anchors) : [];
  });
  return [...parts.filter((part) => !allowerOf(allow, part)).map((part) => commandRule(part, place)), ...writes];
}

/** Outside the sandbox nothing limits what other arguments could do, so the rule is always exact. */
function commandRule({ forms }: Part, { outside }: CommandPlace): string {
  const written = asWritten(forms[0] ?? []);
  if (outside) return `Unsandboxed(${escapeWildcard(written)})`;
  const stem = STEMS.map((each) => each.exec(asWritten(forms.at(-1) ?? []))?.[0]).find(Boolean);
  return stem ? `Bash(${stem} *)` : `Bash(${escapeWildcard(written)})`;
}

function pathRules(access: Access, { given, real }: JudgedPaths, { project, home }: Anchors): string[] {
  const anchored = (path: string): string => {
    if (isInside(project, path)) return escapedPattern(`./${shortPath(project, path)}`);
    return isInside(home, path) ? escapedPattern(`~/${shortPath(home, path)}`) : absolutePattern(path);
  };
  return [given, real].map((path) => `${access === 'read' ? 'Read' : 'Edit'}(${anchored(path)})`);
}
