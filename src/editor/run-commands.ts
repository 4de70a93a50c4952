import * as vscode from 'vscode';
import { initRepository } from '../git/repository.ts';
import { messageRun } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import { formatDuration, formatUsage } from '../session/labels.ts';
import { commitToBranch } from '../subagents/branch.ts';
import { pendingOf } from '../subagents/proposals.ts';
import { isActive } from '../subagents/run.ts';
import { plain } from './platform.ts';

export async function askAndMessage(host: Host, id: string): Promise<void> {
  const run = host.ledger.get(id);
  const prompt = isActive(run)
    ? 'It reads this before its next step.'
    : 'It goes on from where it ended, with its context and its files.';
  const text = await vscode.window.showInputBox({ title: run.title, prompt, ignoreFocusOut: true });
  if (text?.trim()) await messageRun(host, id, { text });
}

export async function addBudget(host: Host, id: string): Promise<void> {
  const { title, budget, ending } = host.ledger.get(id);
  const items = [1, 2, 5].map((times) => {
    const [maxTokens, maxCostUsd, timeoutMs] = [budget.maxTokens, budget.maxCostUsd, budget.timeoutMs].map(
      (limit) => limit && limit * times,
    );
    const label = `${formatUsage({ tokens: maxTokens ?? 0, costUsd: maxCostUsd })} more`;
    return {
      label,
      description: `and ${formatDuration(timeoutMs ?? 0)}`,
      budget: { maxTokens, maxCostUsd, timeoutMs },
    };
  });
  const picked = await vscode.window.showQuickPick(items, {
    title: `Add budget to "${title}"`,
    placeHolder: ending?.reason,
  });
  if (picked) await messageRun(host, id, { budget: picked.budget });
}

export async function askAndCommit({ proposals, ledger }: Host, id: string): Promise<void> {
  const { run, proposal } = pendingOf(ledger.get(id));
  const name = await vscode.window.showInputBox({
    title: `Commit "${run.title}" to a new branch`,
    prompt: 'It starts at HEAD and holds these changes alone. You stay on your own branch.',
    value: proposal.branch.replace(/^offshoot.|-\w+$/g, ''),
    ignoreFocusOut: true,
  });
  if (!name?.trim()) return;
  await proposals.withPending(id, (found) => commitToBranch(found, name.trim()));
  void vscode.window
    .showInformationMessage(plain(`Committed to ${name.trim()}.`), 'Discard the Proposal')
    .then((choice) => choice && vscode.commands.executeCommand('offshoot.discard', id));
}

/** Makes the folder a repository, and runs the task that needed one. */
export async function initAndRetry(host: Host, id: string): Promise<void> {
  const { folder } = host.ledger.get(id);
  const detail =
    'This runs git init, commits nothing, and starts the subagent again. Files that no .gitignore names are copied for it.';
  if (
    !(await vscode.window.showInformationMessage(
      plain(`Make ${folder} a git repository?`),
      { modal: true, detail },
      'Run git init',
    ))
  )
    return;
  await initRepository(folder);
  await messageRun(host, id, { text: 'Start on the task.' });
}
