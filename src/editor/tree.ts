import { basename, dirname } from 'node:path/posix';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import type { ChangedFile } from '../git/trees.ts';
import type { Host } from '../host/host.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { isActive, reviewable } from '../runs/run.ts';
import { local, STATUS_ICONS } from '../session/labels.ts';
import type { Card } from '../webview/protocol.ts';
import { badgeOf } from './badge.ts';
import { cardOf, cautionOf, conflictOf } from './cards.ts';
import type { Target } from './target.ts';

const REFRESH_MS = 100;
const CLOCK_MS = 1000;
/** A new run has every row drawn again, and the editor keeps 100 bytes of each drawing, so finished ones are folded away. */
const RECENT_ROWS = 20;
const CONFLICT_ICON = new vscode.ThemeIcon('warning', new vscode.ThemeColor('editorWarning.foreground'));
const CAUTION_ICON = new vscode.ThemeIcon('shield', CONFLICT_ICON.color);
const FAILED_ICON = new vscode.ThemeIcon('error', new vscode.ThemeColor('testing.iconFailed'));
const ICON_COLORS: Partial<Record<Card['status'], string>> = {
  completed: 'testing.iconPassed',
  failed: 'errorForeground',
  out_of_budget: 'editorWarning.foreground',
};

/** A run, or with `file` one of its pending changes. Nodes hold no state of their own. */
interface Node extends Target {
  file?: ChangedFile;
}

const EARLIER: Node = { id: 'earlier' };

export function registerTree(host: Host): vscode.Disposable & { isVisible(): boolean } {
  const { ledger } = host;
  const changed = new vscode.EventEmitter<Node | Node[] | undefined>();
  /** The entries that have a row. */
  const nodes = new WeakMap<Entry, Node>();
  const nodeOf = (entry: Entry): Node => nodes.get(entry) ?? (nodes.set(entry, { id: entry.id }).get(entry) as Node);
  /** How each was folded when it was last drawn. */
  const foldings = new WeakMap<Entry, vscode.TreeItemCollapsibleState | undefined>();
  const itemOf = (entry: Entry): vscode.TreeItem =>
    cardItem(cardOf(host, entry), ledger.childrenOf(entry.id).length > 0);
  let earlier: string[] = [];

  const topNodes = (): Node[] => {
    const open = new Set(ledger.open().flatMap(({ id }) => ledger.lineOf(id)));
    const shown: Node[] = [];
    earlier = [];
    for (const [at, entry] of ledger.childrenOf(undefined).reverse().entries()) {
      if (at < RECENT_ROWS || isActive(entry) || open.has(entry)) shown.push(nodeOf(entry));
      else {
        earlier.push(entry.id);
        nodes.delete(entry);
      }
    }
    return earlier.length > 0 ? [...shown, EARLIER] : shown;
  };
  const provider: vscode.TreeDataProvider<Node> = {
    onDidChangeTreeData: changed.event,
    async getChildren(node) {
      await host.ready;
      if (!node) return topNodes();
      if (node === EARLIER) return earlier.flatMap((id) => ledger.findEntry(id) ?? []).map(nodeOf);
      const run = ledger.find(node.id);
      const files = (run && reviewable(run)?.files) ?? [];
      return [
        ...files.map((file) => ({ id: node.id, path: file.path, file })),
        ...ledger.childrenOf(node.id).map(nodeOf),
      ];
    },
    getTreeItem(node) {
      const { id, file } = node;
      if (node === EARLIER)
        return {
          id,
          label: t('{0} earlier', earlier.length),
          collapsibleState: vscode.TreeItemCollapsibleState.Collapsed,
        };
      const entry = ledger.findEntry(id);
      // It has just left the ledger, and its row goes at the next refresh.
      if (!entry) return { id, label: '' };
      if (file && !isTeam(entry)) return fileItem(id, file, conflictOf(host.conflicts.at(entry, file.path)));
      const item = itemOf(entry);
      foldings.set(entry, item.collapsibleState);
      return item;
    },
  };
  const view = vscode.window.createTreeView('offshoot.subagents', { treeDataProvider: provider });

  // A change redraws only its own rows, unless a row comes, goes or is to be folded differently.
  const stale = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  let clock: NodeJS.Timeout | undefined;
  const refresh = (): void => {
    timer = undefined;
    clearTimeout(clock);
    const entries = [...new Set([...stale].flatMap((id) => ledger.lineOf(id)))];
    const inPlace =
      [...stale].every((id) => ledger.findEntry(id)) &&
      entries.every((entry) => nodes.has(entry) && foldings.get(entry) === itemOf(entry).collapsibleState);
    stale.clear();
    changed.fire(inPlace ? entries.map(nodeOf) : undefined);
    const runs = ledger.open();
    const waiting = runs.filter(reviewable).length;
    view.badge = badgeOf(waiting, waiting === 1 ? t('1 proposal to review') : t('{0} proposals to review', waiting));
    const ticking = runs.filter(isActive);
    if (ticking.length > 0) clock = setTimeout(() => ticking.map(({ id }) => touch(id)), CLOCK_MS);
  };
  const touch = (id: string | undefined): void => {
    if (!id) return;
    stale.add(id);
    timer ??= setTimeout(refresh, REFRESH_MS);
  };
  const all = vscode.Disposable.from(
    view,
    changed,
    ledger.listeners.add(touch),
    host.conflicts.listeners.add(touch),
    host.checks.listeners.add(touch),
    host.findings.listeners.add(({ reviewId }) => touch(reviewId)),
    host.approvals.listeners.add(({ run }) => touch(run?.id)),
    { dispose: () => [timer, clock].map(clearTimeout) },
  );
  return Object.assign(all, { isVisible: () => view.visible });
}

