import type { Charge, Status } from '../agent/events.ts';
import type { Action, Sandboxing } from '../agent/tool.ts';

// Words and figures that the tree and the chat must agree on.

export const STATUS_LABELS: Record<Status | 'queued' | 'running', string> = {
  queued: 'Queued',
  running: 'Running',
  completed: 'Done',
  out_of_budget: 'Out of budget',
  cancelled: 'Stopped',
  failed: 'Failed',
};

/** The one parameter that says what a call is about. */
export function subjectOf(input: unknown): string {
  const fields = (input ?? {}) as Record<string, unknown>;
  const keys = [
    'file_path',
    'command',
    'pattern',
    'description',
    'action',
    'query',
    'path',
    'url',
    'skill',
    'name',
    'prompt',
    'message',
  ];
  const subject = keys.map((key) => fields[key]).find((value) => typeof value === 'string') ?? '';
  return subject.slice(0, 200).replace(/\s+/g, ' ');
}

export function formatUsage({ tokens, costUsd }: Charge): string {
  const count =
    tokens < 1000 ? String(tokens) : tokens < 1e6 ? `${(tokens / 1000).toFixed(1)}k` : `${(tokens / 1e6).toFixed(2)}M`;
  return costUsd === undefined ? `${count} tokens` : `${count} tokens · $${costUsd.toFixed(costUsd < 0.1 ? 3 : 2)}`;
}

export function formatDuration(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

export function formatBytes(bytes: number): string {
  const megabytes = bytes / 2 ** 20;
  return megabytes < 1000 ? `${megabytes.toFixed(megabytes < 10 ? 1 : 0)} MB` : `${(megabytes / 1024).toFixed(1)} GB`;
}

export const CHECK_LABELS = {
  running: 'Checks running',
  passed: 'Checks passed',
  failed: 'Checks failed',
  stale: 'Checks stale',
};

export function countOf(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Codicon names. */
export const STATUS_ICONS: Record<keyof typeof STATUS_LABELS, string> = {
  queued: 'watch',
  running: 'loading',
  completed: 'pass',
  out_of_budget: 'warning',
  cancelled: 'stop-circle',
  failed: 'error',
};

export function firstFew(names: string[], count = 3): string {
  return names.slice(0, count).join(', ') + (names.length > count ? ` and ${names.length - count} more` : '');
}

const WAYS: Record<Sandboxing, string> = {
  inside: 'in the sandbox',
  outside: 'outside the sandbox, with all your rights',
  off: 'with all your rights, as the sandbox is turned off',
  missing: 'with all your rights, as there is no sandbox',
};

/** What follows the name of whoever asks. */
export function wishOf(action: Action): string {
  switch (action.kind) {
    case 'question':
      return 'has a question';
    case 'command':
      return `wants to run a command ${WAYS[action.sandbox]}`;
    case 'read':
    case 'edit':
      return `wants to ${action.kind} ${action.path}`;
    case 'accept':
      return `wants to accept "${action.title}"`;
    case 'agent':
      return `wants to start the agent "${action.name}"`;
    case 'host':
      return `wants to connect to ${action.host}${action.page?.isPrivate ? ', a private address,' : ''}${action.page ? ` to read ${action.page.url}` : ''}`;
    case 'mcp':
      return `wants to use ${action.tool} of the MCP server ${action.server}`;
    case 'consent':
      return action.question;
    case 'note':
      return `wants to change its note ${action.path}`;
  }
}
