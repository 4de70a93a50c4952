import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Host } from '../host/host.ts';
import type { Entry } from '../runs/ledger.ts';
import { targetOfTab } from './diffs.ts';
import { targetOfUri } from './proposal-files.ts';

/** What a command acts on: a run or team, or one file of a proposal. */
export interface Target {
  id: string;
  path?: string;
}

/** From the tree or a card, else from the diff that is showing, else by asking. Nothing if the user backs out. */
export async function targetOf(
  host: Host,
  argument: unknown,
  fits: (entry: Entry) => boolean,
): Promise<Target | undefined> {
  if (typeof argument === 'string') return stillKept(host, { id: argument });
  if (argument && typeof argument === 'object' && 'id' in argument) return stillKept(host, argument as Target);
  const uri = (argument as vscode.CommentThread | undefined)?.uri ?? argument;
  const shown =
    (uri instanceof vscode.Uri && targetOfUri(uri)) || targetOfTab(vscode.window.tabGroups.activeTabGroup.activeTab);
  const entry = shown && host.ledger.findEntry(shown.id);
  if (entry && fits(entry)) return shown;
  const items = [...host.ledger.all(), ...host.ledger.teams()]
    .filter(fits)
    .reverse()
    .map(({ id, title }) => ({ id, label: title, description: id }));
  if (items.length === 0) throw new Refusal(t('There is no subagent that this applies to.'));
  return vscode.window.showQuickPick(items, { placeHolder: t('Which subagent?') });
}

/** A notification or a link can outlast its run. */
function stillKept({ ledger }: Host, target: Target): Target {
  ledger.catchUp();
  if (!ledger.findEntry(target.id)) throw new Refusal(t('That subagent is no longer kept.'));
  return target;
}
