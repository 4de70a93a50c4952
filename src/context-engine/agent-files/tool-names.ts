import * as z from 'zod';
import { MCP_PREFIX, mcpName } from '../../permissions/mcp-names.ts';
import { READ_ONLY_TOOLS, SUBAGENT_TOOLS, type SubagentTool } from '../definition.ts';

/** `Bash`, or `Bash(git diff:*)` with its scope. */
export interface ToolEntry {
  text: string;
  name: string;
  scope?: string;
}

type Tools = readonly SubagentTool[];

function named(names: string, tools: Tools): [string, Tools][] {
  return names.split(' ').map((name) => [name.toLowerCase(), tools]);
}

/** Names are listed one by one: by prefix, `execute/getTerminalOutput` would become a shell. */
const GRANTS = new Map<string, Tools>([
  ...SUBAGENT_TOOLS.flatMap((tool) => named(tool, [tool])),
  ...named('*', SUBAGENT_TOOLS),
  ...named('view readFile read/readFile', ['Read']),
  ...named('LS fileSearch listDirectory search/fileSearch search/listDirectory', ['Glob']),
  ...named('textSearch search/textSearch', ['Grep']),
  ...named('search codebase usages search/codebase search/usages', READ_ONLY_TOOLS),
  ...named('MultiEdit', ['Edit']),
  ...named('createFile edit/createFile', ['Write']),
  ...named('editFiles edit/editFiles', ['Edit', 'Write']),
  ...named('execute shell terminalCommand runCommands runTasks runInTerminal createAndRunTask', ['Bash']),
  ...named('execute/runInTerminal execute/createAndRunTask runCommands/runInTerminal', ['Bash']),
  ...named('web fetch web/fetch web_fetch fetch_webpage', ['WebFetch']),
  ...named('Task custom-agent runSubagent agent/runSubagent', ['Agent']),
]);

/** Names for a part of what a tool does. Like a scope, they cannot grant the tool, but they do deny it. */
const PARTS = new Map<string, Tools>([
  ...named('runTests runTask execute/runTests execute/runTask', ['Bash']),
  ...named('BashOutput KillShell KillBash getTerminalOutput execute/getTerminalOutput', ['Bash']),
  ...named('NotebookRead', ['Read']),
]);

/** Copilot's own sets of tools, other than those in `GRANTS`. Any other name before a slash is a server's. */
const TOOL_SETS = /^(vscode|browser|todos?|runNotebooks)$/i;

const BOOKKEEPING = /^(todos?|TodoWrite|TodoRead|Task(Create|Get|List|Update))$/i;

const namesSchema = z.union([z.string().transform((text) => [text]), z.array(z.string())]);

/** The items of a list or of a comma string. Nothing for any other shape, or for unbalanced parentheses. */
export function splitList(value: unknown): string[] | undefined {
  // YAML has already cut `[Agent(a, b)]` at its comma, so the items are joined before they are split.
  const text = namesSchema.safeParse(value).data?.join(',');
  if (text === undefined) return undefined;
  const items: string[] = [];
  let item = '';
  let depth = 0;
  for (const character of `${text},`) {
    if (character === '(') depth++;
    if (character === ')' && --depth < 0) return undefined;
    if (depth === 0 && ',\n'.includes(character)) {
      items.push(item.trim().replace(/^["'“‘](.*)["'”’]$/, '$1'));
      item = '';
    } else {
      item += character;
    }
  }
  return depth === 0 ? items.filter(Boolean) : undefined;
}

/** Nothing when the value is not a list of tools. That includes `*, !Bash`, which no dialect defines. */
export function readToolList(value: unknown): ToolEntry[] | undefined {
  const items = splitList(value);
  if (!items || items.some((item) => /^[!-]/.test(item))) return undefined;
  return items.flatMap((item) => {
    // Spaces separate only names that are all known, so that "anything but Bash" grants nothing.
    const words = (item.match(/[^\s(]+(\([^()]*\))?|\(/g) ?? []).map(toEntry);
    return words.every((word) => grantedBy(word.name).length > 0 || mcpPatternOf(word.name)) ? words : [toEntry(item)];
  });
}

function toEntry(text: string): ToolEntry {
  const [, name = text, scope] = /^([^(]+)\((.*)\)$/s.exec(text) ?? [];
  return { text, name: name.trim(), scope: scope?.trim() === '*' ? undefined : scope };
}

export function grantedBy(name: string): Tools {
  // Copilot's `edit` also creates files. Claude's `Edit` does not.
  if (name === 'edit' || name === 'edit/*') return ['Edit', 'Write'];
  return GRANTS.get(name.toLowerCase().replace(/(?<=\w)\/\*$/, '')) ?? [];
}

/** The MCP tools that a name stands for, if any: Claude's `mcp__server__tool`, Copilot's `server/tool`, or `*`. */
export function mcpPatternOf(name: string): string | undefined {
  if (/^(mcp_?)?\*$/i.test(name)) return `${MCP_PREFIX}*`;
  if (/^mcp__[\w.*-]+$/i.test(name)) return name;
  const [, server, tool] = /^([\w.-]+)\/([\w.*-]+)$/.exec(name) ?? [];
  if (!server || !tool || grantedBy(server).length > 0 || TOOL_SETS.test(server)) return undefined;
  return mcpName({ server, tool });
}

/** Whether an agent that has `tools` loses nothing for lack of this one. */
export function isDispensable(name: string, tools: Tools): boolean {
  return BOOKKEEPING.test(name) || (PARTS.get(name.toLowerCase())?.every((tool) => tools.includes(tool)) ?? false);
}

/** Every tool that could do what the entry denies. Nothing when the entry is not a tool name at all. */
export function deniedBy({ name, scope }: ToolEntry): Tools | undefined {
  // In `Bash(rm *) and Edit(x)`, a second rule hides in what looks like one scope.
  if (!/^[\w./:*-]+$/.test(name) || (scope !== undefined && /^[^(]*\)/.test(scope))) return undefined;
  const tools = toolsCoveredBy(name);
  if (scope === undefined) return tools;
  // A path rule holds for every tool that could reach the path, the shell included.
  if (tools.some((tool) => READ_ONLY_TOOLS.includes(tool))) return [...READ_ONLY_TOOLS, 'Edit', 'Write', 'Bash'];
  return tools.includes('Edit') || tools.includes('Write') ? ['Edit', 'Write', 'Bash'] : tools;
}

function toolsCoveredBy(name: string): Tools {
  const lower = name.toLowerCase();
  const candidates = [grantedBy(name), PARTS.get(lower) ?? [], grantedBy(name.split(/[./:]/)[0] ?? '')];
  if (lower.includes('*')) {
    const prefix = lower.slice(0, lower.indexOf('*'));
    candidates.push(SUBAGENT_TOOLS.filter((tool) => tool.toLowerCase().startsWith(prefix)));
  }
  return candidates.find((tools) => tools.length > 0) ?? [];
}
