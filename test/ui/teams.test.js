import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILES } from '../demo/scenario.js';
import { makeRepository } from '../rig/repository.js';
import { gate, parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

const format = (new_string) => [
  call('Edit', { file_path: 'src/format.js', old_string: "'$' + cents / 100", new_string }),
];
const write = (file_path) => [call('Write', { file_path, content: 'text\n' })];

describe('teams and control, by clicking', () => {
  const folder = makeRepository(FILES);
  let ui;
  const type = async (prompt, text) => {
    await ui.page.locator('.quick-input-widget').getByText(prompt).waitFor();
    await ui.page.keyboard.type(`${text}\n`);
  };

  before(async () => {
    ui = await openSidebar({ folder, script: () => '' });
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('offers the slash commands, and gives back a message that it cannot use', async () => {
    await ui.chat.getByLabel('Message').fill('/');
    await ui.screenshot('teams-0-slash');
    await ui.chat.getByRole('button', { name: /^\/parallel/ }).click();
    await ui.page.keyboard.type('just one\n');
    await ui.chat.getByRole('alert').getByText('at least two tasks').waitFor();
    assert.equal(await ui.chat.getByLabel('Message').inputValue(), '/parallel just one');
  });

  it('shows a team as a group with its progress and cost, and its diffs side by side', async () => {
    const held = gate();
    const attempts = [format("'$' + (cents / 100).toFixed(2)"), format('usd.format(cents / 100)')];
    const choice = [call('Choose', { winner: 'Attempt 2', reasons: 'It also groups thousands.' })];
    await ui.newChat(
      parts({
        'call Choose': [() => held.then(() => choice), 'Done.'],
        'two decimals': [() => attempts.shift(), 'Changed the format.'],
      }),
    );
    await ui.send('/best-of 2 Show two decimals');
    await ui.row(/Best of 2.*2 of 3 done · [\d.]+k tokens · \$/).waitFor();
    await ui.screenshot('teams-1-running');
    held.open();
    await ui.card('Attempt 2').getByText('Best', { exact: true }).waitFor();
    await ui.chat.getByRole('button', { name: 'Compare' }).click();
    await until(async () => /toFixed/.test(await ui.editorText()) && /usd.format/.test(await ui.editorText()));
    assert.equal(await ui.page.locator('.editor-group-container').count(), 2);
    await ui.screenshot('teams-2-compare');
    await ui.page.locator('.editor-group-container').first().locator('.tab').click();
    await ui.titleButton('Accept All Changes').first().click();
    await ui.card('Attempt 2').getByText('Accepted').waitFor();
    assert.notEqual(readFileSync(join(folder, 'src/format.js'), 'utf8'), FILES['src/format.js']);
    await ui.command('View: Close All Editors');
  });

  it('retries the failed stage of a pipeline', async () => {
    const broken = { fault: { status: 403, message: 'No access' } };
    await ui.newChat(parts({ 'Document it': [broken], 'Build it': [write('one.txt'), 'Built.'] }));
    await ui.send('/pipeline Build it ;; Document it');
    await ui.card('Pipeline').getByText('Stage 2 of 2 did not complete.').waitFor();
    await ui.screenshot('teams-3-pipeline');
    ui.model.script = parts({ 'Document it': [write('two.txt'), 'Documented.'] });
    await ui.chat.getByRole('button', { name: 'Retry' }).click();
    await ui.chat.getByText('Documented.').waitFor();
    await ui.card('2. Document it').last().getByText('one.txt').waitFor();
  });

  it('adds budget to, steers, stops and follows up with a background run from the tree', async () => {
    const held = gate();
    const start = [
      call('Agent', { description: 'Long job', prompt: 'CHILD', run_in_background: true, budget: { maxTokens: 1500 } }),
    ];
    const child = [() => held.then(() => write('long.txt')), () => gate()];
    await ui.newChat((request) => {
      if (!request.first.includes('CHILD')) return request.turn ? 'Noted.' : start;
      return request.last.includes('Sum up') ? 'Summed up.' : child[request.turn]();
    });
    await ui.send('Go');
    await ui.row(/Long job.*Out of budget/).waitFor();
    await ui.contextMenu(ui.row('Long job'), 'Add Budget');
    await ui.page.locator('.quick-input-list').getByText('7.5k tokens more').click();
    await ui.row(/Long job.*Thinking/).waitFor();
    await ui.contextMenu(ui.row('Long job'), 'Steer Subagent');
    await type('before its next step', 'Use tabs');
    await ui.page.locator('.quick-input-widget').waitFor({ state: 'hidden' });
    held.open();
    await until(() => ui.model.requests.some(({ last }) => last.includes('Use tabs')));
    await ui.contextMenu(ui.row('Long job'), 'Stop Subagent');
    await ui.row(/Long job.*Stopped/).waitFor();
    await ui.contextMenu(ui.row('Long job'), 'Follow Up with Subagent');
    await type('from where it ended', 'Sum up');
    await ui.row(/Long job.*Done/).waitFor();
    await ui.card('Long job').getByText('long.txt').waitFor();
    await ui.screenshot('teams-4-control');
  });

  it('clears finished runs, whose cards become plain rows, and keeps those with a proposal', async () => {
    await ui.card('Long job').getByRole('button', { name: 'Discard' }).click();
    await ui.row(/Long job.*Discarded/).waitFor();
    await ui.command('Clear Finished Runs');
    const dialog = ui.page.locator('.monaco-dialog-box', { hasText: 'Clear 1 finished run for good?' });
    await dialog.waitFor();
    await ui.screenshot('teams-5-clear');
    await dialog.getByRole('button', { name: 'Clear' }).click();
    for (const gone of [ui.row('Long job'), ui.card('Long job')]) await gone.waitFor({ state: 'hidden' });
    await ui.row('Pipeline').waitFor();
    await ui.screenshot('teams-6-cleared');
  });
});
