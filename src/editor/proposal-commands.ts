import * as vscode from 'vscode';
import { Refusal } from '../agent/refusal.ts';
import type { OffshootApi } from '../host/api.ts';
import type { Host } from '../host/host.ts';
import { countOf } from '../session/labels.ts';
import { pendingOf } from '../subagents/proposals.ts';
import { compareWithMine } from './diffs.ts';
import { plain } from './platform.ts';
import type { Target } from './target.ts';

const STATUS_MS = 5000;

export async function acceptFile(host: Host, api: OffshootApi, { id, path }: Target): Promise<void> {
  if (!path) throw new Refusal('Open one file of a proposal first.');
  await accept(host, api, id, [path]);
}

export async function accept(host: Host, api: OffshootApi, id: string, paths?: string[]): Promise<void> {
  const { applied, conflicts } = await api.accept(id, { paths });
  if (conflicts.length === 0)
    vscode.window.setStatusBarMessage(`$(check) Accepted ${countOf(applied.length, 'file')}`, STATUS_MS);
  // Not awaited: a command should not hang on a notification that may never be answered.
  else
    offerWaysOut(host, api, id, conflicts, paths).catch((error: Error) =>
      vscode.window.showErrorMessage(plain(error.message)),
    );
}

async function offerWaysOut(
  host: Host,
  api: OffshootApi,
  id: string,
  conflicts: string[],
  paths?: string[],
): Promise<void> {
  const all = paths ?? pendingOf(host.ledger.get(id)).proposal.files.map(({ path }) => path);
  const clean = all.filter((path) => !conflicts.includes(path));
  const names = conflicts.slice(0, 3).join(', ') + (conflicts.length > 3 ? ` and ${conflicts.length - 3} more` : '');
  const others = `Accept the Other ${countOf(clean.length, 'File')}`;
  const message = plain(`Nothing was accepted: your own changes conflict with the proposal in ${names}.`);
  const choice = await vscode.window.showWarningMessage(message, 'Compare', ...(clean.length > 0 ? [others] : []));
  if (choice === others) await accept(host, api, id, clean);
  if (choice === 'Compare') for (const path of conflicts.slice(0, 10)) await compareWithMine(host, { id, path });
}

export async function discard(host: Host, api: OffshootApi, id: string): Promise<void> {
  const { run, proposal } = pendingOf(host.ledger.get(id));
  const detail = `Its changes to ${countOf(proposal.files.length, 'file')} will not be applied. Your own files stay as they are.`;
  if (await vscode.window.showWarningMessage(plain(`Discard "${run.title}"?`), { modal: true, detail }, 'Discard'))
    await api.discard(id);
}
