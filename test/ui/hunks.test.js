import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILES } from '../demo/scenario.js';
import { makeRepository } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });
const EDITS = [
  edit('src/basket.js', 'export function subtotal', '/** In cents. */\nexport function subtotal'),
  edit('src/basket.js', 'item.price;', 'item.price * item.count;'),
  edit('src/basket.js', 'return cents;', 'return Number(cents);'),
  edit('src/basket.js', 'Math.round', 'Math.floor'),
  edit('src/format.js', '}\n', '}\n// theirs\n'),
];

describe('deciding hunk by hunk, by clicking', () => {
  const folder = makeRepository(FILES);
  let ui;
  const bar = (label) => ui.page.locator('.review-widget', { hasText: label });

  before(async () => {
    const script = parts({
      'has since changed': [[edit('src/format.js', '// mine', '// mine and theirs')], 'Redone.'],
      CHILD: [EDITS, 'Done.'],
      Tidy: [[call('Agent', { description: 'Tidy the basket', prompt: 'CHILD' })], 'It is ready.'],
    });
    ui = await openSidebar({ folder, script });
    await ui.send('Tidy it');
    await ui.chat.getByText('It is ready.').waitFor();
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('shows a conflict as the user types, before Accept', async () => {
    await ui.typeAtEnd('src/basket.js', '// typed since');
    await ui.typeAtEnd('src/format.js', '// mine');
    await ui.row(/^format\.js.*conflict/).waitFor();
    await ui.row(/Tidy the basket.*Conflict/).waitFor();
    await ui.card('Tidy the basket').getByText('Conflicts with your edits in src/format.js').waitFor();
  });

  it('accepts one hunk and rejects another with their buttons, while the buffer is dirty', async () => {
    await ui.row(/^basket\.js/).click();
    await bar('Change 4 of 4').waitFor();
    await ui.screenshot('hunks-1-bars');
    await bar('Change 2 of 4').getByRole('button', { name: 'Accept Change' }).click();
    await bar('Change 3 of 3').getByRole('button', { name: 'Reject Change' }).click();
    await bar('Change 2 of 2').waitFor();
    await until(async () => !/Math.floor/.test(await ui.editorText()));
    await ui.screenshot('hunks-2-left');
  });

  it('keeps what is left across a reload, and goes on by keyboard to the next file', async () => {
    await ui.reload();
    await ui.showChat();
    await bar('Change 2 of 2').waitFor();
    await ui.page.locator('.editor.original .view-line', { hasText: 'return cents' }).click();
    await ui.page.keyboard.press('Control+Enter');
    await bar('Change 1 of 1').waitFor();
    await ui.page.locator('.editor.modified .view-line', { hasText: 'In cents' }).click();
    await ui.page.keyboard.press('Control+Backspace');
    await ui.page.locator('.tab.active', { hasText: 'Tidy the basket: format.js' }).waitFor();
    await ui.openFile('src/basket.js');
    await ui.command('File: Save');
    const expected = `${FILES['src/basket.js'].replace('item.price;', 'item.price * item.count;').replace('return cents;', 'return Number(cents);')}// typed since`;
    await until(() => readFileSync(join(folder, 'src/basket.js'), 'utf8') === expected);
  });

  it('restores what was discarded, and redoes a conflict on the latest text', async () => {
    const card = ui.card('Tidy the basket');
    await card.getByRole('button', { name: 'Discard' }).click();
    await card.getByText('Partly accepted').waitFor();
    await card.getByRole('button', { name: 'Restore' }).click();
    await ui.row(/^basket\.js/).hover();
    await ui
      .row(/^basket\.js/)
      .getByRole('button', { name: 'Reject This File' })
      .click();
    await ui.row(/^basket\.js/).waitFor({ state: 'detached' });
    await card.getByRole('button', { name: 'Redo on my latest' }).click();
    await card.getByText('Superseded').waitFor();
    await ui.card('Redo: Tidy').getByRole('button', { name: 'Accept' }).click();
    await ui.card('Redo: Tidy').getByText('Accepted').waitFor();
    await ui.openFile('src/format.js');
    await until(async () => /mine and theirs/.test(await ui.editorText()));
    await ui.screenshot('hunks-3-redone');
  });
});
