import { MCP_PREFIX, mcpParts } from './mcp-names.ts';
import { normalHost } from './names.ts';
import { joinRules, type Rule, type Rules, type RuleTool, type RuleVerdict, TOOLS, VERDICTS } from './rules.ts';
import { fits, wildcard } from './wildcard.ts';

export type RuleOrigin = Pick<Rule, 'source' | 'base'>;
type Meaning = Omit<Rule, 'text' | 'source' | 'base'>;
/** `about` is what a faulty rule may have been meant to restrict. */
type Reading = Meaning[] | { fault: string; about: readonly RuleTool[] };

export interface ParsedRules {
  rules: Rules;
  problems: string[];
}

const NAMES = new Map<string, RuleTool>([
  ...TOOLS.filter((tool) => tool !== 'mcp').map((tool): [string, RuleTool] => [tool.toLowerCase(), tool]),
  ['task', 'Agent'],
  ['multiedit', 'Edit'],
]);

const PATH_TOOLS: Partial<Record<RuleTool, RuleTool>> = {
  Read: 'Read',
  Grep: 'Read',
  Glob: 'Read',
  Edit: 'Edit',
  Write: 'Edit',
};

/** Parameters are known by name, since commands, paths and agent names may hold colons too. */
const PARAMS: Partial<Record<RuleTool, string>> = {
  Bash: 'command timeout description run_in_background dangerouslyDisableSandbox',
  Read: 'file_path offset limit',
  Edit: 'file_path old_string new_string replace_all',
  Write: 'file_path content',
  Grep: 'path pattern glob output_mode',
  Glob: 'path pattern',
  Agent: 'subagent_type description prompt model isolation run_in_background systemPrompt from workingDirectory',
};
const MAIN_PARAMS = ['command', 'file_path', 'path', 'subagent_type'];
const FORM = 'write it as Tool or Tool(pattern)';

/** A deny or ask rule that cannot be understood makes whatever it may have meant ask. Such an allow rule is dropped. */
export function parseRules(lists: Partial<Record<RuleVerdict, unknown>>, origin: RuleOrigin): ParsedRules {
  const rules = joinRules();
  const problems: string[] = [];
  for (const verdict of VERDICTS) {
    for (const entry of [lists[verdict] ?? []].flat()) {
      const text = typeof entry === 'string' ? entry.trim() : JSON.stringify(entry);
      if (!text) continue;
      const reading = typeof entry === 'string' ? readRule(text, verdict) : { fault: FORM, about: TOOLS };
      if (Array.isArray(reading)) {
        rules[verdict].push(...reading.map((meaning) => ({ text, ...origin, ...meaning })));
        continue;
      }
      const about = verdict === 'allow' ? [] : reading.about;
      rules.ask.push(...askInstead(text, origin, about));
      const scope = about === TOOLS ? 'everything' : `every use of ${about.join(' and ')}`;
      const effect = about.length > 0 ? `Until it is fixed, ${scope} asks first.` : 'It is ignored.';
      problems.push(`${origin.source}: the ${verdict} rule ${text} is not understood: ${reading.fault}. ${effect}`);
    }
  }
  return { rules, problems };
}

export function askInstead(text: string, origin: RuleOrigin, tools: readonly RuleTool[]): Rule[] {
  return tools.map((tool) => ({ text, ...origin, tool, unclear: true }));
}

