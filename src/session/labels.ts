import type { Charge, Status } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import type { Action } from '../agent/tool.ts';

// Words and figures that the tree and the chat must agree on.

type Stage = Status | 'queued' | 'running';
export type Wording = typeof t;

/** The one parameter that says what a call is about. */
export function subjectOf(input: unknown): string {
  const fields = (input ?? {}) as Record<string, unknown>;
  const keys = [
    'symbol',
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

export function formatCost(costUsd: number): string {
  return `$${costUsd.toFixed(costUsd < 0.1 ? 3 : 2)}`;
}

export function countOf(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Codicon names. */
export const STATUS_ICONS: Record<Stage, string> = {
  queued: 'watch',
  running: 'loading',
  completed: 'pass',
  out_of_budget: 'warning',
  cancelled: 'stop-circle',
  failed: 'error',
};

interface Words {
  statusLabels(): Record<Stage, string>;
  checkLabels(): Record<'running' | 'passed' | 'failed' | 'stale', string>;
  formatUsage(charge: Charge): string;
  formatDuration(ms: number): string;
  firstFew(names: string[], count?: number): string;
  /** What follows the name of whoever asks. */
  wishOf(action: Action): string;
}

export function wordsIn(t: Wording): Words {
  return {
    statusLabels: () => ({
      queued: t('Queued'),
      running: t('Running'),
      completed: t('Done'),
      out_of_budget: t('Out of budget'),
      cancelled: t('Stopped'),
      failed: t('Failed'),
    }),
    checkLabels: () => ({
      running: t('Checks running'),
      passed: t('Checks passed'),
      failed: t('Checks failed'),
      stale: t('Checks stale'),
    }),
    formatUsage({ tokens, costUsd }) {
      const count =
        tokens < 1000 ? tokens : tokens < 1e6 ? `${(tokens / 1000).toFixed(1)}k` : `${(tokens / 1e6).toFixed(2)}M`;
      const used = t('{0} tokens', count);
      return costUsd === undefined ? used : `${used} · ${formatCost(costUsd)}`;
    },
    formatDuration(ms) {
      const seconds = Math.max(Math.round(ms / 1000), 0);
      return seconds < 60 ? t('{0}s', seconds) : t('{0}m {1}s', Math.floor(seconds / 60), seconds % 60);
    },
    firstFew(names, count = 3) {
      const first = names.slice(0, count).join(t(', '));
      return names.length > count ? t('{0} and {1} more', first, names.length - count) : first;
    },
    wishOf: (action) => wishIn(t, action),
  };
}

function wishIn(t: Wording, action: Action): string {
  switch (action.kind) {
    case 'question':
      return t('has a question');
    case 'command':
      return {
        inside: t('wants to run a command in the sandbox'),
        outside: t('wants to run a command outside the sandbox, with all your rights'),
        off: t('wants to run a command with all your rights, as the sandbox is turned off'),
        missing: t('wants to run a command with all your rights, as there is no sandbox'),
      }[action.sandbox];
    case 'read':
      return t('wants to read {0}', action.path);
    case 'edit':
      return t('wants to edit {0}', action.path);
    case 'accept':
      return t('wants to accept "{0}"', action.title);
    case 'agent':
      return t('wants to start the agent "{0}"', action.name);
    case 'host':
      if (!action.page) return t('wants to connect to {0}', action.host);
      return action.page.isPrivate
        ? t('wants to connect to {0}, a private address, to read {1}', action.host, action.page.url)
        : t('wants to connect to {0} to read {1}', action.host, action.page.url);
    case 'mcp':
      return t('wants to use {0} of the MCP server {1}', action.tool, action.server);
    case 'consent':
      return action.question;
    case 'note':
      return t('wants to change its note {0}', action.path);
  }
}

/** In the editor's language. Only for what the editor shows. */
export const local = wordsIn(t);

/** For models, stored records and chat apps, whatever the editor's language is. */
export const english: Wording = (message, ...args) => message.replace(/{(\d+)}/g, (_, at) => String(args[at]));
export const { formatUsage, formatDuration, firstFew, wishOf } = wordsIn(english);
export const STATUS_LABELS = wordsIn(english).statusLabels();
export const CHECK_LABELS = wordsIn(english).checkLabels();
