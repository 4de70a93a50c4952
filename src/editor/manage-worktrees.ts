import { basename } from 'node:path';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import type { Host } from '../host/host.ts';
import { diskUseOf, type KeptWorktree, listWorktrees } from '../host/kept-worktrees.ts';
import { plain } from './platform.ts';

type Item = vscode.QuickPickItem & { worktree: KeptWorktree; bytes: number };

export async function manageWorktrees(host: Host): Promise<void> {
  const items = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: t('Measuring worktrees'), cancellable: true },
    (_, token) => measure(host, token),
  );
  if (!items) return;
  if (items.length === 0) return void vscode.window.showInformationMessage(t('Offshoot has no worktrees.'));
  const picked = await vscode.window.showQuickPick(items, {
    title:
      items.length === 1 ? t('1 worktree, {0}', totalOf(items)) : t('{0} worktrees, {1}', items.length, totalOf(items)),
    placeHolder: t('Choose those to clean up. Their proposals are kept, and checked out again when needed.'),
    canPickMany: true,
  });
  const free = (picked ?? []).filter(({ worktree }) => !worktree.inUse);
  if (!picked?.length || !(await confirmOrphans(free))) return;
  for (const { worktree } of free) await worktree.cleanUp();
  const left = picked.length > free.length ? ` ${t('{0} in use stayed.', picked.length - free.length)}` : '';
  const cleaned =
    free.length === 1
      ? t('Cleaned up 1 worktree, {0}.', totalOf(free))
      : t('Cleaned up {0} worktrees, {1}.', free.length, totalOf(free));
  void vscode.window.showInformationMessage(cleaned + left);
}

async function measure(host: Host, token: vscode.CancellationToken): Promise<Item[] | undefined> {
  const controller = new AbortController();
  token.onCancellationRequested(() => controller.abort());
  const items: Item[] = [];
  for (const worktree of await listWorktrees(host)) {
    const bytes = await diskUseOf(worktree.path, controller.signal);
    const state = worktree.inUse ?? (worktree.isOrphan ? t('Its repository is gone') : undefined);
    const description = [formatBytes(bytes), basename(worktree.folder), state].filter(Boolean).join(' · ');
    items.push({ label: plain(worktree.title), description, detail: worktree.path, worktree, bytes });
  }
  return controller.signal.aborted ? undefined : items.sort((a, b) => b.bytes - a.bytes);
}

function totalOf(items: Item[]): string {
  return formatBytes(items.reduce((sum, { bytes }) => sum + bytes, 0));
}

function formatBytes(bytes: number): string {
  const kilobytes = Math.ceil(bytes / 1024);
  if (kilobytes < 1000) return `${kilobytes} KB`;
  const megabytes = bytes / 2 ** 20;
  return megabytes < 1000 ? `${megabytes.toFixed(megabytes < 10 ? 1 : 0)} MB` : `${(megabytes / 1024).toFixed(1)} GB`;
}

async function confirmOrphans(items: Item[]): Promise<boolean> {
  const orphans = items.filter(({ worktree }) => worktree.isOrphan);
  if (orphans.length === 0) return true;
  const detail = [
    t('Their repositories have been moved or deleted, so their changes cannot be saved first:'),
    ...orphans.map(({ worktree }) => worktree.path),
  ].join('\n');
  const message =
    orphans.length === 1 ? t('Delete 1 worktree for good?') : t('Delete {0} worktrees for good?', orphans.length);
  return !!(await vscode.window.showWarningMessage(message, { modal: true, detail }, t('Delete')));
}
