import assert from 'node:assert/strict';
import { chmodSync, statSync } from 'node:fs';
import * as vscode from 'vscode';
import { configure, useExtension } from '../rig/extension.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';

describe('in the editor', () => {
  const rig = useExtension();
  const edit = (file, old_string, new_string) => call('Edit', { file_path: rig.name(file), old_string, new_string });
  const undo = async (document, expected) => {
    await vscode.window.showTextDocument(document);
    await vscode.commands.executeCommand('undo');
    await until(() => document.getText() === expected, 3000);
  };

  describe('the main agent', () => {
    it('reads, searches and edits a dirty buffer, which stays dirty', async () => {
      rig.put({ 'a.txt': LINES });
      const document = await rig.open('a.txt');
      await rig.type(document, 0, 'unsaved\n');
      rig.calls(
        call('Read', { file_path: rig.name('a.txt'), limit: 1 }),
        call('Grep', { pattern: 'unsaved|two', path: rig.folder }),
        edit('a.txt', 'unsaved\none', 'both'),
      );
      assert.match(await rig.api.chat('Go'), /^1\tunsaved\n.*a.txt:1:unsaved\n.*a.txt:3:two\nChanged/s);
      assert.deepEqual(
        [document.getText(), document.isDirty, String(rig.bytes('a.txt'))],
        [LINES.replace('one', 'both'), true, LINES],
      );
      await undo(document, `unsaved\n${LINES}`);
    });

    it('does not write over unsaved text that it has not read', async () => {
      rig.put({ 'a.txt': LINES });
      const document = await rig.open('a.txt');
      await rig.type(document, 0, 'unsaved\n');
      rig.calls(call('Write', { file_path: rig.name('a.txt'), content: 'new\n' }));
      assert.match(await rig.api.chat('Go'), /text that you have not seen/);
      assert.equal(document.getText(), `unsaved\n${LINES}`);
    });

    it('refuses to spoil unsaved text that the encoding cannot hold', async () => {
      rig.put({ 'a.txt': LINES });
      const document = await vscode.workspace.openTextDocument(vscode.Uri.file(rig.path('a.txt')), {
        encoding: 'windows1252',
      });
      await rig.type(document, 0, '你好\n');
      rig.calls(edit('a.txt', 'two', 'TWO'));
      assert.match(await rig.api.chat('Go'), /windows1252, cannot hold/);
      assert.equal(document.getText(), `你好\n${LINES}`);
    });

    it("saves without other extensions' edits, in the active tab or behind it, and even where the editor is read-only", async () => {
      const meddler = vscode.workspace.onWillSaveTextDocument((event) =>
        event.waitUntil(Promise.resolve([vscode.TextEdit.insert(new vscode.Position(5, 0), 'meddled')])),
      );
      await configure('files.readonlyInclude', { '**/locked.txt': true });
      try {
        const files = ['behind.txt', 'active.txt', 'locked.txt'];
        rig.put(Object.fromEntries(files.map((file) => [file, LINES])));
        await rig.open('behind.txt');
        for (const file of files) {
          await rig.open(file === 'behind.txt' ? 'active.txt' : file);
          rig.calls(edit(file, 'one', 'ONE'));
          await rig.api.chat('Go');
          assert.equal(String(rig.bytes(file)), LINES.replace('one', 'ONE'), file);
        }
      } finally {
        meddler.dispose();
        await configure('files.readonlyInclude', undefined);
      }
    });

    const forms = {
      'plain text': { encode: (text) => Buffer.from(text) },
      'a BOM and CRLF': { encode: (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`) },
      'mixed line endings': { encode: (text) => Buffer.from(text.replace('five\n', 'five\r\n')) },
      'UTF-16': { encode: (text) => Buffer.from(`\ufeff${text}`, 'utf16le') },
      'files.encoding': {
        encode: (text) => Buffer.from(text.replace('four', '\xc4\xe3\xba\xc3'), 'latin1'),
        setting: ['files.encoding', 'gbk'],
      },
      "a language's own files.encoding": {
        encode: (text) => Buffer.from(text.replace('four', '\x81'), 'latin1'),
        setting: ['files.encoding', 'cp437', { languageId: 'bat' }],
      },
      'whitespace that saving would trim': {
        encode: (text) => Buffer.from(text.replace('four', 'four  ')),
        setting: ['files.trimTrailingWhitespace', true],
      },
    };
    for (const [name, { encode, setting }] of Object.entries(forms)) {
      it(`keeps every other byte of ${name}, open or closed, and saves`, async () => {
        if (setting) await configure(...setting);
        try {
          rig.put({ 'open.bat': encode(LINES), 'closed.bat': encode(LINES) });
          const files = ['open.bat', 'closed.bat'];
          for (const file of files) chmodSync(rig.path(file), 0o750);
          const document = await rig.open('open.bat');
          const before = document.getText();
          rig.calls(...files.map((file) => edit(file, 'one\ntwo', 'ONE\nTWO')));
          await rig.api.chat('Go');
          for (const file of files) {
            assert.deepEqual(rig.bytes(file), encode(LINES.replace('one\ntwo', 'ONE\nTWO')));
            assert.equal(statSync(rig.path(file)).mode & 0o777, 0o750);
          }
          assert.deepEqual([document.lineAt(1).text, document.isDirty], ['TWO', false]);
          await undo(document, before);
        } finally {
          if (setting) await configure(setting[0], undefined, setting[2]);
        }
      });
    }
  });

  describe('a subagent', () => {
    it('starts from unsaved text, and its proposal holds only its own change', async () => {
      rig.put({ 'a.txt': LINES, 'b.txt': LINES });
      const [a, b] = [await rig.open('a.txt'), await rig.open('b.txt')];
      for (const document of [a, b]) await rig.type(document, 0, 'unsaved\n');
      rig.calls(edit('a.txt', 'unsaved', 'seen'));
      const result = await rig.api.spawnSubagent({ task: 'Go' });
      assert.deepEqual(result.files, [rig.name('a.txt')]);
      await rig.type(a, 8, 'typed since\n');
      assert.deepEqual(await rig.api.accept(result.id), { applied: result.files, conflicts: [] });
      assert.deepEqual(
        [a.getText(), a.isDirty, String(rig.bytes('a.txt'))],
        [`seen\n${LINES}typed since\n`, true, LINES],
      );
      await undo(a, `unsaved\n${LINES}typed since\n`);
    });

    it('is accepted while the user keeps typing, and no keystroke is lost', async () => {
      rig.put({ 'a.txt': LINES });
      const document = await rig.open('a.txt');
      rig.calls(edit('a.txt', 'one', 'ONE'));
      const { id } = await rig.api.spawnSubagent({ task: 'Go' });
      let typed = '';
      const accepting = rig.api.accept(id);
      for (let i = 0; i < 30; i++) {
        await vscode.commands.executeCommand('cursorBottom');
        await vscode.commands.executeCommand('default:type', { text: `${i % 10}` });
        typed += i % 10;
      }
      assert.deepEqual((await accepting).conflicts, []);
      assert.equal(document.getText(), LINES.replace('one', 'ONE') + typed);
    });

    it('conflicts with an unsaved edit to the same line, and changes nothing', async () => {
      rig.put({ 'a.txt': LINES });
      rig.calls(edit('a.txt', 'one', 'ONE'));
      const { id, files } = await rig.api.spawnSubagent({ task: 'Go' });
      const document = await rig.open('a.txt');
      await rig.type(document, 0, 'my ');
      assert.deepEqual(await rig.api.accept(id), { applied: [], conflicts: files });
      assert.equal(document.getText(), `my ${LINES}`);
      await rig.api.discard(id);
      assert.equal((await rig.api.listRuns()).at(-1).hasChanges, false);
    });

    it("searches with the editor's ripgrep and reads in the workspace's encoding", async () => {
      await configure('files.encoding', 'gbk');
      try {
        rig.put({ 'a.txt': Buffer.from([0xc4, 0xe3, 0xba, 0xc3, 0x0a]) });
        rig.calls(call('Grep', { pattern: '你好', path: rig.folder }), call('Read', { file_path: rig.name('a.txt') }));
        assert.equal(`${await rig.api.spawnSubagent({ task: 'Go' })}`, `${rig.name('a.txt')}:1:你好\n1\t你好`);
      } finally {
        await configure('files.encoding', undefined);
      }
    });
  });
});
