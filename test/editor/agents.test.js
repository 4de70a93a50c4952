import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { useExtension } from '../rig/extension.js';
import { put } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const problemsOf = (path) =>
  vscode.languages.getDiagnostics(vscode.Uri.file(path)).filter(({ source }) => source === 'Offshoot');

describe('agent files in the editor', () => {
  const rig = useExtension();
  const toolsOf = async (name) => (await rig.api.listAgents()).find((agent) => agent.name === name)?.tools.join();

  for (const place of ['project', 'home']) {
    it(`load from the ${place} folder as they are made, changed and removed, with their faults in Problems`, async () => {
      const folder = join(place === 'home' ? homedir() : rig.root, '.claude/agents');
      const file = (fields) =>
        put(folder, { 'mine.md': `---\nname: ${place}\ndescription: Mine.\n${fields}\n---\nPrompt.\n` });
      file('tools: Read\npermissionMode: bypassPermissions');
      await until(async () => (await toolsOf(place)) === 'Read', 30_000);
      assert.deepEqual(
        problemsOf(join(folder, 'mine.md')).map(({ range }) => range.start.line + 1),
        [5],
      );
      file('tools: Read, Grep');
      await until(async () => (await toolsOf(place)) === 'Read,Grep');
      assert.deepEqual(problemsOf(join(folder, 'mine.md')), []);
      rmSync(folder, { recursive: true });
      await until(async () => !(await toolsOf(place)));
    });
  }
});

describe('findings in the editor', () => {
  const rig = useExtension();
  const lines = () =>
    problemsOf(rig.path('a.txt'))
      .map(({ range }) => range.start.line + 1)
      .join();
  afterEach(() => vscode.commands.executeCommand('offshoot.dismissFindings'));

  it('cover unsaved text, and follow their lines as the user types, deletes and undoes', async () => {
    rig.put({ 'a.txt': 'one\ntwo\n' });
    const document = await rig.open('a.txt');
    await rig.type(document, 1, 'unsaved bug\n');
    rig.calls(
      call('ReportFindings', {
        findings: [
          {
            file_path: rig.name('a.txt'),
            start_line: 2,
            quote: 'unsaved bug',
            severity: 'medium',
            title: 'T',
            reason: 'R',
          },
        ],
      }),
    );
    await vscode.commands.executeCommand('offshoot.review');
    await until(() => lines() === '2');
    assert.match(rig.model.requests.at(-1).first, /2\tunsaved bug/);
    await rig.type(document, 0, 'a\nb\n');
    await until(() => lines() === '4');
    const editor = await vscode.window.showTextDocument(document);
    await editor.edit((edit) => edit.delete(new vscode.Range(3, 0, 4, 0)));
    await until(() => lines() === '');
    await vscode.commands.executeCommand('undo');
    await until(() => lines() === '4');
    const quickFixes = () =>
      vscode.commands.executeCommand(
        'vscode.executeCodeActionProvider',
        document.uri,
        new vscode.Range(3, 1, 3, 1),
        'quickfix',
      );
    // The editor cancels the request while other providers are starting.
    const { command } = await until(async () =>
      (await quickFixes().then(undefined, () => [])).find(({ title }) => title === 'Dismiss finding'),
    );
    await vscode.commands.executeCommand(command.command, ...command.arguments);
    await until(() => lines() === '');
  });

  it('follow a closed file that changes on disk', async () => {
    rig.put({ 'a.txt': 'one\nbug\n' });
    rig.calls(
      call('ReportFindings', {
        findings: [
          { file_path: rig.name('a.txt'), start_line: 2, quote: 'bug', severity: 'low', title: 'T', reason: 'R' },
        ],
      }),
    );
    await vscode.commands.executeCommand('offshoot.review', vscode.Uri.file(rig.path('a.txt')));
    await until(() => lines() === '2');
    await until(async () => {
      rig.put({ 'a.txt': 'zero\none\nbug\n' });
      await new Promise((resolve) => setTimeout(resolve, 500));
      return lines() === '3';
    });
  });
});
