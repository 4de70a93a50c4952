import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Host } from '../host/host.ts';
import type { McpState } from '../mcp/servers.ts';
import type { InputRequest } from '../session/platform.ts';
import { withoutSecrets } from '../session/secrets.ts';

export async function askInput(input: InputRequest): Promise<string | undefined> {
  const shared = {
    title: t('Offshoot: a value for an MCP server'),
    placeHolder: input.description,
    ignoreFocusOut: true,
  };
  return input.options
    ? vscode.window.showQuickPick(input.options, shared)
    : vscode.window.showInputBox({ ...shared, password: input.password, value: input.default });
}

function stateLabel({ state, toolCount }: McpState): string {
  const labels = {
    asking: t('Waiting for your consent'),
    declined: t('Declined'),
    starting: t('Starting'),
    ready: t('Ready. Tools: {0}', toolCount),
    failed: t('Failed'),
  };
  return labels[state];
}

/** Shows how each server stands, and restarts the one that is picked. */
export async function showMcpServers({ mcp }: Host): Promise<void> {
  await mcp.tools(0);
  if (mcp.states().length === 0) throw new Refusal(t('There are no MCP servers in .mcp.json or .vscode/mcp.json.'));
  const picker = vscode.window.createQuickPick();
  const draw = (): void => {
    picker.items = mcp.states().map((each) => ({
      label: each.name,
      description: stateLabel(each),
      detail: withoutSecrets(each.detail ?? each.source),
    }));
  };
  const following = mcp.listeners.add(draw);
  draw();
  picker.placeholder = t('Pick a server to restart it, or to be asked about it again');
  picker.show();
  const picked = await new Promise<string | undefined>((resolve) => {
    picker.onDidAccept(() => resolve(picker.selectedItems[0]?.label));
    picker.onDidHide(() => resolve(undefined));
  });
  vscode.Disposable.from(picker, following).dispose();
  if (picked) await mcp.restart(picked);
}
