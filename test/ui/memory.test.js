import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository, put } from '../rig/repository.js';
import { parts } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

describe('memory, by clicking', () => {
  const folder = makeRepository({
    'a.txt': 'one\n',
    'notes/docs-bot/release.md': '# Releases\n\nTag first.\n\n发布之前必须更新变更日志。\n',
  });
  let ui;
  const row = (label) => ui.page.locator('[aria-label="Memory"] .monaco-list-row', { hasText: label });

  before(async () => {
    const script = parts({
      Remember: [
        [
          call('MemoryWrite', { path: 'MEMORY.md', content: '- The user prefers tabs.' }),
          call('MemorySearch', { query: 'How do we release?' }),
        ],
        ({ results }) => `Saved. I also found: ${results[1].text.split('\n')[0]}`,
      ],
    });
    const settings = {
      'offshoot.memory.directory': 'notes',
      'offshoot.memorySearch.qmd.extraCollections': [{ agentId: 'docs-bot', scope: 'readonly' }],
    };
    ui = await openSidebar({ folder, script, settings });
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('shows a note as the agent saves it, and one that is added from outside', async () => {
    await ui.page.locator('.pane-header', { hasText: 'Memory' }).click();
    await row('release.md').waitFor();
    await ui.send('Remember that I prefer tabs');
    await ui.chat.getByText('I also found: docs-bot release.md:1').waitFor();
    await row('MEMORY.md').click();
    await ui.page.locator('.view-line', { hasText: 'prefers' }).waitFor();
    put(folder, { 'notes/docs-bot/style.md': 'Short sentences.\n' });
    await row('style.md').waitFor();
    await ui.screenshot('memory-1-view');
  });

  it('finds a note by a question in Chinese, and opens it at the line', async () => {
    await ui.command('Search Memory');
    await ui.page.getByPlaceholder("Search all agents' notes").fill('发布前要做什么？');
    await ui.page.locator('.quick-input-list .monaco-list-row', { hasText: 'docs-bot · release.md:5' }).waitFor();
    await ui.screenshot('memory-2-search');
    await ui.page.keyboard.press('Enter');
    await ui.page.locator('.statusbar').getByText('Ln 5, Col 1').waitFor();
  });

  it('deletes a note', async () => {
    await ui.contextMenu(row('style.md'), 'Delete Note');
    await ui.page.locator('.monaco-dialog-box').getByRole('button', { name: 'Delete' }).click();
    await row('style.md').waitFor({ state: 'detached' });
    assert.equal(existsSync(join(folder, 'notes/docs-bot/style.md')), false);
  });
});
