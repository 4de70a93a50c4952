import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import type { Host } from '../host/host.ts';
import { isActive, reviewable } from '../runs/run.ts';

const REFRESH_MS = 100;
export const SHOW_SUBAGENTS = 'offshoot.subagents.focus';

interface Status {
  icon: string;
  words: string[];
  /** What a click does, and the command for it. */
  tooltip: string;
  command: string;
  id?: string;
}

export function registerStatusBar(host: Host): vscode.Disposable {
  const item = vscode.window.createStatusBarItem('offshoot.status', vscode.StatusBarAlignment.Right);
  item.name = 'Offshoot';
  let timer: NodeJS.Timeout | undefined;
  let drawn = '';
  const draw = (): void => {
    timer = undefined;
    const status = statusOf(host);
    if (drawn === JSON.stringify(status)) return;
    drawn = JSON.stringify(status);
    const { icon, words, tooltip, command, id } = status;
    const label = words.length > 0 ? t('Offshoot: {0}', words.join(' · ')) : 'Offshoot';
    item.text = `$(${icon}) ${label}`;
    item.tooltip = tooltip;
    item.accessibilityInformation = { label: `${label}. ${tooltip}`, role: 'button' };
    item.backgroundColor = icon === 'bell-dot' ? new vscode.ThemeColor('statusBarItem.warningBackground') : undefined;
    item.command = { title: tooltip, command, arguments: id ? [{ id }] : [] };
    item.show();
  };
  const touch = (): void => {
    timer ??= setTimeout(draw, REFRESH_MS);
  };
  host.ready.then(touch, () => {});
  return vscode.Disposable.from(
    item,
    host.ledger.listeners.add(touch),
    host.approvals.listeners.add(touch),
    host.chats.listeners.add(touch),
    host.transcripts.listeners.add(({ event }) => event.type.startsWith('turn_') && touch()),
    { dispose: () => clearTimeout(timer) },
  );
}

function statusOf({ approvals, ledger, chats }: Host): Status {
  const open = ledger.open();
  const toChat = { tooltip: t('Open the chat'), command: 'offshoot.openChat' };
  if (approvals.pending.length > 0) return { icon: 'bell-dot', words: [t('Waiting for you')], ...toChat };
  const running = open.filter(isActive).length;
  // The members of a team, and the children of a run, are not for the user to decide on until that has ended.
  const ready = open.filter((run) => reviewable(run) && !ledger.lineOf(run.id).some(isActive));
  const isWorking = running > 0 || !!chats.current.transcript.runningIn;
  // Not a spinner: without a GPU, one that is always in view takes a third of a core.
  const icon = isWorking ? 'pulse' : ready.length > 0 ? 'diff-multiple' : 'comment-discussion';
  const words = [
    ...(isWorking ? [running > 0 ? t('{0} running', running) : t('Working')] : []),
    ...(ready.length > 0 ? [t('{0} to review', ready.length)] : []),
  ];
  if (ready.length === 1)
    return { icon, words, tooltip: t('Open the changes'), command: 'offshoot.openChanges', id: ready[0]?.id };
  if (ready.length + running > 0) return { icon, words, tooltip: t('Show the subagents'), command: SHOW_SUBAGENTS };
  return { icon, words, ...toChat };
}
