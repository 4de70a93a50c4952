import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { git, makeRepository } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

const SUM =
  'export function sum(numbers) {\n  let total = 0;\n  for (const n of numbers) total += n;\n  return total;\n}\n';
const FILES = {
  'package.json': '{ "type": "module", "scripts": { "test": "node test.js" } }\n',
  'sum.js': SUM,
  'test.js': "import assert from 'node:assert';\nimport { sum } from './sum.js';\nassert.equal(sum([1, 2]), 3);\n",
  'notes.md': '# Notes\n',
};
const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });

describe('the round trip, by clicking', () => {
  const folder = makeRepository(FILES);
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  let ui;
  let card;
  const press = (name) => card.getByRole('button', { name, exact: true }).click();
  const input = () => ui.page.locator('.quick-input-widget .quick-input-box input');

  before(async () => {
    const script = parts({
      CHILD: [
        [edit('sum.js', 'total = 0', 'total = 1')],
        'Done. All tests pass.',
        [edit('sum.js', 'total = 1;', 'total = 0; // start')],
        'Fixed.',
        [edit('sum.js', '// start', '// the empty sum')],
        'Reworded.',
      ],
      Tidy: [[call('Agent', { description: 'Tidy the sum', prompt: 'CHILD' })], 'It is ready.'],
    });
    ui = await openSidebar({ folder, script });
    await ui.send('Tidy it');
    await ui.chat.getByText('It is ready.').waitFor();
    card = ui.card('Tidy the sum');
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('suggests a check command, and shows its failure with the log', async () => {
    await press('Run checks');
    await until(async () => (await input().inputValue()) === 'npm test');
    await ui.page.keyboard.press('Enter');
    await card.getByText('Checks failed').waitFor();
    await ui.row(/Tidy the sum.*Checks failed/).waitFor();
    await press('Log');
    await until(async () => /Exit code 1/.test(await ui.editorText()));
    await ui.screenshot('round-trip-1-failed');
  });

  it('sends the failure back with one click, and goes stale as the user types', async () => {
    await press('Send back');
    await card.getByText('Checks passed').waitFor();
    await ui.typeAtEnd('notes.md', 'unsaved');
    await card.getByText('Checks stale').waitFor();
    await ui.screenshot('round-trip-2-stale');
  });

  it('takes a comment on a line to the subagent', async () => {
    await ui.row(/^sum\.js/).click();
    await ui.page
      .locator('.review-widget', { hasText: 'Change 1 of 1' })
      .getByRole('button', { name: 'Comment for Subagent' })
      .click();
    await ui.page.locator('.review-widget .comment-form .monaco-editor:visible').click();
    await ui.page.keyboard.type('Say why');
    await ui.page.locator('.review-widget').getByRole('button', { name: 'Add Comment', exact: true }).click();
    await ui.page.locator('.review-widget', { hasText: 'Not sent yet' }).waitFor();
    await card.getByRole('button', { name: 'Send comments' }).waitFor();
    await ui.screenshot('round-trip-3-comment');
    await press('Send comments');
    await until(() => /sum\.js:2\n> {3}let total = 0; \/\/ start\nSay why/.test(ui.model.requests.at(-2).last));
    await card.getByText('Checks passed').waitFor();
  });

  it('opens a terminal in the worktree, whose edits join the proposal', async () => {
    await press('Try in a terminal');
    await ui.page.locator('.terminal-wrapper.active .xterm').click();
    await ui.page.keyboard.type('echo by hand > extra.txt\n');
    await ui.row(/^extra\.txt/).waitFor();
    await ui.screenshot('round-trip-4-terminal');
    await ui.command('View: Toggle Panel Visibility');
  });

  it("commits to a branch without the user's unsaved text", async () => {
    await press('Commit to a branch');
    await until(async () => (await input().inputValue()) === 'tidy-the-sum');
    await ui.page.keyboard.press('Enter');
    await ui.page.locator('.notification-toast', { hasText: 'Committed to tidy-the-sum' }).waitFor();
    assert.equal(git(folder, 'diff', '--name-only', 'main', 'tidy-the-sum'), 'extra.txt\nsum.js');
    await ui.command('Notifications: Clear All Notifications');
  });

  it('lists the worktree with its size', async () => {
    await ui.command('Manage Worktrees');
    await ui.page
      .locator('.quick-input-list .monaco-list-row', { hasText: /Tidy the sum.*\d KB.*Open in a window or terminal/ })
      .waitFor();
    await ui.screenshot('round-trip-5-worktrees');
    await ui.page.keyboard.press('Escape');
  });

  it('resolves a conflict in the merge editor, into the dirty buffer', async () => {
    await ui.openFile('sum.js');
    await ui.page.locator('.editor-group-container.active .view-line', { hasText: 'let total' }).click();
    await ui.page.keyboard.press('End');
    await ui.page.keyboard.type(' // mine');
    await press('Merge…');
    await ui.page.locator('.merge-editor').getByText('Accept Proposal').first().waitFor();
    await ui.screenshot('round-trip-6-merge');
    await ui.page.locator('.merge-editor').getByText('Accept Proposal').first().click();
    await ui.titleButton('Accept Merged Result').click();
    await ui.row(/^sum\.js/).waitFor({ state: 'detached' });
    await ui.openFile('sum.js');
    await until(async () => /0; \/\/ the empty sum/.test(await ui.editorText()));
    assert.equal(read('sum.js'), SUM);
  });

  it('undoes that accept, and keeps what was typed since', async () => {
    await ui.typeAtEnd('sum.js', '// later');
    await press('Undo accept');
    await ui.row(/^sum\.js.*conflict/).waitFor();
    await ui.command('File: Save');
    await until(() => read('sum.js') === `${SUM.replace('0;', '0; // mine')}// later`);
    await ui.screenshot('round-trip-7-undone');
  });
});
