import * as vscode from 'vscode';
import type { Status } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import type { Host } from '../host/host.ts';
import { isTeam } from '../runs/ledger.ts';
import { isActive, reviewable } from '../runs/run.ts';
import { isChatVisible, showChat } from './chat-view.ts';
import { plain } from './platform.ts';
import { SHOW_SUBAGENTS } from './status-bar.ts';

/** Endings that follow each other this closely are told together. */
const BURST_MS = 1500;

/** A run, a team or a turn of a chat that has ended. */
interface Ended {
  title: string;
  status: Status;
  hasChanges?: boolean;
  isSeen(): boolean;
  show(): unknown;
}

/** Tells of work that ends out of the user's sight. `isShown` says whether a run or team is on screen outside the chat. */
export function notifyOfEndings(host: Host, isShown: (id: string) => boolean): vscode.Disposable {
  const { ledger, chats, lease, transcripts } = host;
  const { executeCommand } = vscode.commands;
  const isInChat = (id: string | undefined): boolean => isChatVisible() && id === chats.current.id;
  const burst = new Map<string, Ended>();
  let timer: NodeJS.Timeout | undefined;
  const add = (id: string, ended: Ended): void => {
    if (ended.status === 'cancelled' || ended.isSeen()) return;
    burst.set(id, ended);
    clearTimeout(timer);
    timer = setTimeout(() => {
      void tell([...burst.values()].filter(({ isSeen }) => !isSeen()));
      burst.clear();
    }, BURST_MS);
  };

  const running = new Set<string>();
  const followRuns = ledger.listeners.add((id) => {
    const entry = ledger.findEntry(id);
    if (entry?.window !== lease.id) return;
    if (isActive(entry)) return void running.add(id);
    const { parentId, audience, conversationId, mail } = entry.origin;
    // Without mail, a turn or a caller of the API was waiting for it.
    if (!running.delete(id) || parentId || audience || !mail) return;
    const hasChanges = !isTeam(entry) && !!reviewable(entry);
    const command = isTeam(entry) ? SHOW_SUBAGENTS : hasChanges ? 'offshoot.openChanges' : 'offshoot.openTranscript';
    add(id, {
      title: entry.title,
      status: entry.status as Status,
      hasChanges,
      isSeen: () => isInChat(conversationId) || isShown(id),
      show: () => executeCommand(command, { id }),
    });
  });

  /** Those in whose present turn the user has spoken. */
  const asked = new Set<string>();
  const followTurns = transcripts.listeners.add(({ id, event }) => {
    if (event.type === 'input' && event.from === 'user' && !ledger.find(id)) asked.add(id);
    if (event.type !== 'turn_ended' || !asked.delete(id)) return;
    const title = chats.list().find((chat) => chat.id === id)?.title;
    if (!title) return;
    add(id, {
      title,
      status: event.ending.status,
      isSeen: () => isInChat(id) || chats.isDeleted(id),
      show() {
        if (!chats.isDeleted(id)) chats.show(id);
        return showChat();
      },
    });
  });
  return vscode.Disposable.from(followRuns, followTurns, { dispose: () => clearTimeout(timer) });
}

async function tell(endings: Ended[]): Promise<void> {
  const [first] = endings;
  if (!first) return;
  const faults = endings.filter(({ status }) => status !== 'completed').length;
  const notify = faults > 0 ? vscode.window.showWarningMessage : vscode.window.showInformationMessage;
  if (endings.length === 1) {
    if (await notify(plain(sentenceFor(first)), first.hasChanges ? t('Open Changes') : t('Show'))) await first.show();
    return;
  }
  const message =
    faults > 0
      ? t('{0} Offshoot tasks have ended, and {1} of them did not finish.', endings.length, faults)
      : t('{0} Offshoot tasks are done.', endings.length);
  if (await notify(message, t('Show'))) await vscode.commands.executeCommand(SHOW_SUBAGENTS);
}

function sentenceFor({ title, status, hasChanges }: Ended): string {
  if (status === 'failed') return t('"{0}" failed.', title);
  if (status === 'out_of_budget') return t('"{0}" ran out of budget.', title);
  return hasChanges ? t('"{0}" is done, and has changes to review.', title) : t('"{0}" is done.', title);
}