function cardItem(card: Card, hasMembers: boolean): vscode.TreeItem {
  const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
  const open = card.fileCount > 0 ? card.fileCount <= 20 : isActive(card) || card.isTeam;
  const item = new vscode.TreeItem(card.title, card.fileCount > 0 || hasMembers ? (open ? Expanded : Collapsed) : None);
  const checks = card.checks?.label;
  const state = card.conflict
    ? t('Conflict')
    : [card.fate ?? (checks ? '' : local.statusLabels()[card.status]), checks].filter(Boolean).join(' · ');
  const time = card.startedAt !== undefined && local.formatDuration((card.endedAt ?? Date.now()) - card.startedAt);
  const figures = [local.formatUsage(card.usage), time].filter(Boolean).join(' · ');
  const color = ICON_COLORS[card.status];
  // The editor remembers a row's folding by id, and a row that has just got children should open.
  item.id = `${card.id}:${item.collapsibleState}`;
  item.description = `${((card.status === 'running' || card.isTeam) && card.detail?.replace(/[.。]$/, '')) || state} · ${figures}`;
  item.tooltip = [
    card.title,
    `${card.agent} · ${state} · ${figures}`,
    card.detail,
    card.conflict,
    card.caution,
    card.checks?.detail,
    ...card.notices,
  ]
    .filter(Boolean)
    .join('\n');
  item.iconPath = new vscode.ThemeIcon(
    // This one turns in steps, where `loading` has every frame drawn.
    STATUS_ICONS[card.status].replace('loading', 'sync~spin'),
    color ? new vscode.ThemeColor(color) : undefined,
  );
  if (card.checks?.state === 'failed') item.iconPath = FAILED_ICON;
  if (card.conflict) item.iconPath = CONFLICT_ICON;
  item.contextValue = [
    card.isTeam ? 'team' : 'run',
    isActive(card) ? 'active' : 'ended',
    ...card.actions,
    ...card.links,
    ...(card.checks?.actions ?? []),
  ].join(' ');
  const command = (['openChanges', 'openTranscript'] as const).find((action) => card.actions.includes(action));
  item.command = command && { command: `offshoot.${command}`, title: t('Open'), arguments: [{ id: card.id }] };
  return item;
}

function fileItem(
  id: string,
  { path, before, after, added, removed }: ChangedFile,
  conflict?: string,
): vscode.TreeItem {
  const item = new vscode.TreeItem(basename(path));
  const caution = cautionOf([{ path }]);
  const change = conflict ? t('conflict') : !before ? t('new') : !after ? t('deleted') : `+${added} −${removed}`;
  item.id = `${id}/${path}`;
  item.resourceUri = vscode.Uri.from({ scheme: 'offshoot-tree', path: `/${path}` });
  item.iconPath = conflict ? CONFLICT_ICON : caution ? CAUTION_ICON : vscode.ThemeIcon.File;
  item.description = [dirname(path) !== '.' && dirname(path), change, caution && t('runs by itself')]
    .filter(Boolean)
    .join(' · ');
  item.tooltip = conflict ?? caution ?? path;
  item.contextValue = conflict ? 'file conflict' : 'file';
  item.command = { command: 'offshoot.openChanges', title: t('Open'), arguments: [{ id, path }] };
  return item;
}
