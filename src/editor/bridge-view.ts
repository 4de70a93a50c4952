import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { services } from '../channels/services.ts';
import type { Bridge } from '../gateway/bridge.ts';
import type { State } from '../gateway/connection.ts';
import { badgeOf } from './badge.ts';
import { describeRequest } from './bridge-commands.ts';

const REFRESH_MS = 200;
const MAX_CONVERSATIONS = 200;
const states = (): Record<State['status'], { label: string; icon: string; color?: string }> => ({
  connecting: { label: t('Connecting'), icon: 'loading~spin' },
  connected: { label: t('Connected'), icon: 'plug', color: 'testing.iconPassed' },
  reconnecting: { label: t('Reconnecting'), icon: 'sync', color: 'editorWarning.foreground' },
  standby: { label: t('Standing by'), icon: 'debug-pause' },
  failed: { label: t('Failed'), icon: 'error', color: 'errorForeground' },
});

/** A command gets the row itself, and reads these from it. */
type Row = vscode.TreeItem & { name?: string; code?: string };

/** The bridge's channels, pairing requests and conversations. */
export function registerBridgeView(bridge: Bridge): vscode.Disposable {
  const changed = new vscode.EventEmitter<undefined>();
  const view = vscode.window.createTreeView<Row>('offshoot.bridge', {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: (row) => (row ? [] : rowsOf(bridge)),
      getTreeItem: (row) => row,
    },
  });
  let told = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  const refresh = (): void => {
    timer = undefined;
    const waiting = bridge.gateway?.router.pairing.waiting ?? [];
    const request = waiting.find(({ code }) => !told.has(code));
    told = new Set(waiting.map(({ code }) => code));
    view.badge = badgeOf(waiting.length, t('Waiting to be let in'));
    view.message =
      bridge.platform.settings().enabled && !bridge.gateway
        ? (bridge.fault ?? t('Another window on this workspace has the bridge.'))
        : undefined;
    changed.fire(undefined);
    if (!request) return;
    void vscode.window
      .showInformationMessage(
        t('{0} asks to use your agent, with the code {1}.', describeRequest(request), request.code),
        t('Let In…'),
      )
      .then((choice) => choice && vscode.commands.executeCommand('offshoot.approvePairing', request));
  };
  const listening = bridge.listeners.add(() => {
    timer ??= setTimeout(refresh, REFRESH_MS);
  });
  return vscode.Disposable.from(view, changed, listening, { dispose: () => clearTimeout(timer) });
}

function rowsOf({ gateway }: Bridge): Row[] {
  if (!gateway) return [];
  const { router, connections, books } = gateway;
  const channels = [...connections].map(([name, { state }]): Row => {
    const { label, icon, color } = states()[state.status];
    const service = services().find((each) => each.name === name);
    const description = [label, state.detail].filter(Boolean).join(' · ');
    const iconPath = new vscode.ThemeIcon(icon, color ? new vscode.ThemeColor(color) : undefined);
    return {
      name,
      label: service?.label ?? name,
      description,
      tooltip: description,
      iconPath,
      contextValue: service && 'channel',
    };
  });
  const requests = router.pairing.waiting.map(
    (request): Row => ({
      code: request.code,
      label: request.code,
      description: t('{0} asks to be let in', describeRequest(request)),
      iconPath: new vscode.ThemeIcon('person-add'),
      command: { command: 'offshoot.approvePairing', title: t('Let in'), arguments: [request] },
    }),
  );
  const conversations = [...books.sessions.values()]
    .sort((a, b) => b.lastAt - a.lastAt)
    .slice(0, MAX_CONVERSATIONS)
    .map(
      ({ key, label, lastAt, conversationId }): Row => ({
        label,
        description: new Date(lastAt).toLocaleString(vscode.l10n.bundle && vscode.env.language),
        iconPath: new vscode.ThemeIcon(router.sessions.isBusy(key) ? 'loading~spin' : 'comment-discussion'),
        command: {
          command: 'offshoot.openBridgeConversation',
          title: t('Open'),
          arguments: [{ label, conversationId }],
        },
      }),
    );
  return [...channels, ...requests, ...conversations];
}
