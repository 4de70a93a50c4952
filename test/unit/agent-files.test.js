import assert from 'node:assert/strict';
import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { agentDirectories } from '../../src/context-engine/agent-files/discovery.ts';
import { loadAgentFiles } from '../../src/context-engine/agent-files/index.ts';
import { Agents } from '../../src/context-engine/agents.ts';
import { NO_MCP } from '../../src/context-engine/mcp-scope.ts';

const agentText = (name, more = '') => `---\nname: ${name}\ndescription: Helps.\n${more}---\nBe brief.\n`;

describe('agent files: finding and reading', () => {
  let root;
  const at = (path) => join(root, path);
  const places = (folders) => ({ folders: folders.map(at), home: at('home') });
  const load = (folders = ['repo'], encodingOf = async () => 'utf8') => loadAgentFiles(places(folders), encodingOf);
  const names = ({ agents }) => agents.map((agent) => agent.name);
  const located = ({ problems }) => problems.map(({ file, line, severity }) => [file, line, severity]);

  async function write(files) {
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(at(path)), { recursive: true });
      await writeFile(at(path), content);
    }
  }

  beforeEach(async () => {
    root = await mkdtemp(join(tmpdir(), 'offshoot-agents-'));
    await write({ 'repo/.git': 'gitdir: elsewhere' });
  });
  afterEach(() => rm(root, { recursive: true, force: true }));

  it('lists directories from each folder to its repository root, then home', async () => {
    const project = (folder) => ['.claude', '.github', '.cursor'].map((name) => at(`${folder}/${name}/agents`));
    assert.deepEqual(agentDirectories(places(['repo/a', 'repo/b/c'])), [
      ...['repo/a', 'repo/b/c', 'repo/b', 'repo'].flatMap(project),
      ...['.claude', '.copilot', '.cursor'].map((name) => at(`home/${name}/agents`)),
    ]);
    assert.deepEqual(await load(), { agents: [], problems: [] });
  });

  it('loads every dialect and leaves documentation alone', async () => {
    await write({
      '.claude/agents/outside.md': agentText('outside'),
      'repo/.claude/agents/team/x.MD': agentText('nested'),
      'repo/.claude/agents/notes.md': '---\ndescription: No name.\n---\nNotes',
      'repo/.claude/agents/rule.md': '---\nA page that opens with a rule.',
      'repo/.claude/agents/guide.md': `# Guide\n\n\`\`\`\n${agentText('example')}\`\`\`\n`,
      'repo/.claude/agents/._x.md': Buffer.from([0, 5, 22, 7]),
      'repo/.github/agents/Plan.Agent.md': '---\ndescription: Plans.\n---\nPlan.',
      'repo/.github/agents/README.md': '# Our agents',
      'repo/.github/agents/docs/page.md': '# A page',
      'home/.copilot/agents/a.md': agentText('Free Text'),
      'home/.cursor/agents/audit.md': '---\ndescription: Audits.\n---\nAudit.',
    });
    const result = await load();
    assert.deepEqual(names(result), ['nested', 'Plan', 'Free Text', 'audit']);
    assert.deepEqual(result.problems, []);
  });

  it('gives a name to the nearest file and tells the others', async () => {
    await write({
      'repo/app/.claude/agents/z.md': agentText('Twin'),
      'repo/app/.claude/agents/a/a.md': agentText('twin'),
      'repo/.claude/agents/a.md': agentText('TWIN'),
      'home/.claude/agents/a.md': agentText('twin', 'color: red\n'),
    });
    const result = await load(['repo/app']);
    assert.deepEqual(names(result), ['Twin']);
    assert.deepEqual(located(result), [
      [at('repo/app/.claude/agents/a/a.md'), 2, 'warning'],
      [at('repo/.claude/agents/a.md'), 2, 'info'],
      [at('home/.claude/agents/a.md'), 2, 'info'],
    ]);
  });

  const text = agentText('café', 'tools:\n  - Read\n');
  const savedAs = {
    CRLF: text.replaceAll('\n', '\r\n'),
    CR: text.replaceAll('\n', '\r'),
    'a BOM': `\ufeff${text}`,
    'UTF-16': Buffer.from(`\ufeff${text}`, 'utf16le'),
    'big-endian UTF-16': Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
    'leading blank lines': `\n \n${text}`,
    'trailing spaces': text.replaceAll('\n', ' \n'),
    'no-break spaces': text.replace(/(?<=[:\n -]) /g, '\u00a0'),
    tabs: text.replace('  -', '\t-'),
    'capital keys': text.replace(/^\w+:/gm, (key) => key.toUpperCase()),
  };
  for (const [form, content] of Object.entries(savedAs)) {
    it(`reads a file with ${form}`, async () => {
      await write({ 'repo/.claude/agents/a.md': content });
      const file = at('repo/.claude/agents/a.md');
      const { agents } = await load();
      assert.deepEqual(agents, [
        { name: 'café', description: 'Helps.', prompt: 'Be brief.', tools: ['Read'], mcp: NO_MCP, file },
      ]);
    });
  }

  it('uses the encoding that the editor gives', async () => {
    await write({ 'repo/.claude/agents/a.md': Buffer.from(text, 'latin1') });
    assert.deepEqual(names(await load(['repo'], async () => 'windows1252')), ['café']);
  });

  it('follows links once', async function () {
    if (process.platform === 'win32') this.skip();
    await write({
      'shared/a.md': agentText('shared'),
      'secret.txt': 'Not a prompt.',
      'repo/.claude/agents/b.md': agentText('own'),
      'repo/.github/agents/unnamed.md': '---\ndescription: Helps.\n---\nHelp.',
    });
    await symlink(at('shared'), at('repo/.claude/agents/shared'));
    await symlink(at('repo/.claude/agents'), at('shared/loop'));
    await symlink(at('repo/.github/agents'), at('repo/.claude/agents/copilot'));
    await symlink(at('repo/.claude/agents/b.md'), at('repo/.github/agents/b.md'));
    await symlink(at('secret.txt'), at('repo/.github/agents/secret.md'));
    await symlink(at('gone.md'), at('repo/.claude/agents/broken.md'));
    const result = await load();
    assert.deepEqual(names(result), ['own', 'shared', 'unnamed']);
    assert.deepEqual(located(result), [[at('repo/.claude/agents/broken.md'), 1, 'error']]);
  });

  it('warns of a file that is not in the expected encoding', async () => {
    await write({ 'repo/.claude/agents/a.md': Buffer.from(`${agentText('a')}Café`, 'latin1') });
    const loaded = await load();
    assert.deepEqual(names(loaded), ['a']);
    assert.match(loaded.problems[0]?.message ?? '', /not valid utf8/);
  });

  it('finds an agent by its name as typed, when the disk spells its accents apart', async () => {
    await write({ [`repo/.github/agents/${'Rédacteur'.normalize('NFD')}.md`]: 'Write.' });
    const agents = new Agents();
    agents.replaceFiles((await load()).agents);
    assert.equal(agents.get('rédacteur').prompt, 'Write.');
  });

  const refused = [
    ['no closing line', '---\nname: a\ntools: Read\nBe brief.', /never ends/],
    ['text above its front matter', `<!-- note -->\n${agentText('a', 'tools: Read\n')}`, /very top/],
    ['a code fence around it', `\`\`\`md\n${agentText('a', 'tools: Read\n')}\`\`\``, /very top/],
    ['UTF-16 without a BOM', Buffer.from(agentText('a'), 'utf16le'), /encoding/],
    ['colour codes', agentText('a', '\x1b[32mtools: Read\x1b[0m\n'), /control character/],
    ['a list for a name', agentText('[a, b]'), /"name"/],
    ['unreadable turns', agentText('a', 'maxTurns: few\n'), /whole number/],
    ['a merge key', agentText('a', '<<: { tools: Read }\n'), /merge key/],
    ['too many bytes', agentText('a') + 'x'.repeat(1024 * 1024), /1 MiB/],
    ['too much front matter', agentText('a', `x: ${'y'.repeat(16_000)}\n`), /longer than/],
    ['too many aliases', agentText('a', `x: &x a\ny: [${'*x ,'.repeat(33)}]\n`), /aliases/],
  ];
  for (const [fault, content, message] of refused) {
    it(`refuses a file with ${fault}, and loads the next`, async () => {
      for (const dialect of ['.claude', '.github']) {
        await write({ [`repo/${dialect}/agents/a.md`]: content, [`repo/${dialect}/agents/b.md`]: agentText(dialect) });
      }
      const result = await load();
      assert.deepEqual(names(result), ['.claude', '.github']);
      assert.equal(result.problems.length, 2);
      for (const problem of result.problems) {
        assert.equal(problem.severity, 'error');
        assert.match(problem.message, message);
      }
    });
  }

  it('stops at ten levels', async () => {
    const nested = (depth) => `repo/.claude/agents/${'d/'.repeat(depth)}a.md`;
    await write({ [nested(10)]: agentText('deep'), [nested(11)]: agentText('deeper') });
    const result = await load();
    assert.deepEqual(names(result), ['deep']);
    assert.deepEqual(located(result), [[dirname(at(nested(11))), 1, 'error']]);
  });

  it('stops at 2,000 files in one directory, and goes on with the next', async () => {
    const files = Array.from({ length: 2001 }, (_, n) => [`repo/.claude/agents/${n}.md`, agentText(`a${n}`)]);
    await write({ ...Object.fromEntries(files), 'home/.claude/agents/a.md': agentText('mine') });
    const result = await load();
    assert.equal(result.agents.length, 2001);
    assert.equal(names(result).at(-1), 'mine');
    assert.match(result.problems[0].message, /more than 2000/);
  }).timeout(60_000);
});
