import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { initRepository } from '../git/repository.ts';
import { clearWork, finishedWork } from '../host/clearing.ts';
import { messageRun } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import { commitToBranch } from '../proposals/branch.ts';
import { pendingOf } from '../proposals/proposals.ts';
import { isTeam } from '../runs/ledger.ts';
import { isActive } from '../runs/run.ts';
import { local } from '../session/labels.ts';
import { plain } from './platform.ts';

export async function askAndMessage(host: Host, id: string): Promise<void> {
  const run = host.ledger.get(id);
  const prompt = isActive(run)
    ? t('It reads this before its next step.')
    : t('It goes on from where it ended, with its context and its files.');
  const text = await vscode.window.showInputBox({ title: run.title, prompt, ignoreFocusOut: true });
  if (text?.trim()) await messageRun(host, id, { text });
}

export async function addBudget(host: Host, id: string): Promise<void> {
  const { title, budget, ending } = host.ledger.get(id);
  const items = [1, 2, 5].map((times) => {
    const [maxTokens, maxCostUsd, timeoutMs] = [budget.maxTokens, budget.maxCostUsd, budget.timeoutMs].map(
      (limit) => limit && limit * times,
    );
    const label = t('{0} more', local.formatUsage({ tokens: maxTokens ?? 0, costUsd: maxCostUsd }));
    return {
      label,
      description: t('and {0}', local.formatDuration(timeoutMs ?? 0)),
      budget: { maxTokens, maxCostUsd, timeoutMs },
    };
  });
  const picked = await vscode.window.showQuickPick(items, {
    title: t('Add budget to "{0}"', title),
    placeHolder: ending?.reason,
  });
  if (picked) await messageRun(host, id, { budget: picked.budget });
}

export async function askAndCommit({ proposals, ledger }: Host, id: string): Promise<void> {
  const { run, proposal } = pendingOf(ledger.get(id));
  const name = await vscode.window.showInputBox({
    title: t('Commit "{0}" to a new branch', run.title),
    prompt: t('It starts at HEAD and holds these changes alone. You stay on your own branch.'),
    value: proposal.branch.replace(/^offshoot.|-\w+$/g, ''),
    ignoreFocusOut: true,
  });
  if (!name?.trim()) return;
  await proposals.withPending(id, (found) => commitToBranch(found, name.trim()));
  void vscode.window
    .showInformationMessage(plain(t('Committed to {0}.', name.trim())), t('Discard the Proposal'))
    .then((choice) => choice && vscode.commands.executeCommand('offshoot.discard', id));
}

export async function clearRuns(host: Host): Promise<void> {
  const offered = new Set(await finishedWork(host));
  const count = [...offered].filter((entry) => !isTeam(entry)).length;
  if (offered.size === 0) return void vscode.window.showInformationMessage(t('There are no finished runs to clear.'));
  const message = count === 1 ? t('Clear 1 finished run for good?') : t('Clear {0} finished runs for good?', count);
  const detail = t(
    'Transcripts, logs and left-out files are deleted, and changes can no longer be undone or restored. Your files, chats and notes stay, as do runs with a proposal or a finding still open.',
  );
  if (!(await vscode.window.showWarningMessage(message, { modal: true, detail }, t('Clear')))) return;
  // Work goes on behind a dialog.
  await clearWork(host, await finishedWork(host, (entry) => offered.has(entry)));
}

/** Makes the folder a repository, and runs the task that needed one. */
export async function initAndRetry(host: Host, id: string): Promise<void> {
  const { folder } = host.ledger.get(id);
  const detail = t(
    'This runs git init, commits nothing, and starts the subagent again. Files that no .gitignore names are copied for it.',
  );
  if (
    !(await vscode.window.showInformationMessage(
      plain(t('Make {0} a git repository?', folder)),
      { modal: true, detail },
      t('Run git init'),
    ))
  )
    return;
  await initRepository(folder);
  await messageRun(host, id, { text: 'Start on the task.' });
}
