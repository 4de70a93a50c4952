import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';
import { startTelegram } from '../stand-in/telegram.js';

describe('the bridge, from Telegram to the editor', () => {
  const folder = makeRepository({ 'greet.js': "console.log('Helo');\n" });
  const userId = '4242';
  let ui;
  let telegram;
  const row = (label) => ui.page.locator('[aria-label="Bridge"] .monaco-list-row', { hasText: label });
  const choose = (label) => ui.page.locator('.quick-input-list .monaco-list-row', { hasText: label }).first().click();
  const received = (pattern) =>
    until(() => telegram.sent.find(({ text, isDeleted }) => !isDeleted && pattern.test(text)), 30_000);

  before(async () => {
    telegram = await startTelegram();
    const script = parts({
      CHILD: [
        [
          call('Edit', { file_path: 'greet.js', old_string: 'Helo', new_string: 'Hello' }),
          call('Bash', { command: 'node greet.js' }),
        ],
        'It prints Hello.',
      ],
      typo: [
        [call('Agent', { description: 'Fix the greeting', prompt: 'CHILD' })],
        'I have **fixed** it, and it runs.',
      ],
    });
    ui = await openSidebar({
      folder,
      script,
      settings: { 'offshoot.bridge.apiUrls': { telegram: telegram.url }, 'offshoot.permissions.ask': ['Bash(node *)'] },
    });
  });
  after(async () => {
    await ui?.close();
    await telegram.close();
    assert.deepEqual(telegram.rejections, []);
  });
  afterEach(screenshotOnFailure(() => ui));

  it('takes a token, tests it, and connects', async () => {
    await ui.command('Set Up a Chat App');
    await choose('Telegram');
    await ui.page.getByPlaceholder('Bot token').fill(telegram.credentials.token);
    await ui.screenshot('bridge-1-token');
    await ui.page.keyboard.press('Enter');
    await row(/Telegram.*Connected/).waitFor();
  });

  it('lets a stranger in by their pairing code, and not before', async () => {
    telegram.say({ userId, text: 'Fix the typo' });
    const [code] = (await received(/pairing code/)).text.match(/\w{8}$/);
    await row(code).click();
    await ui.page.locator('.quick-input-list .monaco-list-row', { hasText: 'Owner' }).waitFor();
    await ui.screenshot('bridge-2-pairing');
    await choose('Owner');
    await received(/You are in/);
    assert.deepEqual(ui.model.requests, []);
    await ui.command('Notifications: Clear All Notifications');
  });

  it('leads from a message to a subagent, an approval, a diff and an accept into the dirty buffer', async () => {
    await ui.typeAtEnd('greet.js', '\n// unsaved');
    telegram.say({ userId, text: 'Fix the typo' });
    await received(/Fix the greeting wants to run a command.*node greet\.js/s);
    await row(/telegram:4242/).click();
    const transcript = await ui.webview('main[data-mode=bridge]');
    await transcript.getByText('Fix the typo').waitFor();
    await ui.screenshot('bridge-3-approval');
    telegram.press({ userId, label: 'Approve' });
    const { buttons } = await received(/I have fixed it.*Proposal \w+ Fix the greeting: 1 file/s);
    telegram.press({ userId, label: buttons[0].label });
    await received(/-console\.log\('Helo'\);\n\+console\.log\('Hello'\);/);
    telegram.press({ userId, label: buttons[1].label });
    await received(/Accepted into greet\.js/);
    await transcript.getByText('Accepted').waitFor();
    await ui.screenshot('bridge-4-accepted');
    await ui.openFile('greet.js');
    await ui.command('File: Save');
    await until(() => readFileSync(join(folder, 'greet.js'), 'utf8') === "console.log('Hello');\n\n// unsaved");
  });
});
