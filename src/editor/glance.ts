import * as vscode from 'vscode';
import type { Attachment } from '../agent/events.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Glance } from '../session/platform.ts';

export async function glance(at: Glance): Promise<Attachment> {
  const editor = vscode.window.activeTextEditor;
  if (at !== 'selection' || !editor || editor.selection.isEmpty) throw new Refusal(`There is nothing for @${at}.`);
  return {
    label: vscode.workspace.asRelativePath(editor.document.uri),
    text: editor.document.getText(editor.selection),
  };
}
