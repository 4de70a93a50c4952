import { join } from 'node:path';
import { basename } from 'node:path/posix';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { ChangedFile } from '../git/trees.ts';
import type { Host } from '../host/host.ts';
import { pendingOf } from '../proposals/proposals.ts';
import type { Ledger } from '../runs/ledger.ts';
import { type Run, reviewable } from '../runs/run.ts';
import { uriOf } from './documents.ts';
import { registerProposalFiles, sideUri, targetOfUri } from './proposal-files.ts';
import type { Target } from './target.ts';

const COLUMNS = ['First', 'Second', 'Third'];

/** The files that each run's multi-file diff was opened with. That list cannot be changed once it is open. */
const listed = new Map<string, string>();
const listOf = (files: ChangedFile[] = []): string => files.map(({ path }) => path).join('\0');

/** The stable API says nothing of a multi-file diff but its label, so that carries the run's id. */
export function targetOfTab(tab: vscode.Tab | undefined): Target | undefined {
  if (tab?.input instanceof vscode.TabInputTextDiff)
    return targetOfUri(tab.input.original) ?? targetOfUri(tab.input.modified);
  const id = /\[offshoot (\w+)\]/.exec(tab?.label ?? '')?.[1];
  return id ? { id } : undefined;
}

/** Shows a proposal, or one file of it, in the editor's own diff viewer. */
export async function openChanges(host: Host, { id, path }: Target): Promise<void> {
  const { run, placement, proposal } = pendingOf(await host.proposals.refreshed(id));
  const files = proposal.files.filter((file) => !path || file.path === path);
  const sides = (file: ChangedFile): vscode.Uri[] =>
    (['base', 'head'] as const).map((side) => sideUri({ id, path: file.path }, side));
  const [first] = files;
  if (first && files.length === 1) {
    await vscode.commands.executeCommand('vscode.diff', ...sides(first), `${run.title}: ${basename(first.path)}`);
    return;
  }
  const resources = proposal.files.map((file) => {
    const [before, after] = sides(file);
    return [uriOf(join(placement.repository.root, file.path)), file.before && before, file.after && after];
  });
  listed.set(id, listOf(proposal.files));
  await vscode.commands.executeCommand('vscode.changes', `${run.title} [offshoot ${id}]`, resources);
}

/** The attempts of a best-of team in columns, the winner first. */
export async function compareAttempts(host: Host, teamId: string): Promise<void> {
  const isWinner = ({ id }: Run): number => Number(id === host.ledger.findTeam(teamId)?.outcome?.chosenId);
  const attempts = host.ledger
    .membersOf(teamId)
    .filter(reviewable)
    .sort((a, b) => isWinner(b) - isWinner(a));
  if (attempts.length === 0) throw new Refusal(t('No attempt has changes waiting.'));
  for (const [at, { id }] of attempts.entries()) {
    // Focusing the group after the last one makes it. Past the third, attempts are tabs of that one.
    await vscode.commands.executeCommand(`workbench.action.focus${COLUMNS[at] ?? COLUMNS.at(-1)}EditorGroup`);
    await openChanges(host, { id });
    await vscode.commands.executeCommand('workbench.action.keepEditor');
  }
  await vscode.commands.executeCommand('workbench.action.evenEditorWidths');
}

export function registerDiffs(host: Host): vscode.Disposable {
  const { ledger } = host;
  const markActiveTab = (): void => {
    const target = targetOfTab(vscode.window.tabGroups.activeTabGroup.activeTab);
    void vscode.commands.executeCommand('setContext', 'offshoot.diff', target && (target.path ? 'file' : 'all'));
  };
  markActiveTab();
  // While the ledger loads it passes through every state that a run was ever in.
  let loaded = false;
  const closeAllOutdated = (): void => {
    loaded = true;
    closeOutdatedTabs(ledger);
  };
  host.ready.then(closeAllOutdated, () => {});
  return vscode.Disposable.from(
    registerProposalFiles(host),
    vscode.window.tabGroups.onDidChangeTabs(markActiveTab),
    vscode.window.tabGroups.onDidChangeTabGroups(markActiveTab),
    ledger.listeners.add((id) => {
      const run = ledger.find(id);
      if (!run || !reviewable(run)) listed.delete(id);
      if (loaded && (!run || run.proposal || run.fate)) closeOutdatedTabs(ledger, id);
    }),
  );
}

/** A diff that no longer matches its proposal must not stay open beside an Accept button. */
function closeOutdatedTabs(ledger: Ledger, onlyOf?: string): void {
  const outdated = vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .filter((tab) => {
      const target = targetOfTab(tab);
      if (!target || (onlyOf && target.id !== onlyOf) || tab.isDirty) return false;
      const run = ledger.find(target.id);
      const files = (run && reviewable(run)?.files) ?? [];
      return target.path ? !files.some(({ path }) => path === target.path) : listed.get(target.id) !== listOf(files);
    });
  if (outdated.length > 0) vscode.window.tabGroups.close(outdated, true).then(undefined, () => {});
}
