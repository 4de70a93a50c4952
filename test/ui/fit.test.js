import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MODEL_PROVIDER } from '../rig/editor.js';
import { makeRepository } from '../rig/repository.js';
import { gate, parts, until } from '../rig/script.js';
import { screenshotOnFailure } from '../rig/sidebar.js';
import { openWorkbench } from '../rig/workbench.js';
import { call, DUMMY_KEY, startStandIn } from '../stand-in/index.js';

const FILES = {
  '.claude/agents/fixer.md': '---\nname: fixer\ndescription: Fixes.\nmodel: haiku\n---\nFix it.\n',
  'price.txt': 'four\n',
  'my notes.txt': 'Remember the milk.\n',
  'broken.json': '{ "a": 1 "b": 2 }\n',
};

describe('a day in the editor, starting with no key', () => {
  const folder = makeRepository(FILES);
  const read = (path) => readFileSync(join(folder, path), 'utf8');
  const [fixing, burst, editing] = [gate(), gate(), gate()];
  const edit = (file_path, old_string, new_string) => [call('Edit', { file_path, old_string, new_string })];
  const background = (prompt) => call('Agent', { description: prompt, prompt, run_in_background: true });
  const script = parts({
    'Write five': [edit('price.txt', 'four', 'five'), 'It is five.'],
    'Raise the price': [
      [call('Agent', { description: 'Raise it', prompt: 'Write five', subagent_type: 'fixer' })],
      'The change is ready, aardvark.',
    ],
    'broken.json:1:10': [() => fixing.then(() => edit('broken.json', '1 "b"', '1, "b"')), 'Added the comma.'],
    Count: [() => burst.then(() => 'Counted.')],
    'Start two': [[background('Count sheep'), background('Count goats')], 'Started.', 'Noted.', 'Noted.'],
    'Edit it': [edit('price.txt', 'five', 'six'), () => editing.then(() => 'Edited.')],
  });
  let provider, endpoint, ui, page, chat;
  const status = () => page.locator('.statusbar-item[id$="offshoot.status"]');
  const toasts = () => page.locator('.notification-toast');
  const row = (text) => page.locator('.quick-input-list .monaco-list-row', { hasText: text });
  const quickInput = () => page.locator('.quick-input-box input');
  const box = () => chat.getByLabel('Message', { exact: true });
  const hideChat = () => page.locator('.activitybar a[aria-label^="Explorer"]').click();
  const findChat = async () => {
    chat = await ui.webview('main[data-mode=chat]');
  };
  const send = async (text) => {
    await box().fill(text);
    await box().press('Enter');
  };
  const newChat = async () => {
    await page.keyboard.press('Control+Alt+Shift+J');
    await chat.getByText('Ask for a change, and keep typing.').waitFor();
  };
  const pressInRow = async (text, label) => {
    await row(text).hover();
    await row(text).getByLabel(label).click();
  };

  before(async () => {
    provider = await startStandIn({ script, gateway: true });
    endpoint = await startStandIn({ script: () => 'From the endpoint.', gateway: true });
    const settings = { 'standIn.url': provider.url, 'standIn.key': DUMMY_KEY };
    ui = await openWorkbench({ folder, settings, extensions: [MODEL_PROVIDER], hasAllBuiltIns: true });
    ({ page } = ui);
  });
  after(async () => {
    await ui?.close();
    await Promise.all([provider.close(), endpoint.close()]);
    assert.deepEqual([...provider.rejections, ...endpoint.rejections], []);
  });
  afterEach(screenshotOnFailure(() => ui));

  it('starts from the walkthrough, with a model of the editor', async () => {
    await ui.openWalkthrough('Offshoot: Get Started', 'Pick Model');
    await status().click();
    await toasts().getByText("uses the editor's model Stand-in Large, from stand-in").waitFor();
    await findChat();
    await chat.getByText('Ask for a change, and keep typing.').waitFor();
    await ui.screenshot('fit-0-start');
    await toasts().getByRole('button', { name: 'Keep It' }).click();
  });

  it('delegates, proposes and accepts through that model', async () => {
    await send('Raise the price');
    await chat.getByText('The change is ready').waitFor();
    assert.equal(read('price.txt'), 'four\n');
    await status().getByText('1 to review').click();
    await page.locator('.editor-actions [aria-label^="Accept All"]').click();
    await until(() => read('price.txt') === 'five\n');
    assert.deepEqual([...new Set(provider.requests.map(({ body }) => body.model))], ['large']);
    assert.equal(await toasts().getByText('is done').count(), 0);
  });

  it('fixes a diagnostic with a subagent, and tells when that is done', async () => {
    await hideChat();
    await ui.openFile('broken.json');
    await page.locator('.squiggly-error').waitFor();
    await page.keyboard.press('F8');
    await page.keyboard.press('Control+.');
    await page.locator('.action-widget').getByText('Fix with subagent').waitFor();
    await ui.screenshot('fit-1-quick-fix');
    await page.keyboard.press('Enter');
    await status().getByText('1 running').waitFor();
    fixing.open();
    await toasts().getByText('"Fix: Expected comma" is done, and has changes to review.').waitFor();
    await ui.screenshot('fit-2-notification');
    await toasts().getByRole('button', { name: 'Open Changes' }).click();
    await page.locator('.editor-actions [aria-label^="Accept All"]').click();
    await until(() => read('broken.json').includes('1, "b"'));
  });

  it('adds files, a selection and the terminal to the chat', async () => {
    const holds = (text) => until(async () => (await box().inputValue()).includes(text));
    await ui.contextMenu(page.locator('.explorer-item', { hasText: 'my notes.txt' }), 'Add to Chat');
    await holds('@"my notes.txt"');
    await ui.openFile('price.txt');
    const word = page.locator('.editor-instance .view-line span span', { hasText: 'five' });
    await word.dblclick();
    await ui.contextMenu(page.locator('.tab.active'), 'Add to Chat');
    await holds('@price.txt');
    await ui.contextMenu(word, 'Add to Chat');
    await chat
      .locator('.box')
      .getByText(/^price\.txt/)
      .waitFor();

    await ui.command('Terminal: Create New Terminal');
    const terminal = page.locator('.terminal-wrapper.active .xterm');
    await page.locator('.terminal-wrapper.active .xterm.focus').waitFor();
    await page.keyboard.type('echo $((6 * 7))apples\n');
    await page.locator('.terminal-command-decoration.codicon-terminal-decoration-success').first().waitFor();
    await ui.contextMenu(terminal, 'Add to Chat');
    await holds('@terminal');
    await ui.command('Terminal: Select All');
    await ui.contextMenu(terminal, 'Add Selection to Chat');
    await chat.getByText('Terminal selection').waitFor();
    assert.equal(await toasts().getByText('terminal').count(), 0);
    await box().evaluate(async (input) => {
      const canvas = new OffscreenCanvas(8, 8);
      canvas.getContext('2d').fillRect(0, 0, 8, 8);
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([await canvas.convertToBlob()], 'a.png', { type: 'image/png' }));
      input.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }));
    });
    await chat.locator('.box img').waitFor();
    await ui.screenshot('fit-3-add-to-chat');
    provider.script = () => 'Seen.';
    await box().press('Enter');
    await chat.getByText('Seen.').waitFor();
    assert.match(provider.requests.at(-1).last, /picture was left out.*five.*42apples.*Remember the milk/s);
    await toasts().getByText('cannot be sent pictures').waitFor();
    provider.script = script;
  });

  it('tells of a burst once, and shows when it is waiting', async () => {
    await newChat();
    await send('Start two');
    await chat.getByText('Started.').waitFor();
    await hideChat();
    await status().getByText('2 running').waitFor();
    burst.open();
    await toasts().getByText('2 Offshoot tasks are done.').waitFor();
    assert.equal(await toasts().getByText('Count').count(), 0);
    await ui.command('Notifications: Clear All Notifications');
    await newChat();
    await send('Edit it');
    await status().getByText('Waiting for you').waitFor();
    await ui.screenshot('fit-4-waiting');
    await chat.getByRole('button', { name: 'Allow', exact: true }).click();
    await hideChat();
    await status().getByText('Working').waitFor();
    editing.open();
    await toasts().getByText('"Edit it" is done.').waitFor();
    await toasts().getByRole('button', { name: 'Show', exact: true }).click();
    await chat.getByText('Edited.').waitFor();
  });

  it('searches, renames, exports, deletes and opens earlier chats', async () => {
    await page.keyboard.press('Control+Alt+H');
    await row('Start two').waitFor();
    await quickInput().fill('aardvark');
    await row('Start two').waitFor({ state: 'hidden' });
    await row('Raise the price').hover();
    await ui.screenshot('fit-5-history');
    await pressInRow('Raise the price', 'Rename');
    await page.getByText('Offshoot: Rename Chat').waitFor();
    await quickInput().fill('Prices');
    await page.keyboard.press('Enter');
    await pressInRow('Prices', 'Export as Markdown');
    await until(async () => (await quickInput().inputValue()).endsWith('Prices.md'));
    await page.locator('.quick-input-widget').getByRole('button', { name: 'OK' }).click();
    await page.locator('.tab.active', { hasText: 'Prices.md' }).waitFor();
    assert.match(read('Prices.md'), /^# Prices\n.*aardvark/s);

    await page.keyboard.press('Control+Alt+H');
    await pressInRow('Start two', 'Delete');
    await page.locator('.monaco-dialog-box').getByRole('button', { name: 'Delete' }).click();
    await row('Prices').waitFor();
    assert.equal(await row('Start two').count(), 0);
    await row('Prices').click();
    await chat.getByText('The change is ready').waitFor();
  });

  it('logs turns and runs, and nothing that was said or read', async () => {
    await ui.command('Offshoot: Show Log');
    await page.locator('.output-view .view-line', { hasText: 'turn ended' }).first().waitFor();
    await ui.screenshot('fit-6-log');
    const [file] = readdirSync(ui.profile, { recursive: true }).filter((name) => name.endsWith('Offshoot.log'));
    const log = readFileSync(join(ui.profile, file), 'utf8');
    assert.match(log, /turn started with editor:stand-in\/large.*run \w+: running \(fixer.*calls Edit.*accepted/s);
    assert.doesNotMatch(log, /milk|five|aardvark|price/i);
  });

  it("picks a gateway's model and one of its efforts, and remembers its limits", async () => {
    const effort = { low: { supported: true }, high: { supported: true }, max: { supported: false } };
    const limits = { max_input_tokens: 300_000, max_tokens: 5000, capabilities: { effort } };
    endpoint.listing = [{ id: 'claude-next', display_name: 'Claude Next', ...limits }, { id: 'other' }];
    await ui.setSettings({ 'offshoot.baseUrl': endpoint.url });
    await ui.command('Offshoot: Set API Key');
    await page.locator('.quick-input-box input[type=password]').fill(DUMMY_KEY);
    await page.keyboard.press('Enter');
    assert.deepEqual(endpoint.listings, []);
    await ui.command('Offshoot: Pick Model');
    await row('Claude Next').getByText('300K tokens of context').waitFor();
    await ui.screenshot('fit-7-models');
    await quickInput().fill('unlisted');
    await row('Use this id').waitFor();
    await quickInput().fill('next');
    await row('Claude Next').click();
    await row('High').waitFor();
    assert.equal(await row('Maximum').count(), 0);
    await ui.screenshot('fit-8-effort');
    await row('High').click();
    await until(() => readFileSync(join(ui.profile, 'data/User/settings.json'), 'utf8').includes('"high"'));

    await ui.reload();
    await status().click();
    await findChat();
    await send('Who is it?');
    await chat.getByText('From the endpoint.').waitFor();
    const { model, max_tokens, output_config } = endpoint.requests[0].body;
    assert.deepEqual([model, max_tokens, output_config], ['claude-next', 5000, { effort: 'high' }]);
    assert.equal(endpoint.listings.length, 1);
  });
});
