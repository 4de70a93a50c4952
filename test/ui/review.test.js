import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILES } from '../demo/scenario.js';
import { git, makeRepository, put } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

const FINDINGS = [
  {
    file_path: 'src/basket.js',
    start_line: 4,
    quote: 'cents += item.price;',
    severity: 'high',
    title: 'Quantity is ignored',
    reason: 'Three of an item at 250 cost 250, because `item.quantity` is never read.',
    suggested_fix: 'Multiply by `item.quantity`.',
  },
  {
    file_path: 'src/basket.js',
    start_line: 10,
    quote: 'return Math.round(',
    severity: 'low',
    title: 'Tax may be rounded twice',
    reason: 'The subtotal could already be rounded.',
  },
];
const REPLIES = {
  'Fix this finding': [
    [
      call('Edit', {
        file_path: 'src/basket.js',
        old_string: 'item.price;',
        new_string: 'item.price * item.quantity;',
      }),
    ],
    'Fixed.',
  ],
  'has a question': ['Only if a caller passes whole cents, which all of them do.'],
  'A reviewer made': [
    [call('Verdict', { outcome: 'refuted', evidence: '`subtotal` adds whole cents and never rounds.' })],
    'Done.',
  ],
  'Review src/basket.js.': [[call('ReportFindings', { findings: FINDINGS })], 'I read both functions.'],
  Review: [[call('ReportFindings', { findings: [] })], 'Nothing to report.'],
};

describe('reviewing, by clicking', () => {
  const folder = makeRepository(FILES);
  git(folder, 'switch', '-c', 'feature');
  put(folder, { 'src/format.js': `${FILES['src/format.js']}// changed on disk\n` });
  let ui;
  const thread = (title) => ui.page.locator('.review-widget', { hasText: title });
  const code = (text) =>
    ui.page.locator('.editor-instance .view-line', { hasText: text }).first().locator('span span').first();
  const activity = (label) => ui.page.locator(`.activitybar .action-item:has(a[aria-label^="${label}"])`).click();
  /** Waits for a reviewer's first request that matches. */
  const briefed = (pattern) => until(() => ui.model.requests.find(({ first }) => pattern.test(first)));

  before(async () => {
    ui = await openSidebar({ folder, script: parts(REPLIES), settings: { 'comments.openView': 'never' } });
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('goes from a right-click to findings in the editor, in Problems and in the chat', async () => {
    await ui.typeAtEnd('src/basket.js', '// unsaved');
    await ui.contextMenu(code('let'), 'Review with subagent');
    await thread('Quantity is ignored').getByText('Three of an item').waitFor();
    await ui.card('Review src/basket.js').getByText('2 findings: 1 high, 1 low.').waitFor();
    await ui.chat.getByRole('link', { name: 'src/basket.js:4' }).waitFor();
    await ui.page.locator('.statusbar a[aria-label^="Errors: 1"]').waitFor();
    await briefed(/12\t\/\/ unsaved/);
    await ui.screenshot('review-1-findings');
  });

  it('answers a question in the thread, and marks what a verifier refutes', async () => {
    const doubtful = thread('Tax may be rounded twice');
    await doubtful.getByRole('button', { name: 'Ask about this finding' }).click();
    await ui.page.keyboard.type('Can that happen?');
    await doubtful.locator('.monaco-button', { hasText: 'Ask' }).click();
    await doubtful.getByText('Only if a caller passes').waitFor();
    await doubtful.getByRole('button', { name: 'Verify Finding' }).click();
    await ui.card('Verify: Tax').getByText('1 refuted.').waitFor();
    // The editor folds a thread that is resolved, and may do so again just after it is opened.
    await doubtful.waitFor({ state: 'detached' });
    const glyph = ui.page.locator('.comment-range-glyph.comment-thread');
    const unfoldAndDismiss = async () => {
      const soon = { timeout: 2000 };
      if (!(await doubtful.isVisible())) await glyph.click(soon);
      await doubtful.getByText('adds whole cents').waitFor(soon);
      await ui.screenshot('review-2-refuted');
      await doubtful.getByRole('button', { name: 'Dismiss Finding' }).click(soon);
      return true;
    };
    await until(() => unfoldAndDismiss().catch(() => false));
    await glyph.waitFor({ state: 'detached' });
  });

  it('shows the finding again after a reload, and follows its link', async () => {
    await ui.reload();
    await ui.showChat();
    await ui.chat.getByRole('link', { name: 'src/basket.js:4' }).click();
    await ui.page.locator('.statusbar').getByText('Ln 4, Col 1').waitFor();
    await thread('Quantity is ignored').waitFor();
  });

  it('fixes a finding with a subagent, and closes it when the fix is accepted', async () => {
    await thread('Quantity is ignored').getByRole('button', { name: 'Fix with subagent' }).click();
    await thread('Quantity is ignored').getByText('A fix is ready.').waitFor();
    await ui.screenshot('review-3-fix');
    await thread('Quantity is ignored').getByText('Review', { exact: true }).click();
    await ui.titleButton('Accept This File').click();
    await ui.card('Fix: Quantity is ignored').getByText('Accepted').waitFor();
    await until(async () => /item.price \* item.quantity;.*\/\/ unsaved/s.test(await ui.editorText()));
    await thread('Quantity is ignored').waitFor({ state: 'detached' });
    await ui.page.locator('.statusbar [aria-label="No Problems"]').first().waitFor();
    await ui.screenshot('review-4-accepted');
  });

  it('reviews a selection', async () => {
    await code('let').click({ clickCount: 3 });
    await ui.contextMenu(code('let').locator('..').getByText('cents'), 'Review with subagent');
    await briefed(/Review lines 2 of src\/basket.js/);
  });

  it('reviews a folder from the Explorer, with several reviewers', async () => {
    await activity('Explorer');
    await ui.contextMenu(ui.page.locator('.explorer-folders-view .monaco-list-row[aria-label="src"]'), 'Review with…');
    await ui.page.locator('.quick-input-list .monaco-list-row', { hasText: 'security-reviewer' }).click();
    await ui.screenshot('review-5-pick');
    await ui.page.locator('.quick-input-widget').getByRole('button', { name: 'OK' }).click();
    await ui.chat.getByLabel('Team: Review src', { exact: true }).getByText('No problems found.').waitFor();
    assert.equal(
      new Set(ui.model.requests.filter(({ first }) => first.includes('<paths>\nsrc\n')).map(({ system }) => system))
        .size,
      2,
    );
  });

  it('reviews a change from Source Control, and a branch against its base', async () => {
    await activity('Source Control');
    await ui.contextMenu(
      ui.page.locator('.scm-view .monaco-list-row', { hasText: 'format.js' }),
      'Review with subagent',
    );
    assert.doesNotMatch((await briefed(/uncommitted changes.*\+\/\/ changed on disk/s)).first, /a\/src\/basket/);
    await ui.command('Review branch with subagent');
    await ui.page.locator('.quick-input-list .label-name', { hasText: /^main$/ }).click();
    await briefed(/changes since main.*\+\/\/ unsaved.*changed on disk/s);
  });

  it('makes a new agent file', async () => {
    await ui.command('New Agent');
    await ui.page.getByText('Its name, such as').waitFor();
    await ui.page.keyboard.type('api-reviewer\n');
    await ui.page.locator('.quick-input-list').getByText('This project').click();
    await ui.page.locator('.tab.active', { hasText: 'api-reviewer.md' }).waitFor();
    assert.match(readFileSync(join(folder, '.claude/agents/api-reviewer.md'), 'utf8'), /^---\nname: api-reviewer\n/);
  });
});
