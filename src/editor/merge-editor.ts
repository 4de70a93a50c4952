import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Accepted } from '../changes/accept.ts';
import type { Host } from '../host/host.ts';
import { beginMerge, finishMerge, mergeFolderOf } from '../proposals/hand-merge.ts';
import type { Target } from './target.ts';

const HINT_MS = 30_000;

export async function openMergeEditor(host: Host, { id, path }: Target): Promise<void> {
  const run = host.ledger.get(id);
  const clashing = host.conflicts.of(run).flatMap((clash) => (clash.withUser ? clash.path : []));
  const paths = path ? [path] : clashing;
  if (paths.length === 0) throw new Refusal(t('"{0}" has no conflict with your files.', run.title));
  const chosen =
    paths.length === 1 ? paths[0] : await vscode.window.showQuickPick(paths, { title: t('Merge which file?') });
  if (!chosen) return;
  const files = await beginMerge(host, id, chosen);
  const { file } = vscode.Uri;
  // The built-in Git extension opens the merge editor with this command too. There is no other way to.
  await vscode.commands.executeCommand('_open.mergeEditor', {
    base: file(files.base),
    input1: { uri: file(files.proposal), title: t('Proposal'), description: run.title },
    input2: { uri: file(files.yours), title: t('Yours') },
    output: file(files.result),
  });
  vscode.window.setStatusBarMessage(
    t('When it is merged, press $(check) in the title bar to accept the result'),
    HINT_MS,
  );
}

/** Accepts the result of the merge editor that is showing. Nothing if the user backs out of unresolved conflicts. */
export async function acceptMerge(host: Host): Promise<(Accepted & { id: string }) | undefined> {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  const column = vscode.window.tabGroups.activeTabGroup.viewColumn;
  const folder = [activeTextEditor, ...visibleTextEditors.filter(({ viewColumn = column }) => viewColumn === column)]
    .map((editor) => editor && mergeFolderOf(editor.document.uri.fsPath))
    .find(Boolean);
  if (!folder) throw new Refusal(t('Open a conflict in the merge editor first.'));
  const outcome = await vscode.commands.executeCommand<{ successful: boolean } | undefined>('mergeEditor.acceptMerge');
  return outcome?.successful ? finishMerge(host, folder) : undefined;
}
