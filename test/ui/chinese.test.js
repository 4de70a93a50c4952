import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository } from '../rig/repository.js';
import { parts } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

const THEMES = { light: 'Light Modern', 'high-contrast': 'Default High Contrast', dark: 'Dark Modern' };

const script = parts({
  创建税率文件: [
    { calls: [call('Write', { file_path: 'src/tax.js', content: 'export const rate = 0.13;\n' })] },
    '已添加。',
  ],
  '': [
    {
      thinking: '先把任务分出去。',
      text: '这件事交给子智能体。',
      calls: [call('Agent', { description: '添加税率', prompt: '创建税率文件。' })],
    },
    { thinking: '再确认 Node 的版本。', calls: [call('Bash', { command: 'node --version' })] },
    { thinking: '都做完了。', text: '税率已经可以审阅。' },
    { fault: { status: 401 } },
  ],
});

describe('the editor in Simplified Chinese', () => {
  const folder = makeRepository({ 'README.md': '# 购物篮\n' });
  let ui;
  const button = (name) => ui.chat.getByRole('button', { name, exact: true });

  before(async () => {
    ui = await openSidebar({
      folder,
      script,
      locale: 'zh-cn',
      width: 300,
      settings: { 'offshoot.permissions.ask': ['Bash(node *)'] },
    });
  });
  after(() => ui?.close());
  afterEach(screenshotOnFailure(() => ui));

  it('shows a proposal and an approval, in each theme and width', async () => {
    await ui.chat.getByLabel('消息', { exact: true }).fill('请加上税率。');
    await ui.screenshot('chinese-empty');
    await button('发送').click();
    await ui.chat.getByLabel('需要批准').getByText('你的设置中的规则 Bash(node *)').waitFor();
    await ui.chat.getByLabel('子智能体：添加税率').getByText('已完成').waitFor();
    await ui.page
      .getByRole('tree', { name: '子智能体' })
      .getByText(/已完成 · .* 秒/)
      .waitFor();
    assert.equal(await ui.chat.locator('html').getAttribute('lang'), 'zh-cn');
    for (const [kind, theme] of Object.entries(THEMES)) {
      await ui.setSettings({ 'workbench.colorTheme': theme });
      await ui.chat.locator(`body.vscode-${kind}`).waitFor();
      for (const width of [800, 300]) {
        await ui.resize(width);
        await ui.screenshot(`chinese-${kind}-${width}`);
      }
      await ui.checkAccess();
    }
  });

  it('accepts the proposal, having told the model of it in English', async () => {
    await button('允许').click();
    await ui.chat.getByText('税率已经可以审阅。').waitFor();
    await button('审阅').click();
    await ui.titleButton('接受此文件').waitFor();
    await ui.screenshot('chinese-diff');
    await button('接受').click();
    await ui.chat.getByText('已接受').waitFor();
    assert.match(readFileSync(join(folder, 'src/tax.js'), 'utf8'), /0\.13/);
    const told = ui.model.requests.flatMap(({ results }) => results.map(({ text }) => text)).join('\n');
    assert.match(told, /tokens/);
    assert.doesNotMatch(told, /已完成/);
  });

  it('words a model error, which comes from a bundle of its own', async () => {
    await ui.chat.getByLabel('消息', { exact: true }).fill('谢谢。');
    await button('发送').click();
    await ui.chat.getByRole('alert').getByText('未接受此 API 密钥').waitFor();
  });

  it('has the walkthrough', async () => {
    await ui.openWalkthrough('Offshoot: 开始使用', '设置 API 密钥');
    const page = await ui.webview('h1');
    await page.getByText('以下两种方式任选其一。').waitFor();
    await ui.screenshot('chinese-walkthrough');
  });
});
