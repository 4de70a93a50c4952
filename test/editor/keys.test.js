import assert from 'node:assert/strict';
import * as vscode from 'vscode';

describe('the key bindings', () => {
  it("take none of the editor's own", async () => {
    const { contributes } = vscode.extensions.getExtension('offshoot.offshoot').packageJSON;
    const defaults = await vscode.workspace.openTextDocument(
      vscode.Uri.parse('vscode://defaultsettings/keybindings.json'),
    );
    const bound = [...defaults.getText().matchAll(/"key": "(.+?)",\s*"command": "(.+?)"/g)];
    const chord = (key) => key.split('+').sort().join();
    for (const { key, mac, command } of contributes.keybindings.filter(({ command }) => command.endsWith('Chat'))) {
      const rivals = bound.filter((row) => chord(row[1]) === chord(process.platform === 'darwin' ? mac : key));
      assert.deepEqual(
        rivals.map((row) => row[2]),
        [command],
      );
    }
  });
});
