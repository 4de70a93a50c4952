import * as z from 'zod';
import type { McpScope } from './mcp-scope.ts';

/** One entry of `extraCollections`. */
export const Grant = z.strictObject({ agentId: z.string().trim().min(1), scope: z.string().default('readonly') });

export const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

/** What a subagent can be given, in the order in which the model sees them. */
export const SUBAGENT_TOOLS = ['Read', 'Glob', 'Grep', 'Edit', 'Write', 'Bash', 'WebFetch', 'Agent'] as const;
export type SubagentTool = (typeof SUBAGENT_TOOLS)[number];

/** Any of these names stands for all the memory tools. */
export const MEMORY_TOOL = /^memory(search|read|write|forget|\*)?$/i;

export const READ_ONLY_TOOLS: readonly SubagentTool[] = ['Read', 'Glob', 'Grep'];
/** Those that change nothing, though one of them looks beyond the project. */
export const LOOKING_TOOLS: readonly SubagentTool[] = [...READ_ONLY_TOOLS, 'WebFetch'];

/** A kind of subagent: a built-in, or one read from an agent file. */
export interface AgentDefinition {
  name: string;
  description: string;
  prompt: string;
  /** What is left after every limit in the file: allow list, denials and read-only flags. */
  tools: SubagentTool[];
  /** Its MCP tools. Absent means all, or none if it has only `READ_ONLY_TOOLS`. */
  mcp?: McpScope;
  /** The only agents it may start. Absent means any. */
  subagents?: string[];
  /** Its grants of other agents' memory, as written. */
  extraCollections?: unknown;
  /** Whether it has the memory tools, if its file says. */
  remembers?: boolean;
  /** A full model id. Absent means the user's model. */
  model?: string;
  effort?: Effort;
  maxTurns?: number;
  /** Runs in the background unless the caller says otherwise. */
  background?: boolean;
  /** Only the user may start it, so no model is told of it. */
  hiddenFromModel?: boolean;
  /** Only a model may start it, so no picker offers it. */
  hiddenFromUser?: boolean;
  /** The absolute path of its file. Built-ins have none. */
  file?: string;
}
