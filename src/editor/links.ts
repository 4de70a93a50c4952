import { resolve } from 'node:path';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { statIfPresent } from '../files/store.ts';
import { uriOf } from './documents.ts';
import { plain } from './platform.ts';

/** Opens a web address or `path:line`. Nothing else is followed: a `command:` link from a model is only text. */
export async function openLink(target: string, folders: string[]): Promise<void> {
  if (/^https?:\/\//i.test(target)) {
    await vscode.env.openExternal(vscode.Uri.parse(target));
    return;
  }
  const [, path = '', line = '1'] = /^(.*?)(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/s.exec(target) ?? [];
  // On Windows, looking at a network path is already a request to its host.
  const uri = /^[\\/]{2}/.test(path) ? undefined : await findFile(path, folders);
  if (!uri) {
    void vscode.window.showInformationMessage(
      plain(t('{0} is not in your files. If a subagent made it, it is in that proposal.', path)),
    );
    return;
  }
  const at = new vscode.Position(Math.max(Number(line) - 1, 0), 0);
  await vscode.commands.executeCommand('vscode.open', uri, { selection: new vscode.Range(at, at) });
}

async function findFile(path: string, folders: string[]): Promise<vscode.Uri | undefined> {
  const names = [path, vscode.Uri.parse(`offshoot:${path.replace(/^[\\/]+/, '')}`).path];
  const found = names
    .flatMap((name) => folders.map((folder) => resolve(folder, name)))
    .find((file) => statIfPresent(file)?.isFile());
  if (found) return uriOf(found);
  return /^[\w./-]+$/.test(path)
    ? (await vscode.workspace.findFiles(`**/${path}`, '**/node_modules/**', 1))[0]
    : undefined;
}
