import * as z from 'zod';
import { Budget, withDefaults } from '../agent/budget.ts';
import { Refusal } from '../agent/refusal.ts';
import { fold } from '../files/store.ts';
import { isSameProvider, knownModel } from '../models/catalog.ts';
import { MCP_PREFIX } from '../permissions/mcp-names.ts';
import type { Agents } from './agents.ts';
import { BUILT_IN_AGENTS, DEFAULT_AGENT } from './built-ins.ts';
import {
  type AgentDefinition,
  EFFORTS,
  type Effort,
  MEMORY_TOOL,
  READ_ONLY_TOOLS,
  SUBAGENT_TOOLS,
  type SubagentTool,
} from './definition.ts';
import { ALL_MCP, isInScope, McpScope, NO_MCP, narrowed } from './mcp-scope.ts';
import { subagentPrompt } from './prompts.ts';
import type { SubagentResult, SubagentTask } from './task.ts';

const DEFAULT_BUDGET = { maxTokens: 200_000, timeoutMs: 30 * 60_000 };
const MAX_TITLE_CHARS = 60;

/** What a caller holds, and so the most that it can give to a child. */
export const Rights = z.object({
  tools: z.array(z.enum(SUBAGENT_TOOLS)),
  /** The only agents that it may start. Absent means any. */
  agents: z.array(z.string()).optional(),
  /** An agent file that has taken a built-in's name is passed over. */
  builtInOnly: z.boolean().optional(),
  /** It has the memory tools. */
  memory: z.boolean().optional(),
  /** The MCP tools that it may use. Absent means none. */
  mcp: McpScope.optional(),
  /** How many more levels of subagents there may be below it. */
  levelsBelow: z.number(),
});
export type Rights = z.infer<typeof Rights>;

export function mayUseMcp({ mcp }: Rights, name: string): boolean {
  return !!mcp && isInScope(mcp, name);
}

/** The part of a spawn that stays with its run. */
export const RunConfig = z.object({
  title: z.string(),
  agent: z.string(),
  model: z.string(),
  effort: z.enum(EFFORTS).optional(),
  budget: Budget,
  maxTurns: z.number().optional(),
  rights: Rights,
});

/** Plain JSON: all that a run needs. */
export interface SpawnConfig extends z.infer<typeof RunConfig> {
  systemPrompt: string;
  firstMessage: string;
}

/** Every spawn and every ending goes through it. */
export interface ContextEngine {
  /** Without `caller`, the rights are the user's own. */
  prepareSubagentSpawn(task: SubagentTask, caller?: Rights): SpawnConfig;
  onSubagentEnded(result: SubagentResult): void;
}

interface UserChoices {
  model: string;
  effort?: Effort;
  /** By the agent's name, in lower case. */
  agentModels: Map<string, string>;
}

interface EngineOptions {
  agents: Agents;
  userChoices(): UserChoices;
  userRights(): Rights;
  /** Carries a result into its agent's memory, and into the context of whoever is owed it. */
  deliver(result: SubagentResult): void;
}

export function createContextEngine({ agents, userChoices, userRights, deliver }: EngineOptions): ContextEngine {
  return {
    prepareSubagentSpawn(task, caller = userRights()) {
      const named = agents.get(task.agent || DEFAULT_AGENT);
      const agent = (caller.builtInOnly && BUILT_IN_AGENTS.find(({ name }) => sameName(name, named.name))) || named;
      const allowed = (name: string): boolean => caller.agents?.some((other) => sameName(other, name)) ?? true;
      if (!allowed(agent.name)) throw new Refusal(`You may start only these agents: ${caller.agents?.join(', ')}.`);
      const asked =
        task.tools?.filter((name) => !MEMORY_TOOL.test(name) && !isMcp(name)).map(toolNamed) ?? SUBAGENT_TOOLS;
      // An agent file's list of tools is about the project. A caller's list is all that the agent gets.
      const wantsMemory =
        task.tools?.some((name) => MEMORY_TOOL.test(name)) ?? (agent.remembers || agent.tools.length > 0);
      const memory = wantsMemory && agent.remembers !== false && !!caller.memory;
      const levelsBelow = caller.levelsBelow - 1;
      const tools = SUBAGENT_TOOLS.filter(
        (tool) =>
          [asked, agent.tools, caller.tools].every((set) => set.includes(tool)) &&
          (tool !== 'Agent' || levelsBelow > 0),
      );
      return {
        title: titleOf(task.title?.trim() || task.task),
        agent: agent.name,
        ...modelFor(task, agent, userChoices()),
        budget: withDefaults(task.budget, DEFAULT_BUDGET),
        maxTurns: agent.maxTurns,
        rights: {
          tools,
          agents: agent.subagents?.filter(allowed) ?? caller.agents,
          builtInOnly: caller.builtInOnly,
          memory,
          mcp: mcpFor(task, agent, caller),
          levelsBelow,
        },
        systemPrompt: subagentPrompt(task.systemPrompt?.trim() || agent.prompt, tools, memory),
        firstMessage: task.task,
      };
    },
    onSubagentEnded: deliver,
  };
}

function modelFor(
  task: SubagentTask,
  agent: AgentDefinition,
  user: UserChoices,
): Pick<SpawnConfig, 'model' | 'effort'> {
  // An agent file may be a repository's, which has no say in where the code is sent.
  const filed = agent.model && isSameProvider(agent.model, user.model) ? agent.model : user.model;
  const usual = user.agentModels.get(fold(agent.name)) ?? filed;
  const model = task.model ? (knownModel(task.model) ?? task.model) : usual;
  return { model, effort: agent.effort ?? (model === user.model ? user.effort : undefined) };
}

function isMcp(name: string): boolean {
  return name.startsWith(MCP_PREFIX);
}

function mcpFor({ tools }: SubagentTask, agent: AgentDefinition, caller: Rights): McpScope | undefined {
  const own = agent.mcp ?? (agent.tools.every((tool) => READ_ONLY_TOOLS.includes(tool)) ? NO_MCP : ALL_MCP);
  const scope = narrowed(caller.mcp ?? NO_MCP, own, { only: tools && [tools.filter(isMcp)] });
  return scope === NO_MCP ? undefined : scope;
}

function sameName(a: string, b: string): boolean {
  return fold(a) === fold(b.trim());
}

function toolNamed(name: string): SubagentTool {
  const tool = SUBAGENT_TOOLS.find((known) => sameName(known, name));
  if (!tool)
    throw new Refusal(
      `There is no tool called "${name}". A subagent can have: ${SUBAGENT_TOOLS.join(', ')}, Memory, mcp__server, mcp__server__tool.`,
    );
  return tool;
}

/** The start of a text, on one line. */
export function titleOf(text: string): string {
  const line = (text.trim().split('\n', 1)[0] ?? '').slice(0, 4 * MAX_TITLE_CHARS).replace(/[\s\p{Cc}]+/gu, ' ');
  const chars = [...line.trim()];
  return chars.length > MAX_TITLE_CHARS
    ? `${chars
        .slice(0, MAX_TITLE_CHARS - 1)
        .join('')
        .trimEnd()}…`
    : chars.join('');
}
