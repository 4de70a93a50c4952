import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { isInTab } from './documents.ts';

let last: vscode.TextEditor | undefined;

/** The editor has no active text editor while a tab such as a transcript is in front. */
export function watchLastEditor(): vscode.Disposable {
  const note = (editor: vscode.TextEditor | undefined): void => {
    if (editor && !['output', 'comment'].includes(editor.document.uri.scheme)) last = editor;
  };
  note(vscode.window.activeTextEditor);
  return vscode.window.onDidChangeActiveTextEditor(note);
}

/** The text editor that the user was last in, if its tab is still open. */
export function lastEditor(): vscode.TextEditor | undefined {
  return last && (isInTab(last.document) || vscode.window.visibleTextEditors.includes(last)) ? last : undefined;
}

/** As pasting would: it takes the place of what is selected, and one Undo takes it back. */
export async function insertAtCursor(text: string): Promise<void> {
  const target = lastEditor();
  if (!target) throw new Refusal(t('Open a file, and put the cursor where the code should go.'));
  const { document, viewColumn, selection } = target;
  const editor = await vscode.window.showTextDocument(document, { viewColumn, selection });
  if (!(await editor.edit((edit) => edit.replace(selection, text))))
    throw new Refusal(t('{0} cannot be edited.', vscode.workspace.asRelativePath(document.uri)));
}
