import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository, put } from '../rig/repository.js';
import { gate, parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

const BASKET = 'const one = 1;\nconst two = 2;\nconst three = 3;\nconst four = 4;\nconst five = 5;\n';

describe('working in the chat', () => {
  const folder = makeRepository({
    '.gitignore': 'built/\n',
    'src/basket.js': BASKET,
    'docs/my notés.md': 'Plums are ripe.\n',
    'private/basket-plans.txt': 'Hidden plans.\n',
    'broken.json': '{ "a": }\n',
  });
  put(folder, { 'built/basket.js': 'ignored\n' });
  let ui;
  const box = () => ui.chat.getByLabel('Message');
  const button = (name) => ui.chat.getByRole('button', { name, exact: true });
  const shows = (text) => ui.chat.locator('.log').getByText(text, { exact: true }).waitFor();
  const press = (key) => ui.page.keyboard.press(key);
  const idle = () => button('Stop').waitFor({ state: 'detached' });
  const holds = (text) => until(async () => (await box().inputValue()) === text);
  const isFocused = () => box().evaluate((element) => element === document.activeElement);
  const lastRequest = () => ui.model.requests.at(-1);
  const say = async (text, key = 'Enter') => {
    await box().fill(text);
    await press(key);
  };
  const look = async (name) => {
    await ui.screenshot(`composer-${name}`);
    await ui.checkAccess();
  };
  /** Goes through the real clipboard. */
  const pastePicture = async (width, height) => {
    await box().click();
    await ui.chat.evaluate(
      async (size) => {
        const canvas = new OffscreenCanvas(...size);
        Object.assign(canvas.getContext('2d'), { fillStyle: 'teal' }).fillRect(0, 0, size[0] / 2, size[1]);
        await navigator.clipboard.write([new ClipboardItem({ 'image/png': await canvas.convertToBlob() })]);
      },
      [width, height],
    );
    await press('Control+V');
  };
  /** What the live region holds. Only the browser's own protocol sees into its shadow root. */
  const announced = async () => {
    const session = await ui.page.context().newCDPSession(ui.page);
    const { root } = await session.send('DOM.getDocument', { depth: -1, pierce: true });
    await session.detach();
    const all = (node) => [
      node,
      ...[node.children, node.shadowRoots, node.contentDocument].flat().filter(Boolean).flatMap(all),
    ];
    const [region] = all(root).find(({ shadowRootType }) => shadowRootType === 'closed').children;
    assert.deepEqual(region.attributes, ['aria-live', 'polite']);
    return region.children.map(({ children }) => children[0].nodeValue);
  };

  before(async () => {
    const settings = {
      'offshoot.permissionMode': 'acceptEdits',
      'offshoot.permissions.deny': ['Read(private/**)'],
      'offshoot.permissions.allow': ['Bash'],
      'offshoot.sandbox.enabled': false,
      'terminal.integrated.gpuAcceleration': 'off',
      'terminal.integrated.defaultProfile.linux': 'bash',
    };
    ui = await openSidebar({ folder, script: () => 'Noted.', settings, width: 300, hasAllBuiltIns: true });
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('keeps a draft with its picture across a reload, and sends the picture scaled down', async () => {
    await pastePicture(3136, 1000);
    await ui.chat.getByAltText('Picture 1').waitFor();
    await pastePicture(20, 20);
    await button('Remove picture 2').click();
    assert.ok(await isFocused());
    await ui.page.keyboard.type('What is this?');
    await look('picture');
    await ui.reload();
    await ui.showChat();
    await holds('What is this?');
    await box().press('Enter');
    await shows('Noted.');
    const images = lastRequest().body.messages[0].content.filter(({ type }) => type === 'image');
    const sizes = images.map(({ source }) => [16, 20].map((at) => Buffer.from(source.data, 'base64').readUInt32BE(at)));
    assert.deepEqual(sizes, [[1568, 500]]);
    assert.equal(await ui.chat.locator('.user img').evaluate((image) => image.naturalWidth), 1568);
  });

  it('keeps a draft for each chat', async () => {
    await box().fill('Half a thought');
    await ui.newChat(() => 'Noted.');
    await holds('');
    await box().fill('Not yet sent');
    const log = await ui.chat.getByRole('log').elementHandle();
    await ui.newChat(() => 'Noted.');
    await log.waitForElementState('hidden');
    await box().press('Enter');
    await shows('Noted.');
    assert.match(lastRequest().last, /Not yet sent/);
    await ui.command('Open Earlier Chat');
    await ui.page.locator('.quick-input-widget .monaco-list-row', { hasText: 'What is this?' }).click();
    await holds('Half a thought');
  });

  it('completes files, folders and agents by keyboard, without ignored or denied files', async () => {
    const options = ui.chat.getByRole('option');
    const offered = (expected) =>
      until(async () => String(await options.evaluateAll((all) => all.map(({ title }) => title))) === expected);
    await ui.newChat(() => 'Noted.');
    await box().fill('See @bskt');
    await offered('@src/basket.js');
    await press('Tab');
    await ui.page.keyboard.type('and @docs');
    await offered('@docs/,@"docs/my notés.md"');
    await press('ArrowDown');
    assert.equal(await box().getAttribute('aria-activedescendant'), await options.nth(1).getAttribute('id'));
    await box().dispatchEvent('keydown', { key: 'Enter', isComposing: true });
    await press('Enter');
    await ui.page.keyboard.type('@');
    await options.filter({ hasText: 'general' }).first().waitFor();
    await look('mentions');
    await press('Escape');
    await offered('');
    await press('Backspace');
    await holds('See @src/basket.js and @"docs/my notés.md" ');
    await press('Enter');
    await shows('Noted.');
    assert.match(lastRequest().last, /const five.*Plums are ripe/s);
    await ui.chat.locator('.user summary', { hasText: 'my notés.md' }).click();
    await ui.chat.locator('.user pre', { hasText: 'Plums are ripe.' }).waitFor();
    await look('attachments');
  });

  it('attaches the selection, the problems and the terminal, but nothing that is denied', async () => {
    await ui.newChat(() => 'Noted.');
    await ui.typeAtEnd('private/basket-plans.txt', '');
    await press('Control+A');
    await say('Read @selection now');
    await ui.chat.getByRole('alert').getByText('A deny rule').waitFor();
    await holds('Read @selection now');
    await ui.openFile('broken.json');
    await ui.page.locator('.squiggly-error').waitFor();
    await ui.command('Terminal: Create New Terminal');
    await ui.page.locator('.terminal-command-decoration').first().waitFor();
    await ui.page.keyboard.type('echo plum-$((6*7)); sleep 0.5; false\n');
    await ui.page.locator('.terminal-command-decoration.error').waitFor();
    await ui.typeAtEnd('src/basket.js', '');
    for (const key of ['Shift+ArrowUp', 'Shift+ArrowUp']) await press(key);
    await say('Read @selection @problems @terminal now');
    await shows('Noted.');
    const { last } = lastRequest();
    assert.match(last, /src\/basket.js:4-5.*const four = 4;\nconst five/s);
    assert.match(last, /broken.json:1:8 error/);
    assert.match(last, /plum-42\n\[Exit code 1\]/);
    assert.doesNotMatch(last, /const three/);
  });

  it('draws a streamed reply as it would a whole one, announces it once, and copies and inserts its code', async () => {
    const text = 'First.\n\n1. a\n\n2. b\n\n```js\nlet six;\n\nsix = 6;\n```\n\n| x |\n|---|\n| y |\n\nLast.';
    await ui.newChat(() => ({ text, chunkDelayMs: 60 }));
    await say('Show me');
    await shows('Last.');
    await idle();
    const said = await announced();
    assert.deepEqual(
      said.filter((each) => each.includes('First')),
      [text.replaceAll('`', '')],
    );
    assert.deepEqual(
      await ui.chat.locator('.markdown > div > *').evaluateAll((all) => all.map(({ localName }) => localName)),
      ['p', 'ol', 'div', 'table', 'p'],
    );
    await button('Copy code').click();
    await until(async () => (await ui.page.evaluate(() => navigator.clipboard.readText())) === 'let six;\n\nsix = 6;');
    await look('code');
    await button('Insert at the cursor').click();
    await until(async () => /three = 3;\nlet six;\s+six = 6;\s*$/.test(await ui.editorText()));
    await ui.command('File: Revert File');
  });

  it('queues, steers, edits and removes messages while a turn runs, and stops on Escape', async () => {
    const held = gate();
    const read = [call('Read', { file_path: 'src/basket.js' })];
    await ui.newChat(parts({ Start: [() => held.then(() => read), 'Steered.', () => gate()] }));
    await ui.chat.evaluate(() => {
      const note = () => document.querySelector('.shelf li') && document.body.classList.add('flickered');
      new MutationObserver(note).observe(document.querySelector('.shelf'), { childList: true });
    });
    await say('Start');
    await until(() => lastRequest().last.includes('Start'));
    await shows('Start');
    assert.equal(await ui.chat.locator('.flickered').count(), 0);
    const waiting = (text) => ui.chat.getByLabel('Waiting to be read').getByRole('listitem').filter({ hasText: text });
    for (const text of ['Apples', 'Pears', 'Plums', 'Figs']) await say(text);
    await say('Dates', 'Control+Enter');
    await waiting('Pears').getByLabel('Remove').click();
    await waiting('Plums').getByLabel('Send now').click();
    await waiting('Plums').getByText('Next step').waitFor();
    await waiting('Figs').getByLabel('Edit').click();
    await holds('Figs');
    await look('waiting');
    held.open();
    await shows('Apples');
    await until(() => lastRequest().turn === 2);
    assert.deepEqual(
      ui.model.requests.slice(-2).map(({ last }) => last.match(/Apples|Pears|Plums|Figs|Dates/g).sort()),
      [['Dates', 'Plums'], ['Apples']],
    );
    await waiting('').waitFor({ state: 'detached' });
    await press('Escape');
    await shows('Stopped.');
  });

  it('plans, carries the plan out, and rewinds only once the edited message is sent', async () => {
    const basket = () => readFileSync(join(folder, 'src/basket.js'), 'utf8');
    const edit = call('Edit', { file_path: 'src/basket.js', old_string: 'one = 1', new_string: 'one = 11' });
    const work = [call('Read', { file_path: 'src/basket.js' }), edit, call('Bash', { command: 'true' })];
    await ui.newChat(({ last, results }) => {
      if (results.length > 0) return 'Carried out.';
      return last.includes('Carry out the plan.') ? work : last.includes('Think again') ? 'Thought.' : 'The plan.';
    });
    await button('Plan').click();
    await ui.chat.getByRole('button', { name: 'Plan', pressed: true }).waitFor();
    await say('Raise one');
    await button('Carry out the plan').waitFor();
    await look('plan');
    await button('Carry out the plan').click();
    await shows('Carried out.');
    await idle();
    assert.equal(await button('Plan').getAttribute('aria-pressed'), 'false');
    put(folder, { 'src/basket.js': basket().replace('five = 5', 'five = 55') });

    await box().fill('My own draft');
    await button('Edit and rewind').last().click();
    await holds('Carry out the plan.');
    await look('editing');
    await press('Escape');
    await holds('My own draft');
    assert.match(basket(), /one = 11/);
    await button('Edit and rewind').last().click();
    await holds('Carry out the plan.');
    await say('Think again');
    await shows('Thought.');
    await ui.chat.getByText('What commands did was not undone.').waitFor();
    await look('rewound');
    assert.equal(basket(), BASKET.replace('five = 5', 'five = 55'));
    assert.deepEqual(await ui.chat.locator('.user .words').allInnerTexts(), ['Raise one', 'Think again']);
    await holds('My own draft');

    await button('Edit and rewind').last().click();
    await button('Rewind only').click();
    await holds('Think again\nMy own draft');
    assert.deepEqual(await ui.chat.locator('.user .words').allInnerTexts(), ['Raise one']);
  });

  it('completes /compact, and shows the compaction and what has been used', async () => {
    const held = gate();
    ui.model.script = () => held.then(() => 'We spoke of one.');
    await box().fill('/');
    await ui.chat.getByRole('button', { name: /^\/compact/ }).waitFor();
    await look('commands');
    await ui.page.keyboard.type('compa\n');
    await holds('/compact ');
    await press('Enter');
    await shows('Compacting the conversation…');
    held.open();
    await ui.chat.getByText('Compacted into a summary').click();
    await shows('We spoke of one.');
    assert.match(await ui.chat.locator('.gauges').innerText(), /Context \d+%\s+Cache [1-9]\d%\s+\$0\.\d+/);
  });

  it('shows to-dos, background commands and questions, in each theme and width', async () => {
    const todos = [
      { content: 'Read the basket', status: 'completed' },
      { content: 'Choose how the totals are rounded', status: 'in_progress' },
      { content: 'Write the tests', status: 'pending' },
    ];
    const options = [{ label: 'Up', description: 'In favour of the shop' }, { label: 'Down' }, { label: 'Even' }];
    const questions = [
      { question: 'Which ways may it round?', options, multiSelect: true },
      { question: 'And by default?', options },
    ];
    const calls = [
      call('TodoWrite', { todos }),
      call('TodoWrite', { todos: 'wrong' }),
      call('Bash', {
        command: 'echo serving-$((6*7)); until [ -e asked ]; do sleep 0.5; done; echo answered-$((6*7+1)); sleep 600',
        run_in_background: true,
      }),
      call('AskUserQuestion', { questions }),
    ];
    await ui.newChat(
      parts({ Round: [{ text: 'I will use:\n\n```js\nMath.round(cents * 1.2);\n```', calls }, 'Rounded.'] }),
    );
    await say('Round the totals in @src/basket.js please');
    await ui.chat.getByText('To-dos 1/3').click();
    await ui.chat.getByText('Write the tests').waitFor();
    await ui.chat.getByLabel('Up').check();
    await ui.chat.getByLabel('Even').check();
    const themes = { light: 'Light Modern', 'high-contrast': 'Default High Contrast', dark: 'Dark Modern' };
    for (const [kind, theme] of Object.entries(themes)) {
      await ui.setSettings({ 'workbench.colorTheme': theme });
      await ui.chat.locator(`body.vscode-${kind}`).waitFor();
      await ui.resize(800);
      await ui.screenshot(`composer-${kind}-800`);
      await ui.resize(300);
      await look(`${kind}-300`);
    }
    const own = ui.chat.getByLabel('Your own answer');
    await own.fill('to zero');
    await own.dispatchEvent('keydown', { key: 'Enter', isComposing: true });
    await own.fill('or to zero');
    await press('Enter');
    await ui.chat.getByRole('radio', { name: 'Down' }).check();
    await button('Answer').click();
    await shows('Rounded.');
    assert.match(lastRequest().results.at(-1).text, /Answer: Up; Even; or to zero\n.*Answer: Down$/s);
    assert.ok(await isFocused());

    await button('Show the log').click();
    await until(async () => (await ui.editorText()).includes('serving-42'));
    put(folder, { asked: '' });
    await until(async () => (await ui.editorText()).includes('answered-43'));
    await ui.screenshot('composer-log');
    await button('Stop this command').click();
    await ui.chat.getByLabel('Background commands').waitFor({ state: 'detached' });
  });

  it('draws only a window of a long chat, however far it is scrolled', async () => {
    const calls = Array.from({ length: 200 }, (_, at) => call('Read', { file_path: `missing-${at}` }));
    await ui.newChat(parts({ Many: [calls, 'All read.'] }));
    await say('Many');
    await shows('All read.');
    await ui.command('Open Earlier Chat');
    await ui.page.locator('.quick-input-widget .monaco-list-row', { hasText: 'Many' }).click();
    const rows = ui.chat.locator('.row');
    await until(async () => (await rows.count()) < 100);
    await ui.chat.getByRole('log').focus();
    await until(async () => {
      await press('Home');
      return ui.chat.locator('.user').isVisible();
    });
    assert.ok((await rows.count()) <= 120);
    await look('scrolled');
    await button('Jump to the latest').click();
    await shows('All read.');
  });
});
