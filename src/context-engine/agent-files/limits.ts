import * as z from 'zod';
import { fold } from '../../files/store.ts';
import { type AgentDefinition, LOOKING_TOOLS, MEMORY_TOOL, SUBAGENT_TOOLS, type SubagentTool } from '../definition.ts';
import { ALL_MCP, type McpScope, NO_MCP, narrowed } from '../mcp-scope.ts';
import type { Field } from './front-matter.ts';
import { foldKey, type LimitKey } from './keys.ts';
import { FileFault, info, type Remark, warning } from './problems.ts';
import { deniedBy, grantedBy, isDispensable, mcpPatternOf, readToolList, splitList } from './tool-names.ts';

const RAISING_MODES = ['acceptedits', 'auto', 'dontask', 'bypasspermissions'];

const flagSchema = z.stringbool();
const turnsSchema = z.string().regex(/^\d+$/).transform(Number).pipe(z.int().positive());
const hooksSchema = z.record(z.string(), z.array(z.object({ matcher: z.string().optional() })));

/**
 * Applies one limit to the agent. It only ever takes away, so the order of fields does not matter, and
 * what it cannot read or enforce it takes away whole.
 */
export function applyLimit(agent: AgentDefinition, key: LimitKey, field: Field): Remark | undefined {
  switch (key) {
    case 'tools':
      return allowTools(agent, field);
    case 'disallowedTools':
      return denyTools(agent, field);
    case 'agents':
      return allowAgents(agent, field);
    case 'permissionMode':
      return applyPermissionMode(agent, field);
    case 'hooks':
      return applyHooks(agent, field);
    case 'maxTurns':
      return limitTurns(agent, field);
    case 'permission':
      return removeAllTools(agent, `Offshoot cannot enforce "${field.label}"`, 'Use "tools" instead.');
    case 'readonly':
      return applyFlag(field, true, () => makeReadOnly(agent));
    case 'disable-model-invocation':
      return applyFlag(field, true, () => Object.assign(agent, { hiddenFromModel: true }));
    case 'infer':
      return applyFlag(field, false, () => Object.assign(agent, { hiddenFromModel: true }));
    case 'user-invocable':
      return applyFlag(field, false, () => Object.assign(agent, { hiddenFromUser: true }));
    case 'hidden':
      return applyFlag(field, true, () => Object.assign(agent, { hiddenFromUser: true }));
    case 'disable':
      return applyFlag(field, true, () => Object.assign(agent, { hiddenFromModel: true, hiddenFromUser: true }));
  }
}

export function refuseMergeKey({ label, line }: Field): void {
  if (label === '<<') throw new FileFault(line, 'A YAML merge key could hide a limit. Write the fields out.');
}

/** Whether a hook at this event can stop a tool call. */
export function isGuardEvent(event: string): boolean {
  return ['pretooluse', 'permissionrequest'].includes(foldKey(event));
}

function keepOnly(agent: AgentDefinition, tools: readonly SubagentTool[]): void {
  agent.tools = agent.tools.filter((tool) => tools.includes(tool));
}

function remove(agent: AgentDefinition, tools: readonly SubagentTool[]): void {
  agent.tools = agent.tools.filter((tool) => !tools.includes(tool));
}

function limitMcp(agent: AgentDefinition, limit: Partial<McpScope>): void {
  agent.mcp = narrowed(agent.mcp ?? ALL_MCP, limit);
}

/** Only a server's own word says that its tool changes nothing. */
function makeReadOnly(agent: AgentDefinition): void {
  keepOnly(agent, LOOKING_TOOLS);
  limitMcp(agent, NO_MCP);
}

function removeAllTools(agent: AgentDefinition, reason: string, fix: string): Remark {
  agent.tools = [];
  limitMcp(agent, NO_MCP);
  return warning(`${reason}, so the agent has no tools. ${fix}`);
}

function unreadableList(agent: AgentDefinition, { label }: Field): Remark {
  return removeAllTools(agent, `"${label}" is not a list of tool names`, `Write it like "${label}: Read, Grep".`);
}

function keepAgents(agent: AgentDefinition, names: string[]): void {
  if (names.includes('*')) return;
  const allowed = new Set(names.map(fold));
  agent.subagents = [...new Set(agent.subagents ?? names)].filter((name) => allowed.has(fold(name)));
  if (agent.subagents.length === 0) remove(agent, ['Agent']);
}

function allowTools(agent: AgentDefinition, field: Field): Remark | undefined {
  const entries = readToolList(field.value);
  if (!entries || field.value === '') return unreadableList(agent, field);

  const whole = entries.filter(({ name, scope }) => scope === undefined || grantedBy(name).join() === 'Agent');
  const granted = whole.flatMap(({ name }) => grantedBy(name));
  keepOnly(agent, granted);
  const patterns = whole.flatMap(({ name }) => mcpPatternOf(name) ?? []);
  limitMcp(agent, { only: [patterns] });
  if (entries.some(({ name }) => MEMORY_TOOL.test(name))) agent.remembers ??= true;
  const agentLists = whole.flatMap(({ scope }) => (scope === undefined ? [] : [splitList(scope) ?? []]));
  if (agentLists.length > 0) keepAgents(agent, agentLists.flat());

  const unknown = entries.filter(
    ({ name }) => grantedBy(name).length === 0 && !MEMORY_TOOL.test(name) && !mcpPatternOf(name),
  );
  const scoped = entries.filter(
    ({ name, scope }) =>
      grantedBy(name).some((tool) => !granted.includes(tool)) || (scope !== undefined && mcpPatternOf(name)),
  );
  const sentences: string[] = [];
  if (scoped.length > 0) {
    sentences.push(`Offshoot cannot grant part of a tool, so it leaves out ${scoped.map((e) => e.text).join(', ')}.`);
  }
  if (unknown.length > 0) sentences.push(`Tools that subagents do not have: ${unknown.map((e) => e.text).join(', ')}.`);
  if (sentences.length === 0) return undefined;
  if (granted.length + patterns.length === 0) return warning(`${sentences.join(' ')} The agent has no tools.`);
  const isHarmless = scoped.length === 0 && unknown.every(({ name }) => isDispensable(name, granted));
  return (isHarmless ? info : warning)(sentences.join(' '));
}

