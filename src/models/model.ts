import type { Ending, Usage } from '../agent/events.ts';
import type { Prompt, ReplyBlock } from '../agent/messages.ts';

export interface Endpoint {
  baseUrl: string;
  key: string | undefined;
}

export type Effort = 'low' | 'medium' | 'high' | 'xhigh' | 'max';

export interface ModelRequest {
  model: string;
  effort?: Effort;
  prompt: Prompt;
  maxOutputTokens: number;
  signal: AbortSignal;
  onDelta(kind: 'text' | 'thinking', text: string): void;
}

export interface ModelFault {
  /** `stale-thinking`: the history's thinking blocks are not accepted. `too-long`: a shorter history would be. */
  kind: 'transient' | 'fatal' | 'stale-thinking' | 'too-long';
  reason: string;
  fix?: Ending['fix'];
  retryAfterMs?: number;
}

/** What one request came to. `usage` is absent if the reply never began. */
export type Attempt =
  | { blocks: ReplyBlock[]; usage: Usage; stopReason: string; fault?: undefined }
  | { blocks: ReplyBlock[]; usage?: Usage; fault: ModelFault };

/** Sends one request, once. It does not throw, and does not retry. */
export type Model = (request: ModelRequest) => Promise<Attempt>;
