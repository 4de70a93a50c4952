import assert from 'node:assert/strict';
import axe from 'axe-core';
import { DUMMY_KEY, startStandIn } from '../stand-in/index.js';
import { openWorkbench } from './workbench.js';

/** The installed package in a real editor, against the stand-in, with the Offshoot sidebar opened by a click. */
export async function openSidebar({
  folder,
  script,
  settings,
  env = { ANTHROPIC_API_KEY: DUMMY_KEY },
  width = 420,
  ...rest
}) {
  const model = await startStandIn({ script });
  const wb = await openWorkbench({
    folder,
    env,
    ...rest,
    settings: { 'offshoot.baseUrl': model.url, ...settings },
  });
  const { page } = wb;
  const ui = {
    ...wb,
    model,
    async showChat() {
      const icon = page.locator('.activitybar .action-item', { has: page.locator('a[aria-label^="Offshoot"]') });
      if (!(await icon.getAttribute('class')).includes('checked')) await icon.click();
      ui.chat = await wb.webview('main[data-mode=chat]');
    },
    /** Resolves once the page shows it, so that nothing is typed into the last one. */
    async newChat(script) {
      model.script = script;
      const log = await ui.chat.getByRole('log').elementHandle();
      await page.locator('.pane-header', { hasText: 'Chat' }).hover();
      await page.getByRole('button', { name: 'New Chat' }).click();
      await log.waitForElementState('hidden');
      await ui.chat.getByText('Ask for a change, and keep typing.').waitFor();
    },
    async send(text) {
      await ui.chat.getByLabel('Message').fill(text);
      await ui.chat.getByRole('button', { name: 'Send', exact: true }).click();
    },
    /** Fails if axe finds anything serious or critical in the chat as it is now. */
    async checkAccess() {
      if (!(await ui.chat.evaluate(() => 'axe' in window))) await ui.chat.evaluate(axe.source);
      const { violations } = await ui.chat.evaluate(() => window.axe.run({ resultTypes: ['violations'] }));
      const grave = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
      assert.deepEqual(
        grave.flatMap(({ id, nodes }) =>
          nodes.map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`),
        ),
        [],
      );
    },
    async typeAtEnd(path, text) {
      await wb.openFile(path);
      await page.locator('.editor-group-container.active .editor-instance > .monaco-editor .view-lines').click();
      await page.keyboard.press('Control+End');
      await page.keyboard.type(text);
    },
    card: (title) => ui.chat.getByLabel(new RegExp(`^(Subagent|Team): ${title}`)),
    row: (label) => page.locator('[aria-label="Subagents"] .monaco-list-row', { hasText: label }),
    titleButton: (label) => page.locator(`.editor-actions [aria-label^="${label}"]`),
    /** The text of the editors that are showing. */
    editorText: async () =>
      (await page.locator('.editor-instance .view-lines').allInnerTexts()).join('\n').replaceAll('\u00a0', ' '),
    async resize(to) {
      const { x, y, width, height } = await page.locator('.part.sidebar').boundingBox();
      await page.mouse.move(x + width, y + height / 2);
      await page.mouse.down();
      await page.mouse.move(x + to, y + height / 2, { steps: 4 });
      await page.mouse.up();
    },
    async close() {
      await wb.close();
      await model.close();
      assert.deepEqual(model.rejections, []);
    },
  };
  try {
    await ui.showChat();
    await ui.resize(width);
  } catch (error) {
    await ui.close();
    throw error;
  }
  return ui;
}

/** For `afterEach`, as a plain function so that Mocha gives it the test. */
export function screenshotOnFailure(currentUi) {
  return async function () {
    if (this.currentTest.state === 'failed')
      await currentUi()?.screenshot(`failed-${this.currentTest.title.replace(/\W+/g, '-').slice(0, 40)}`);
  };
}