function denyTools(agent: AgentDefinition, field: Field): Remark | undefined {
  const entries = readToolList(field.value);
  if (!entries) return unreadableList(agent, field);
  const widened: string[] = [];
  const unknown: string[] = [];
  for (const entry of entries) {
    if (MEMORY_TOOL.test(entry.name)) {
      agent.remembers = false;
      if (!/^memory\*?$/i.test(entry.name)) widened.push(`${entry.text} takes away all the memory tools`);
      continue;
    }
    const tools = deniedBy(entry);
    if (!tools) return unreadableList(agent, field);
    remove(agent, tools);
    // A server is outside the sandbox, and may reach any path.
    if (entry.scope !== undefined && tools.includes('Edit')) limitMcp(agent, NO_MCP);
    const pattern = mcpPatternOf(entry.name);
    if (pattern) {
      limitMcp(agent, { except: [pattern] });
      if (entry.scope !== undefined) widened.push(`${entry.text} takes away all of ${entry.name}`);
    } else if (tools.length === 0) unknown.push(entry.text);
    else if (entry.scope !== undefined || grantedBy(entry.name).length === 0) {
      widened.push(`${entry.text} takes away all of ${tools.join(', ')}`);
    }
  }
  const note = unknown.length > 0 ? `Tools that subagents do not have anyway: ${unknown.join(', ')}.` : '';
  if (widened.length === 0) return note ? info(note) : undefined;
  return warning(`Offshoot cannot deny part of a tool, so ${widened.join('; ')}. ${note}`.trim());
}

function allowAgents(agent: AgentDefinition, { label, value }: Field): Remark | undefined {
  const names = splitList(value);
  keepAgents(agent, names ?? []);
  if (names && value !== '') return undefined;
  return warning(`"${label}" is not a list of agent names, so the agent can start no others.`);
}

function applyPermissionMode(agent: AgentDefinition, { label, value }: Field): Remark | undefined {
  const mode = typeof value === 'string' ? foldKey(value) : undefined;
  if (mode === 'default' || mode === 'manual' || mode === '') return undefined;
  if (mode && RAISING_MODES.includes(mode)) {
    return warning(`"${label}: ${value}" is ignored: an agent file cannot raise rights or skip approvals.`);
  }
  makeReadOnly(agent);
  if (mode === 'plan') return undefined;
  return warning(`"${label}" names no known mode, so the agent is read-only. Use "default" or "plan".`);
}

/** Hooks never run. A tool that a hook could have blocked is not left unguarded. */
function applyHooks(agent: AgentDefinition, { label, value }: Field): Remark | undefined {
  const hooks = hooksSchema.safeParse(value === '' ? {} : value).data;
  if (!hooks) return removeAllTools(agent, `"${label}" cannot be read and may guard any tool`, 'Correct or remove it.');
  const events = Object.entries(hooks).filter(([, handlers]) => handlers.length > 0);
  if (events.length === 0) return undefined;
  const guards = events.flatMap(([event, handlers]) => (isGuardEvent(event) ? handlers : []));
  const names = guards.flatMap(({ matcher = '' }) => matcher.split(/[|,]/).map((part) => part.trim()));
  const [tools, except] = [names.flatMap(guardedBy), names.flatMap(mcpGuardedBy)];
  remove(agent, tools);
  if (except.length > 0) limitMcp(agent, { except });
  const guarded = new Set([...tools, ...except]);
  const outcome = guarded.size > 0 ? `, so it withholds the tools that they guard: ${[...guarded].join(', ')}` : '';
  return warning(`Offshoot does not run hooks${outcome}.`);
}

/** A matcher is a regular expression. One from a repository is never run: beyond plain names, it guards all. */
function guardedBy(name: string): readonly SubagentTool[] {
  if (name.startsWith('mcp__')) return [];
  return (/^\w+$/.test(name) ? deniedBy({ text: name, name }) : undefined) ?? SUBAGENT_TOOLS;
}

function mcpGuardedBy(name: string): string[] {
  const plain = /^(mcp__[\w-]*)(\.\*)?$/.exec(name)?.[1];
  if (plain) return [`${plain.replace(/(?<=[^_])_$/, '')}*`];
  return /^\w+$/.test(name) ? [] : ['mcp__*'];
}

/** No number of turns is safe to assume, so an unreadable one stops the file. */
function limitTurns(agent: AgentDefinition, { label, line, value }: Field): undefined {
  const turns = turnsSchema.safeParse(value).data;
  if (turns === undefined) throw new FileFault(line, `"${label}" must be a whole number above 0.`);
  agent.maxTurns = Math.min(turns, agent.maxTurns ?? turns);
}

/** A flag that cannot be read is taken at its strict value. */
export function applyFlag({ label, value }: Field, strictValue: boolean, restrict: () => void): Remark | undefined {
  const flag = flagSchema.safeParse(value).data;
  if (flag !== !strictValue) restrict();
  return flag === undefined ? warning(`"${label}" must be true or false. It is taken as ${strictValue}.`) : undefined;
}
