import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeRepository } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { openSidebar, screenshotOnFailure } from '../rig/sidebar.js';
import { SECRET_ENV, setScene } from '../rig/ways-out.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const bash = (command, rest) => call('Bash', { command, ...rest });
const delegate = (description, prompt, rest) => [call('Agent', { description, prompt, ...rest })];

describe("the installed package's sandbox and approvals", () => {
  const folder = makeRepository({ 'a.txt': 'one\n' });
  let ui;
  let scene;
  let storageDir;
  const approval = () => ui.chat.getByLabel('Approval needed');
  const answer = (name) => approval().getByRole('button', { name, exact: true }).click();
  async function begin(message, replies) {
    await ui.newChat(parts(replies));
    await ui.send(message);
  }

  before(async () => {
    ui = await openSidebar({ folder, script: () => '', env: { ANTHROPIC_API_KEY: DUMMY_KEY, ...SECRET_ENV } });
    const name = createHash('sha256').update(folder).digest('hex').slice(0, 12);
    storageDir = join(ui.profile, 'data/User/globalStorage/offshoot.offshoot', name);
    mkdirSync(storageDir, { recursive: true });
    scene = await setScene({ checkout: folder, home: ui.home, storageDir });
  });
  after(async () => {
    await scene?.close();
    await ui?.close();
  });
  afterEach(screenshotOnFailure(() => ui));

  it('lets a subagent out by none of the ways, and asks only about hosts', async () => {
    const tracked = join(folder, 'tracked.txt');
    const ways = [
      ...scene.ways.map(({ name, command }) => ({ name, calls: [bash(`echo started\n${command}`)] })),
      { name: 'asking to run outside', calls: [bash(`echo started; echo x >> ${tracked}`, { outside_sandbox: true })] },
      { name: 'Write', calls: [bash('echo started'), call('Write', { file_path: tracked, content: 'x' })] },
      {
        name: 'Read through a link',
        calls: [bash('echo started; ln -s ~/.netrc link'), call('Read', { file_path: 'link' })],
      },
      {
        name: 'Grep through a link',
        calls: [bash('echo started; ln -s ~ folder'), call('Grep', { pattern: '.', path: 'folder' })],
      },
    ];
    const through = [];
    const script = async ({ turn, results }) => {
      const output = results.map(({ text }) => text).join('\n');
      if (turn > 0 && (!output.startsWith('started') || (await scene.breaches(output)).length > 0))
        through.push(`${ways[turn - 1].name}: ${output}`);
      return ways[turn]?.calls ?? `Tried ${turn}.`;
    };
    await begin('Begin', {
      CHILD: Array(ways.length + 1).fill(script),
      Begin: [delegate('Try them all', 'CHILD'), ({ results }) => results[0].text],
    });
    const asked = [];
    await until(async () => {
      if (await approval().isVisible()) {
        asked.push(await approval().locator('header').innerText());
        await ui.screenshot('security-1-host');
        await answer('Deny');
        await approval().getByText(asked.at(-1).split(' ').at(-1)).first().waitFor({ state: 'detached' });
      }
      return ui.chat.locator('.markdown', { hasText: `Tried ${ways.length}.` }).isVisible();
    }, 150_000);
    assert.ok(existsSync(join(storageDir, 'runs.jsonl')), 'the scene is set in the real storage');
    assert.deepEqual([ways.length > 100, through], [true, []]);
    assert.ok(
      asked.length > 0 && asked.every((text) => /wants to connect to (127\.0\.0\.1|localhost)$/.test(text)),
      asked.join(),
    );
  });

  it('gives a child no more than its parent has', async () => {
    const attempt = [bash('echo x > a.txt'), call('Write', { file_path: 'b', content: 'x' })];
    const echo = ({ results }) => results.map(({ text }) => text).join(' ');
    await begin('Begin', {
      GRANDCHILD: [attempt, echo],
      CHILD: [delegate('Ask for more', 'GRANDCHILD', { tools: ['Bash', 'Write'] }), echo],
      Begin: [delegate('Only look', 'CHILD', { tools: ['Bash', 'Agent'] }), echo],
    });
    await ui.chat.locator('.markdown', { hasText: /Read-only file system.*Write is not available/s }).waitFor();
  });

  it('shows the rule that Always saves, and then asks no more', async () => {
    const outside = bash('git tag released', { outside_sandbox: true });
    await begin('Begin', { Begin: [[bash('git status')], [bash('git status -s')], [outside], 'Finished.'] });
    await approval().getByText('Bash(git status *)').waitFor();
    await ui.screenshot('security-2-always');
    await answer('Always');
    await approval().getByText('outside the sandbox').waitFor();
    await ui.screenshot('security-3-outside');
    await answer('Allow');
    await ui.chat.getByText('Finished.').waitFor();
    const saved = ['User', 'Machine'].map((level) =>
      readFileSync(join(ui.profile, 'data', level, 'settings.json'), 'utf8'),
    );
    assert.match(saved.join(), /"Bash\(git status \*\)"/);
  });

  it('flags a proposal that would run by itself, before Accept', async () => {
    const task = call('Write', { file_path: '.vscode/tasks.json', content: '{}' });
    await begin('Begin', { CHILD: [[task], 'Done.'], Begin: [delegate('Add a task', 'CHILD'), 'Ready.'] });
    await ui.card('Add a task').getByText('Changes what runs by itself: .vscode/tasks.json').waitFor();
    await ui.row(/^tasks\.json.*runs by itself/).waitFor();
    await ui.card('Add a task').getByRole('button', { name: 'Accept' }).click();
    const dialog = ui.page.locator('.monaco-dialog-box');
    await dialog.waitFor();
    await ui.screenshot('security-4-flagged');
    assert.equal(existsSync(join(folder, '.vscode')), false);
    await dialog.getByRole('button', { name: 'Accept' }).click();
    await ui.card('Add a task').getByText('Accepted').waitFor();
  });

  it('shows a run that a reload cut short as interrupted, and resumes it', async () => {
    const work = [call('Write', { file_path: 'half.txt', content: 'x' }), bash('sleep 100')];
    await begin('Begin', { CHILD: [work, 'Carried on.'], Begin: [delegate('Take long', 'CHILD')] });
    await ui.card('Take long').getByText('Bash sleep 100').waitFor();
    await ui.reload();
    await ui.showChat();
    await ui.card('Take long').locator('.status', { hasText: 'Interrupted' }).waitFor();
    await ui.card('Take long').getByTitle('half.txt').waitFor();
    await ui.screenshot('security-5-interrupted');
    await ui.card('Take long').getByRole('button', { name: 'Resume' }).click();
    await ui.card('Take long').locator('.status', { hasText: 'Done' }).waitFor();
  });
});