function readRule(text: string, verdict: RuleVerdict): Reading {
  if (text.toLowerCase().startsWith(MCP_PREFIX)) return readMcp(text.replace(/\(\*?\)$/, ''), verdict);
  const name = /^[\w*-]*/.exec(text)?.[0] ?? '';
  const rest = text.slice(name.length).trim();
  const tool = NAMES.get(name.toLowerCase());
  const isWellFormed = /^(\(.*\))?$/s.test(rest) && !/^[^()]*(?<!\\)\)[\s,]+\w+\(/.test(rest.slice(1));
  if (!tool) {
    if (!name.includes('*')) return /^[A-Z]/.test(name) && isWellFormed ? [] : { fault: FORM, about: TOOLS };
    if (verdict === 'allow' || rest) return { fault: 'name one tool', about: TOOLS };
    return TOOLS.filter((each) => fits(wildcard(name), each)).map((each) => ({ tool: each }));
  }
  if (!isWellFormed) return faulty(tool, FORM);
  if (text.includes('\ufffd')) return faulty(tool, 'save the file as UTF-8');
  if (!rest) return [{ tool }];
  const pattern = rest.slice(1, -1).trim();
  return readParam(tool, pattern, verdict) ?? readPattern(tool, pattern, verdict);
}

function readMcp(pattern: string, verdict: RuleVerdict): Reading {
  const { server, tool } = mcpParts(pattern);
  if (!server || !tool || /[\s(),]/.test(pattern)) return faulty('mcp', 'write it as mcp__server or mcp__server__tool');
  return verdict === 'allow' && server.includes('*') ? faulty('mcp', 'name one server') : [{ tool: 'mcp', pattern }];
}

/** The sandbox cannot hide a path that nobody knows, so a faulty path rule makes commands ask as well. */
function faulty(tool: RuleTool, fault: string): Reading {
  const pathTool = PATH_TOOLS[tool];
  return { fault, about: pathTool ? [pathTool, 'Bash'] : [tool] };
}

function readParam(tool: RuleTool, pattern: string, verdict: RuleVerdict): Reading | undefined {
  const [, param = '', value = ''] = /^(\w+)\s*:\s*(.*)$/s.exec(pattern) ?? [];
  if (!PARAMS[tool]?.split(' ').includes(param)) return undefined;
  // These two are also commands, and `:*` is the older way to write a prefix.
  if (value === '*' && ['command', 'timeout'].includes(param)) return undefined;
  if (verdict === 'allow') return faulty(tool, 'only deny and ask rules can name a parameter');
  if (MAIN_PARAMS.includes(param)) return readPattern(tool, value, verdict);
  if (param === 'dangerouslyDisableSandbox') return fits(wildcard(value), 'true') ? [{ tool: 'Unsandboxed' }] : [];
  return [{ tool, param, pattern: value }];
}

function readPattern(tool: RuleTool, pattern: string, verdict: RuleVerdict): Reading {
  if (!pattern) return faulty(tool, 'its parentheses are empty');
  const pathTool = PATH_TOOLS[tool];
  if (pathTool) return pathTool !== tool && verdict === 'allow' ? [] : readPath(pathTool, pattern);
  if (pattern === '*') return [{ tool }];
  if (tool === 'Agent') return pattern.split(',').map((name) => ({ tool, pattern: name.trim() }));
  // A rule that was copied from a page may have no-break spaces, which no command has between its words.
  if (tool !== 'WebFetch') return [{ tool, pattern: pattern.replace(/\p{Zs}/gu, ' ') }];
  const host = normalHost(/^domain\s*:\s*(\S+)$/.exec(pattern)?.[1] ?? '');
  return host ? [{ tool, pattern: host }] : faulty(tool, 'write it as WebFetch(domain:example.com)');
}

function readPath(tool: RuleTool, written: string): Reading {
  if (written.startsWith('!')) return { fault: 'rules have no exceptions', about: [] };
  if (/^(\$\{?[A-Z_]+\}?|%\w+%)[/\\]/.test(written)) return faulty(tool, 'start the path with ~/, // or ./');
  // Nobody escapes a letter, so such a backslash is a Windows separator.
  const pattern = /(?<!\\)\\[\p{L}\d.]/u.test(written) ? written.replaceAll('\\', '/') : written;
  const [before = '', choices, after = '', ...more] = pattern.split(/(?<!\\)\{([^{},]*,[^{}]*)\}/);
  if (more.length > 0) return faulty(tool, 'use at most one {a,b} in a rule');
  return (choices?.split(',') ?? ['']).map((choice) => ({ tool, pattern: before + choice + after }));
}
