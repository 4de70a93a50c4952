import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import iconv from 'iconv-lite';
import { Instructions } from '../../src/context-engine/instructions/index.ts';
import { link } from '../rig/projects.js';
import { put, scratch } from '../rig/repository.js';

describe('instruction files', () => {
  let root, reader, warnings, asked, encoding;
  const at = (path) => join(root, path);
  const mayRead = async (path, why) => {
    asked[relative(root, path)] = why;
    return why === 'own' && !path.endsWith('.env');
  };
  const start = (folders = ['repo']) => reader.atStart(folders.map(at), mayRead);
  const touch = (...paths) => reader.forFiles([at('repo')], paths, mayRead);
  const paths = async (found) => (await found).map(({ path }) => relative(root, path));
  const bodies = async (found) => (await found).map(({ text }) => text.slice(text.indexOf('\n\n') + 2));
  const rule = (field) => `---\n${field}\n---\nRule.`;

  beforeEach(() => {
    [root, warnings, asked, encoding] = [scratch(), [], {}, 'utf8'];
    put(root, { 'repo/.git': '' });
    reader = new Instructions({ home: at('home'), encodingOf: async () => encoding, warn: (m) => warnings.push(m) });
  });

  it("goes from the user's own to the innermost, in any letter case", async () => {
    const order = [
      ...['home/.claude/CLAUDE.md', 'home/.claude/rules/a.md', 'AGENTS.md', 'repo/claude.md', 'repo/.claude/CLAUDE.md'],
      ...['repo/Agents.MD', 'repo/CLAUDE.local.md', 'repo/.claude/rules/deep/b.md'],
      ...['repo/.github/copilot-instructions.md', 'repo/.github/instructions/all.instructions.md'],
    ];
    put(root, Object.fromEntries(order.map((path) => [path, 'Text.'])));
    put(root, { [order.at(-1)]: rule('applyTo: "**"'), 'repo/src/CLAUDE.md': 'Later.' });
    assert.deepEqual(await paths(start()), order);
    const headings = (await start()).map(({ text }) => /from (.*):/.exec(text)[1]);
    assert.deepEqual(headings.slice(1, 4), ['~/.claude/rules/a.md', '../AGENTS.md', 'claude.md']);
    assert.deepEqual(await paths(start([])), order.slice(0, 2));
    assert.deepEqual(warnings, []);
  });

  it('gives a file once, however it is reached', async () => {
    put(root, { 'repo/AGENTS.md': 'See @CLAUDE.local.md', 'repo/CLAUDE.local.md': '@AGENTS.md' });
    link(root, { 'repo/CLAUDE.md': 'AGENTS.md', alias: 'repo' });
    assert.deepEqual(await paths(start(['alias', 'repo'])), ['repo/AGENTS.md', 'repo/CLAUDE.local.md']);
  });

  it('follows imports for four hops from the importing file, by the shortest way', async () => {
    put(root, Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`repo/d/${n}.md`, `@${n + 1}.md`])));
    put(root, { 'repo/CLAUDE.md': '@d/1.md' });
    assert.equal((await paths(start())).at(-1), 'repo/d/4.md');
    assert.match(warnings.join(), /@5.md is not imported, as it is more than 4/);
    put(root, { 'repo/AGENTS.md': '@d/4.md' });
    assert.ok((await paths(start())).includes('repo/d/5.md'));
  });

  it('tells imports from code, comments, addresses and scopes', async () => {
    const kept = [
      'Mail me@no.md, install @types/node, and write `@no.md` or ``a ` @no.md``.',
      '````\n```\n@no.md\n<!-- shown -->\n````\n\n    @no.md\n',
      '- See (@a.md), **@b\\ c.md#top**.\n\n    @list.md\n参见@中文.md。',
    ].join('\n');
    const files = ['a.md', 'b c.md', 'list.md', '中文.md'];
    put(at('repo'), Object.fromEntries([...files, 'no.md', 'types/node/x'].map((name) => [name, 'Text.'])));
    put(root, { 'repo/CLAUDE.md': `<!-- hidden\n\n@no.md\n-->\n${kept}` });
    assert.deepEqual(
      await paths(start()),
      ['CLAUDE.md', ...files].map((name) => `repo/${name}`),
    );
    assert.equal((await bodies(start()))[0], kept);
    assert.deepEqual(warnings, []);
  });

  it('asks about every file by its real path, and says which leave the project', async () => {
    const secrets = ['repo/.env', 'home/.ssh/key', 'home/.claude/.credentials.json', 'o/a', 'o/b/c.md', 'o/d', 'o/e'];
    put(root, Object.fromEntries(secrets.map((path) => [path, 'SECRET'])));
    put(root, {
      'home/.claude/CLAUDE.md': '@~/mine.md @../../repo/doc.md',
      'home/mine.md': 'Mine.',
      'repo/doc.md': '@../o/d',
      'CLAUDE.md': '@o/e',
      'repo/CLAUDE.md': '@.env @~/.ssh/key @~/.claude/.credentials.json',
    });
    link(root, { 'repo/AGENTS.md': '../o/a', 'repo/.claude/rules': '../../o/b' });
    assert.doesNotMatch((await bodies(start())).join(), /SECRET/);
    const outside = Object.keys(asked).filter((path) => asked[path] === 'import-outside');
    assert.deepEqual(outside.sort(), secrets.slice(1).sort());
    assert.deepEqual([asked['repo/.env'], asked['home/mine.md'], asked['CLAUDE.md']], ['own', 'own', 'own']);
    assert.match((await bodies(reader.atStart([at('repo')], async () => true))).join(), /SECRET/);
    assert.deepEqual(await reader.atStart([at('repo')], async () => false), []);
  });

  it('loads nested files once a file below them is touched', async () => {
    const nested = ['a/AGENTS.md', 'a/b/CLAUDE.md'];
    const others = ['CLAUDE.md', 'a/b/agents.md', 'c/CLAUDE.md', 'node_modules/x/CLAUDE.md', '../o/CLAUDE.md'];
    put(at('repo'), Object.fromEntries([...nested, ...others].map((path) => [path, 'Text.'])));
    const found = touch('a/b/new/x.ts', at('repo/node_modules/x/i.js'), at('o/x'));
    assert.deepEqual(await paths(found), ['repo/a/AGENTS.md', 'repo/a/b/CLAUDE.md']);
  });

  for (const [field, hit, miss] of [
    ['paths:\n  - "src/**/*.{ts,tsx}"', 'src/a/b.tsx', 'lib/src/b.ts'],
    ['paths:\n  - **/*.go\n  - docs/', 'docs/a/b.txt', 'a.ts'],
    ['description: Use for: tests\npaths: **/*.test.js', 'a.test.js', 'a.js'],
    ["applyTo: '**.py, **/*.{c,h}'", 'a/b.py', 'a/b.cc'],
    ['applyTo: "**/{*mcp*,*agent*,*plugin*}"', 'a/my-agent.json', 'a/b.json'],
    ['applyTo: "*.R"', 'a/b.r', 'a/b.rs'],
    ['paths: ["./app/(shop)/[id]/**"]', 'app/(shop)/[id]/page.tsx', 'app/shop/i/page.tsx'],
    ['paths: ["src/**", "!src/gen/**"]', 'src/a.ts', 'src/gen/a.ts'],
  ]) {
    it(`applies ${JSON.stringify(field)} to its files only`, async () => {
      put(root, { 'repo/.claude/rules/r.md': rule(field), 'repo/.github/instructions/r.instructions.md': rule(field) });
      assert.deepEqual([await start(), await touch(miss)], [[], []]);
      assert.deepEqual(await bodies(touch(miss, hit)), ['Rule.', 'Rule.']);
    });
  }

  it('says why a file is not used', async () => {
    put(at('repo'), {
      '.claude/rules/a.md': '---\npaths: src\nText',
      '.claude/rules/b.md': rule('name: b\npaths: "*a*a*a*a*b"'),
      '.github/instructions/c.instructions.md': 'Text.',
      'AGENTS.md': Buffer.from('Text', 'utf16le'),
    });
    assert.deepEqual(await start(), []);
    assert.equal(warnings.length, 4);
    assert.match(warnings.join('\n'), /UTF-8.*\n.*a.md:1:.*never ends.*\n.*b.md:3:.*wildcards.*\n.*no "applyTo"/);
  });

  it('reads files as they are saved', async () => {
    const text = '---\r\npaths: src\r\n---\r\n你好\r\n世界\r\n';
    const options = { addBOM: true };
    for (const name of ['utf8', 'utf16le', 'utf16be', 'gbk'])
      put(root, { [`repo/.claude/rules/${name}.md`]: iconv.encode(text, name, options) });
    await setTimeout(30);
    await touch('src/a');
    assert.match(warnings.join(), /gbk.md: Some characters are not valid utf8/);
    encoding = 'gbk';
    assert.deepEqual(await bodies(touch('src/a')), Array(4).fill('你好\n世界'));
  });

  it('keeps a file that only opens with a rule whole', async () => {
    put(root, { 'repo/CLAUDE.md': '---\n# Title\nBe brief.\n---\nMore.' });
    assert.match((await bodies(start()))[0], /Be brief/);
  });

  it('sees files change, appear and go', async () => {
    put(root, { 'repo/CLAUDE.md': 'one', 'repo/.claude/rules/a/a.md': 'a' });
    await setTimeout(30);
    assert.deepEqual(await bodies(start()), ['one', 'a']);
    put(root, { 'repo/CLAUDE.md': 'two', 'repo/.claude/rules/a/b.md': 'b' });
    await setTimeout(30);
    assert.deepEqual(await bodies(start()), ['two', 'a', 'b']);
    rmSync(at('repo/.claude'), { recursive: true });
    assert.deepEqual(await bodies(start()), ['two']);
  });

  it('cuts a long file and leaves out what exceeds the total, with warnings', async () => {
    const long = 'word '.repeat(14_000);
    put(at('repo'), { 'CLAUDE.md': long, 'AGENTS.md': long, 'CLAUDE.local.md': long, '.claude/rules/a.md': 'Short.' });
    assert.deepEqual(await paths(start()), ['repo/CLAUDE.md', 'repo/AGENTS.md', 'repo/.claude/rules/a.md']);
    assert.match((await bodies(start()))[0], /rest is left out.]$/);
    assert.match(warnings.join(), /first 65000 characters.*CLAUDE.local.md: Not used.*150000/);
  });
});
