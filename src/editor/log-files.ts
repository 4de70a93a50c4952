import { unwatchFile, watchFile } from 'node:fs';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import { isInside } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import type { Platform } from '../session/platform.ts';
import { withoutSecrets } from '../session/secrets.ts';
import { registerReadOnlyFiles } from './documents.ts';

const SCHEME = 'offshoot-log';
const POLL_MS = 500;

/** Shows the end of a command's log, in a tab that goes by `title` rather than by the file's place in storage. */
export async function showLogFile(file: string | undefined, title: string): Promise<void> {
  if (!file || !statIfPresent(file)) throw new Refusal(t('There is no log yet.'));
  const name = titleOf(withoutSecrets(title)).replace(/[\\/]/g, ' ');
  const editor = await vscode.window.showTextDocument(
    vscode.Uri.from({ scheme: SCHEME, path: `/${name}.log`, query: file }),
  );
  editor.revealRange(editor.document.lineAt(editor.document.lineCount - 1).range);
}

export function registerLogFiles({ storageDir }: Platform): vscode.Disposable {
  const changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  const fileOf = (uri: vscode.Uri): vscode.Uri => {
    if (!isInside(storageDir, uri.query)) throw vscode.FileSystemError.FileNotFound(uri);
    return vscode.Uri.file(uri.query);
  };
  const files = registerReadOnlyFiles(SCHEME, {
    onDidChangeFile: changed.event,
    watch(uri) {
      const announce = (): void => changed.fire([{ type: vscode.FileChangeType.Changed, uri }]);
      watchFile(uri.query, { interval: POLL_MS, persistent: false }, announce);
      return { dispose: () => unwatchFile(uri.query, announce) };
    },
    stat: (uri) => vscode.workspace.fs.stat(fileOf(uri)),
    readFile: (uri) => vscode.workspace.fs.readFile(fileOf(uri)),
  });
  return vscode.Disposable.from(files, changed);
}
