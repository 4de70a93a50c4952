import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { put, scratch } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const SAMPLE = `## What I found

The total is wrong in **two** places:

1. \`src/a.js:1\` rounds too early
2. the \`tax\` rate is a string

| File | Lines |
|---|---|
| a.js | 12 |

\`\`\`js
// Rounds once, at the end.
export const total = (cents) => Math.round(cents * 1.2) || 'free';
\`\`\``;

describe('the chat view', () => {
  const folder = scratch();
  put(folder, { 'src/a.js': 'const rate = "0.2";\nexport default rate;\n' });
  let ui;
  const button = (name) => ui.chat.getByRole('button', { name, exact: true });
  const enterKey = async (key) => {
    await button('Set API key').last().click();
    await ui.page.locator('.quick-input-box input[type=password]').fill(key);
    await ui.page.keyboard.press('Enter');
  };

  before(async () => {
    ui = await openSidebar({ folder, script: () => 'Hello there.', env: {}, width: 300 });
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('says how to set a key, then that it is wrong, and goes on with the right one', async () => {
    await ui.chat.getByText('Offshoot needs an API key.').waitFor();
    await ui.screenshot('chat-no-key');
    await ui.checkAccess();
    await enterKey('sk-wrong-key');
    await ui.chat.getByText('Ask for a change, and keep typing.').waitFor();
    await ui.send('Hi');
    await ui.chat.getByRole('alert').getByText('did not accept the API key').waitFor();
    await ui.screenshot('chat-bad-key');
    await ui.checkAccess();
    await enterKey(DUMMY_KEY);
    await ui.page.locator('.quick-input-widget').waitFor({ state: 'hidden' });
    await button('Try again').click();
    await ui.chat.getByText('Hello there.').waitFor();
  });

  it('shows an edit before it is made, in every theme', async () => {
    const edit = call('Edit', { file_path: 'src/a.js', old_string: '"0.2"', new_string: '0.2' });
    await ui.newChat(parts({ Why: [{ text: SAMPLE, calls: [edit] }, 'Changed.'] }));
    await ui.send('Why is the total wrong?');
    await ui.chat.getByLabel('Approval needed').getByText('+const rate = 0.2;').waitFor();
    const themes = { light: 'Light Modern', 'high-contrast': 'Default High Contrast', dark: 'Dark Modern' };
    for (const [kind, theme] of Object.entries(themes)) {
      await ui.setSettings({ 'workbench.colorTheme': theme });
      await ui.chat.locator(`body.vscode-${kind}`).waitFor();
      await ui.screenshot(`chat-${kind}`);
      await ui.checkAccess();
    }
    assert.match(readFileSync(join(folder, 'src/a.js'), 'utf8'), /"0.2"/);
    await button('Allow').click();
    await ui.chat.getByText('Changed.').waitFor();
    assert.match(readFileSync(join(folder, 'src/a.js'), 'utf8'), /= 0.2;/);
  });

  it("keeps a model's text as text", async () => {
    const fetched = [];
    const server = createServer((request, response) => response.end(String(fetched.push(request.url))));
    await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
    const url = `http://127.0.0.1:${server.address().port}`;
    try {
      const text = `<script>document.title='ran'</script><img src="${url}/a" onerror="document.title='ran'">\n\n![picture](${url}/b) [run](command:workbench.action.terminal.new) [js](javascript:alert(1))\n\nThe end.`;
      await ui.newChat(() => text);
      await ui.send('<b>Hi</b>');
      await ui.chat.getByText('The end.').waitFor();
      await button('Stop').waitFor({ state: 'detached' });
      await ui.chat.getByText('<b>Hi</b>').waitFor();
      await ui.chat.getByRole('link', { name: 'run' }).click();
      await ui.page.locator('.notification-toast', { hasText: 'is not in your files' }).waitFor();
      assert.equal(await ui.chat.locator('.log :is(img, script, b), .log a:not([href="#"])').count(), 0);
      assert.deepEqual(
        [await ui.chat.title(), fetched, await ui.page.locator('.terminal').count()],
        ['Offshoot', [], 0],
      );
    } finally {
      server.close();
    }
  });

  it('shows a retry, and stops on a click', async () => {
    await ui.newChat(() => ({ fault: { status: 429, headers: { 'retry-after': '60' } } }));
    await ui.send('Hi');
    await ui.chat.getByText('rate limit (429). Trying again').waitFor();
    await button('Stop').click();
    await ui.chat.getByText('Stopped.').waitFor();
    ui.model.script = () => 'Back again.';
    await button('Continue').click();
    await ui.chat.getByText('Back again.').waitFor();
  });

  it('does not send while an input method is composing', async () => {
    const box = ui.chat.getByLabel('Message');
    await box.fill('你好');
    await box.dispatchEvent('keydown', { key: 'Enter', isComposing: true });
    assert.equal(await box.inputValue(), '你好');
    await box.press('Enter');
    await ui.chat.locator('.user', { hasText: '你好' }).waitFor();
  });

  it('offers git init to a subagent that has no repository, and shows a conflict on accept', async () => {
    const write = call('Write', { file_path: 'b.js', content: 'theirs\n' });
    await ui.newChat(
      parts({
        CHILD: [[write], 'Done.'],
        Go: [[call('Agent', { description: 'Add a file', prompt: 'CHILD' })], 'It could not start.'],
      }),
    );
    await ui.send('Go');
    await ui.card('Add a file').getByText('is not a git repository').waitFor();
    await ui.screenshot('chat-no-repository');
    await ui.checkAccess();
    await button('Run git init').click();
    await ui.page.locator('.monaco-dialog-box').getByRole('button', { name: 'Run git init' }).click();
    await ui.card('Add a file').getByText('has no commits yet').waitFor();
    await button('Accept').waitFor();
    assert.ok(existsSync(join(folder, '.git')));
    put(folder, { 'b.js': 'mine\n' });
    await button('Accept').click();
    await ui.page.locator('.notification-toast', { hasText: 'conflict with the proposal in b.js' }).waitFor();
    await ui.screenshot('chat-conflict');
    await ui.page.getByRole('button', { name: 'Open Merge Editor' }).click();
    await until(async () => /(?=.*theirs)(?=.*mine)/s.test(await ui.editorText()));
    assert.equal(readFileSync(join(folder, 'b.js'), 'utf8'), 'mine\n');
  });
});
