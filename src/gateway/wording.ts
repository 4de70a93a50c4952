import type { Action } from '../agent/tool.ts';
import type { Button } from '../channels/index.ts';
import type { Host } from '../host/host.ts';
import { runsByItself } from '../permissions/self-running.ts';
import type { Run } from '../runs/run.ts';
import type { Approval } from '../session/approvals.ts';
import { CHECK_LABELS, countOf, firstFew, wishOf } from '../session/labels.ts';

/** Markdown for a chat. */
export interface Reply {
  text: string;
  buttons?: Button[];
}

export const WENT_WRONG = 'Something went wrong. The owner can see what in the editor.';

const SHORT_ID_CHARS = 6;
const MAX_BLOCK_CHARS = 12_000;

export const shortId = (id: string): string => id.slice(0, SHORT_ID_CHARS);

/** Someone else's words, which must not turn into links or markup. */
export function literal(text: string): string {
  return text.replace(/[\\`*_[\]<>~|&]/g, '\\$&');
}

export function fenced(text: string, language = ''): string {
  const shown = text.slice(0, MAX_BLOCK_CHARS).toWellFormed();
  const fence = '`'.repeat((shown.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2) + 1);
  const rest =
    text.length > shown.length
      ? `\n${(text.length - shown.length).toLocaleString('en-US')} more characters are not shown.`
      : '';
  return `${fence}${language}\n${shown.trimEnd()}\n${fence}${rest}`;
}

export function cautionOf({ proposal }: Run): string | undefined {
  const paths = proposal?.files.map(({ path }) => path).filter(runsByItself) ?? [];
  return paths.length > 0 ? `⚠ It changes what runs by itself: ${literal(firstFew(paths))}.` : undefined;
}

export function proposalLine({ checks }: Host, run: Run): string {
  const files = run.proposal?.files.map(({ path }) => path) ?? [];
  const state = checks.stateOf(run);
  const line = `\`${shortId(run.id)}\` ${literal(run.title)}: ${countOf(files.length, 'file')} (${literal(firstFew(files))}).`;
  return [line, state && `${CHECK_LABELS[state]}.`, cautionOf(run)].filter(Boolean).join(' ');
}

/** It names the proposal's content too, so that an old button cannot accept a newer version. */
export function acceptCommand({ id, proposal }: Run): string {
  return `/accept ${shortId(id)} ${shortId(proposal?.tree ?? '')}`;
}

export function proposalButtons(run: Run, canAccept: boolean): Button[] {
  const id = shortId(run.id);
  return [
    { label: `Diff ${id}`, command: `/diff ${id}` },
    ...(canAccept ? [{ label: `Accept ${id}`, command: acceptCommand(run) }] : []),
  ];
}

function detailOf(action: Action): string | undefined {
  if (action.kind === 'command') return fenced(action.command, 'sh');
  if (action.kind === 'consent') return fenced(action.text);
  if (action.kind === 'mcp') return fenced(action.input, 'json');
  return 'diff' in action ? fenced(action.diff, 'diff') : undefined;
}

export function questionOf({ id, run, action, note }: Approval, forWhom?: string): Reply {
  const short = shortId(id);
  const head = `**${literal(run?.title ?? 'Offshoot')}**${forWhom ? `, for ${literal(forWhom)},` : ''} ${literal(wishOf(action))}`;
  return {
    text: [head, detailOf(action), note && literal(note), `\`/approve ${short}\` or \`/deny ${short} reason\``]
      .filter(Boolean)
      .join('\n\n'),
    buttons: [
      { label: 'Approve', command: `/approve ${short}` },
      { label: 'Deny', command: `/deny ${short}` },
    ],
  };
}
