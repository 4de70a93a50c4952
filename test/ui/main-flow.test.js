import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILES, PROMPT, script } from '../demo/scenario.js';
import { git, makeRepository } from '../rig/repository.js';
import { gate, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';

describe('the main job, by clicking', () => {
  const folder = makeRepository(FILES);
  const read = (path) => readFileSync(join(folder, path), 'utf8');
  const held = gate();
  let ui;

  before(async () => {
    const holdOne = async (request) => {
      if (request.first.includes('formatPrice() show') && request.turn === 2) await held;
      return script(request);
    };
    ui = await openSidebar({
      folder,
      script: holdOne,
      settings: { 'offshoot.permissions.ask': ['Bash(node *)'] },
      hasAllBuiltIns: true,
    });
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('delegates to two subagents at once, from unsaved text', async () => {
    await ui.screenshot('main-0-empty');
    await ui.typeAtEnd('src/basket.js', '// unsaved before delegating\n');
    await ui.send(PROMPT);
    await ui.chat.getByLabel('Approval needed').getByText('node --test').waitFor();
    await ui.row(/Count quantities.*Waiting for your approval · [\d.]+k tokens · \$0\.\d+ · \d+s/).waitFor();
    await ui.card('Show two decimals').getByText('Running').waitFor();
    await ui.screenshot('main-1-running');
    assert.ok(ui.model.requests.some(({ results }) => results[0]?.text.includes('// unsaved before delegating')));
  });

  it('runs a command once it is allowed, and shows both proposals', async () => {
    held.open();
    await ui.chat.getByRole('button', { name: 'Allow' }).click();
    await ui.chat.locator('.markdown .hljs-number').waitFor();
    await ui.card('Count quantities').getByTitle('test/basket.test.js').waitFor();
    assert.equal(git(folder, 'status', '--porcelain'), '');
    await ui.screenshot('main-2-done');
  });

  it('follows a file link', async () => {
    await ui.chat.getByRole('link', { name: 'src/basket.js:4' }).click();
    await ui.page.locator('.statusbar').getByText('Ln 4, Col 1').waitFor();
  });

  it("opens a subagent's own transcript from the tree", async () => {
    await ui.contextMenu(ui.row('Count quantities'), 'Open Transcript');
    const transcript = await ui.webview('main[data-mode=run]');
    await transcript.getByText('The new test passes.').waitFor();
    await transcript.locator('summary .name', { hasText: 'Edit' }).click();
    await transcript.locator('summary .name', { hasText: 'Bash' }).click();
    await transcript.locator('.diff .added').waitFor();
    await ui.screenshot('main-3-transcript');
    await ui.command('View: Close Editor');
  });

  it('keeps the chat and the proposals across a reload', async () => {
    await ui.reload();
    await ui.showChat();
    await ui.chat.getByText(PROMPT).waitFor();
    await ui.card('Show two decimals').getByRole('button', { name: 'Accept', exact: true }).waitFor();
  });

  it('opens the changes in the diff viewer', async () => {
    await ui.row('Count quantities').getByText('Count quantities').click();
    await until(
      async () => /item.quantity \?\? 1/.test(await ui.editorText()) && /counts quantities/.test(await ui.editorText()),
    );
    await ui.titleButton('Accept All Changes').waitFor();
    await ui.page.locator('.review-widget', { hasText: 'Change 1 of 1' }).waitFor();
    await ui.screenshot('main-4-diff');
  });

  it('accepts one file into the buffer that the user is typing in', async () => {
    await ui.typeAtEnd('src/basket.js', '// typed since');
    await ui.row(/^basket\.js/).click();
    await ui.titleButton('Accept This File').waitFor();
    await until(async () => /item.quantity/.test(await ui.editorText()));
    await ui.screenshot('main-5-file');
    await ui.titleButton('Accept This File').click();
    await ui.row(/^basket\.js/).waitFor({ state: 'detached' });
    await ui.openFile('src/basket.js');
    await until(async () => /item.quantity.*unsaved before.*typed since/s.test(await ui.editorText()));
    assert.deepEqual([read('src/basket.js'), existsSync(join(folder, 'test'))], [FILES['src/basket.js'], false]);
  });

  it('accepts the rest from its card, and discards the other', async () => {
    await ui.card('Count quantities').getByRole('button', { name: 'Accept', exact: true }).click();
    await ui.card('Count quantities').getByText('Accepted').waitFor();
    await ui.card('Show two decimals').getByRole('button', { name: 'Review' }).click();
    await ui.titleButton('Discard Changes').click();
    await ui.row(/Show two decimals.*Discarded/).waitFor();
    await until(() => git(folder, 'branch') === '* main');
    assert.match(read('test/basket.test.js'), /counts quantities/);
    assert.equal(read('src/format.js'), FILES['src/format.js']);
    await ui.screenshot('main-6-settled');
  });
});
