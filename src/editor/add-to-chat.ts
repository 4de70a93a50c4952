import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { isInside, realPath, shortPath } from '../files/paths.ts';
import type { Host } from '../host/host.ts';
import { mentionOfPath } from '../host/mentions.ts';
import { addToChat } from './chat-view.ts';

/** The explorer passes its whole selection too. A tab passes its group, and means the whole file. */
export async function addFilesToChat(host: Host, args: unknown[]): Promise<void> {
  const [clicked, selected] = args;
  const editor = vscode.window.activeTextEditor;
  const uri = clicked instanceof vscode.Uri ? clicked : editor?.document.uri;
  if (!uri) throw new Refusal(t('Open a file to add to the chat, or right-click one.'));
  if (args.length <= 1 && editor?.document.uri.toString() === uri.toString() && !editor.selection.isEmpty)
    return addToChat('', await host.platform.glance('selection'));
  const uris: vscode.Uri[] = Array.isArray(selected) && selected.length > 0 ? selected : [uri];
  await addToChat(uris.map((each) => `${mentionOf(host, each)} `).join(''));
}

function mentionOf({ platform, agents }: Host, uri: vscode.Uri): string {
  const folders = platform.folders();
  const path = uri.scheme === 'file' && realPath(uri.fsPath);
  if (!path || !folders.some((folder) => isInside(folder, path)))
    throw new Refusal(t('{0} is not a file of this workspace. Select its text, and add that.', uri.fsPath));
  const short = shortPath(folders[0] ?? path, path);
  const mention = mentionOfPath(agents, short);
  if (!mention) throw new Refusal(t('The name {0} cannot be mentioned. Select its text, and add that.', short));
  return mention;
}

/** The stable API gives a terminal's selection only by way of the clipboard, and its menu cannot tell if there is one. */
export async function addTerminalSelectionToChat(): Promise<void> {
  const { clipboard } = vscode.env;
  const held = await clipboard.readText();
  await clipboard.writeText('');
  await vscode.commands.executeCommand('workbench.action.terminal.copySelection');
  const text = (await clipboard.readText()).trimEnd();
  await clipboard.writeText(held);
  if (text) await addToChat('', { label: t('Terminal selection'), text });
}
