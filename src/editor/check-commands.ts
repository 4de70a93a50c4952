import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { Stopped } from '../checks/checks.ts';
import type { Host } from '../host/host.ts';
import { reviewable } from '../runs/run.ts';
import { folderFor } from '../subagents/starting-point.ts';
import { showLogFile } from './log-files.ts';
import { plain } from './platform.ts';

/** False if the user backs out. */
export async function setCheckCommand({ checks, platform }: Host, given?: string): Promise<boolean> {
  const several = !given && platform.folders().length > 1;
  const picked = several ? await vscode.window.showWorkspaceFolderPick() : undefined;
  if (several && !picked) return false;
  const folder = given ?? folderFor(platform, picked?.uri.fsPath);
  const command = await vscode.window.showInputBox({
    title: t('Check command'),
    prompt: t(
      'It runs on a copy of your files with the proposal merged in, each time a subagent finishes. Exit code 0 is a pass.',
    ),
    value: await checks.commands.suggest(folder),
    placeHolder: 'npm test',
    ignoreFocusOut: true,
    validateInput: (value) => (value.trim() ? undefined : t('Enter a command.')),
  });
  if (command) checks.commands.confirm(folder, command.trim());
  return !!command;
}

/** Returns once the checks have begun. Their outcome shows on the proposals. */
export async function runChecks(host: Host, ids: string[]): Promise<void> {
  const { folder } = host.ledger.get(ids[0] ?? '');
  if (!host.checks.commands.confirmed(folder) && !(await setCheckCommand(host, folder))) return;
  host.checks.run(ids, { asked: true }).catch((error) => {
    if (!(error instanceof Stopped))
      void vscode.window.showErrorMessage(plain(t('The checks did not run. {0}', messageOf(error))));
  });
}

export async function runChecksTogether(host: Host): Promise<void> {
  const items = host.ledger
    .all()
    .filter(reviewable)
    .map(({ id, title }) => ({ id, label: plain(title), description: id, picked: true }));
  if (items.length === 0) throw new Refusal(t('There are no proposals to check.'));
  const picked = await vscode.window.showQuickPick(items, {
    title: t('Check these proposals together'),
    canPickMany: true,
  });
  if (picked?.length)
    await runChecks(
      host,
      picked.map(({ id }) => id),
    );
}

export async function showCheckLog({ checks, ledger }: Host, id: string): Promise<void> {
  const run = ledger.get(id);
  await showLogFile(checks.logOf(run), t('Checks of {0}', run.title));
}
