import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { makeRepository } from '../rig/repository.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { call } from '../stand-in/index.js';

const EVERYTHING = join(
  import.meta.dirname,
  '../../node_modules/@modelcontextprotocol/server-everything/dist/index.js',
);
const FILES = {
  'AGENTS.md': 'Prices are in cents.\n',
  '.claude/skills/greet/SKILL.md':
    '---\ndescription: Greets someone\nallowed-tools: Bash\n---\nGreet $ARGUMENTS warmly.\n',
  '.vscode/mcp.json': JSON.stringify({
    inputs: [{ id: 'team', type: 'promptString', description: 'Your team' }],
    // biome-ignore lint/suspicious/noTemplateCurlyInString: a variable of the file
    servers: { all: { command: process.execPath, args: [EVERYTHING, 'stdio'], env: { TEAM: '${input:team}' } } },
  }),
};

describe("the project's own context", () => {
  const site = createServer((_, response) =>
    response.setHeader('content-type', 'text/html').end('<h1>News</h1>Plums are ripe.'),
  );
  let ui;
  const approval = () => ui.chat.getByLabel('Approval needed');
  const allow = () => approval().getByRole('button', { name: 'Allow', exact: true }).click();

  before(async () => {
    await once(site.listen(0, '127.0.0.1'), 'listening');
    const calls = {
      Echo: call('UseMcpTool', { name: 'mcp__all__echo', input: { message: 'a quince' } }),
      Fetch: call('WebFetch', { url: `http://127.0.0.1:${site.address().port}/news` }),
    };
    const script = ({ last, results }) => {
      const wanted = calls[last.split('\n').at(-1)];
      return results[0] ? `It says: ${results[0].text}` : wanted ? [wanted] : 'Noted.';
    };
    ui = await openSidebar({ folder: makeRepository(FILES), script });
  });
  after(async () => {
    site.close();
    await ui?.close();
  });
  afterEach(screenshotOnFailure(() => ui));

  it('asks before it starts an MCP server, and sends the instructions and a typed skill', async () => {
    await ui.send('/greet Ada');
    await approval().getByText('server-everything').waitFor();
    await ui.screenshot('context-1-consent');
    await allow();
    await ui.page.getByPlaceholder('Your team').fill('Orchard');
    await ui.page.keyboard.press('Enter');
    await ui.chat.getByText('Noted.', { exact: true }).first().waitFor();
    assert.match(ui.model.requests[0].first, /Prices are in cents.*Greet Ada warmly/s);
  });

  it('lists the server, and shows what a call would send', async () => {
    await ui.command('MCP Servers');
    await ui.page.locator('.quick-input-list .monaco-list-row', { hasText: /Ready\. Tools: \d+/ }).waitFor();
    await ui.screenshot('context-2-servers');
    await ui.page.keyboard.press('Escape');
    await ui.send('Echo');
    await approval().getByText('"message": "a quince"').waitFor();
    await ui.checkAccess();
    await ui.screenshot('context-3-call');
    await allow();
    await ui.chat.getByText('It says: Echo: a quince').first().waitFor();
  });

  it('asks before it fetches a page', async () => {
    await ui.send('Fetch');
    await approval().getByText('/news').waitFor();
    await allow();
    await ui.chat.getByText('Plums are ripe.').first().waitFor();
  });

  it("shows a skill's ignored field in Problems", async () => {
    await ui.command('Problems: Focus on Problems View');
    await ui.page.locator('.markers-panel').getByText('allowed-tools').waitFor();
  });
});
