import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { startStandIn } from '../stand-in/index.js';
import { put } from './repository.js';

let folders = 0;

export function configure(name, value, scope) {
  return vscode.workspace
    .getConfiguration(undefined, scope)
    .update(name, value, vscode.ConfigurationTarget.Global, !!scope);
}

/** Mocha hooks for a suite inside the editor. Each test gets the real API, a new chat and a subfolder of its own. */
export function useExtension() {
  const rig = {
    root: realpathSync(vscode.workspace.workspaceFolders[0].uri.fsPath),
    /** The path by which an agent knows one of the test's files. */
    name: (file) => `${rig.folder}/${file}`,
    path: (file) => join(rig.root, rig.folder, file),
    put: (files) => put(join(rig.root, rig.folder), files),
    bytes: (file) => readFileSync(rig.path(file)),
    open: async (file) =>
      (await vscode.window.showTextDocument(vscode.Uri.file(rig.path(file)), { preview: false })).document,
    async type(document, line, text) {
      const edit = new vscode.WorkspaceEdit();
      edit.insert(document.uri, new vscode.Position(line, 0), text);
      return vscode.workspace.applyEdit(edit);
    },
    /** Scripts one round of calls, after which the agent answers with their results. */
    calls(...calls) {
      rig.model.script = ({ results }) => (results.length ? results.map(({ text }) => text).join('\n') : calls);
    },
  };
  before(async () => {
    rig.model = await startStandIn({ script: () => 'Done.' });
    await configure('offshoot.baseUrl', rig.model.url);
    await configure('offshoot.permissionMode', 'acceptEdits');
    rig.api = await vscode.extensions.getExtension('offshoot.offshoot').activate();
  });
  beforeEach(async () => {
    rig.folder = `case-${++folders}`;
    mkdirSync(join(rig.root, rig.folder));
    await vscode.commands.executeCommand('offshoot.newChat');
  });
  afterEach(async () => {
    for (const document of vscode.workspace.textDocuments.filter(({ isDirty }) => isDirty)) {
      await vscode.window.showTextDocument(document);
      await vscode.commands.executeCommand('workbench.action.revertAndCloseActiveEditor');
    }
    await vscode.commands.executeCommand('workbench.action.closeAllEditors');
    assert.deepEqual(rig.model.rejections.splice(0), []);
  });
  after(() => rig.model.close());
  return rig;
}
