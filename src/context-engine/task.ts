import * as z from 'zod';
import { Budget } from '../agent/budget.ts';
import type { Status } from '../agent/events.ts';

/** Longer than any model's context window can take. */
export const MAX_MESSAGE_CHARS = 4_000_000;

export const MessageText = z.string().max(MAX_MESSAGE_CHARS).regex(/\S/, 'must not be blank');

export const SubagentTask = z.object({
  task: MessageText,
  /** A few words that name the run. By default, the start of the task. */
  title: z.string().optional(),
  agent: z.string().optional(),
  tools: z.array(z.string()).optional(),
  budget: z.strictObject(Budget.shape).optional(),
  systemPrompt: z.string().max(MAX_MESSAGE_CHARS).optional(),
  model: z.string().optional(),
  /** Which folder of the workspace, or folder inside one. */
  workingDirectory: z.string().optional(),
  /** A run id: start from that run's files. */
  from: z.string().optional(),
  signal: z.custom<AbortSignal>((value) => value instanceof AbortSignal, 'must be an AbortSignal').optional(),
});
export type SubagentTask = z.infer<typeof SubagentTask>;

/** As a string, it is its `output`, so a result can go into a later task. */
export interface SubagentResult {
  id: string;
  title: string;
  agent: string;
  status: Status;
  /** The final answer. A run that did not complete gives the last thing it wrote, and why it ended. */
  output: string;
  /** Whether changes are waiting to be accepted. */
  hasChanges: boolean;
  /** The files that they touch, from git, relative to the repository. */
  files: string[];
  worktreePath?: string;
  branch?: string;
  usage: { tokens: number; costUsd?: number };
  /** Things to know about its files, such as one that was left out. */
  notices: string[];
  toString(): string;
}
