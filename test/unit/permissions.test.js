import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readClaudeRules } from '../../src/permissions/claude-settings.ts';
import { judgeAgent, judgeHost, judgeMcp, judgeTool } from '../../src/permissions/names.ts';
import { parseRules } from '../../src/permissions/parse.ts';
import { TOOLS } from '../../src/permissions/rules.ts';
import { suggestRules } from '../../src/permissions/suggest.ts';
import { put, scratch } from '../rig/repository.js';

const parse = (lists) => parseRules(lists, { source: 'test', base: '/' });
const texts = (list) => [...new Set(list.map(({ text }) => text))];

describe('rules that are not understood', () => {
  for (const [entry, asking] of [
    ['Bash(rm *', ['Bash']],
    ['Bash rm', ['Bash']],
    ['Bash()', ['Bash']],
    ['Bash(rm *), Bash(mv *)', ['Bash']],
    ['Edit(a', ['Edit', 'Bash']],
    ['Read(caf\ufffd)', ['Read', 'Bash']],
    ['WebFetch(https://a.test)', ['WebFetch']],
    ['mcp__a__b(id:1)', ['mcp']],
    ['mcp__a, mcp__b', ['mcp']],
    ['rm -rf', TOOLS],
    [{ tool: 'Bash' }, TOOLS],
    ['Read(!a)', []],
  ]) {
    it(`${JSON.stringify(entry)} is reported, and never allows`, () => {
      const { rules, problems } = parse({ deny: [entry], allow: [entry] });
      assert.deepEqual([rules.deny, rules.ask.map(({ tool }) => tool), rules.allow], [[], asking, []]);
      assert.equal(problems.length, 2);
    });
  }

  it('takes any kind of space in a command for a space', () => {
    assert.equal(parse({ deny: ['Bash(git\u00a0push\u3000*)'] }).rules.deny[0].pattern, 'git push *');
  });

  it('leaves rules for other tools alone', () => {
    const deny = ['WebSearch', 'Skill(a *)', 'PowerShell(rm *)', ''];
    assert.deepEqual(parse({ deny }), { rules: { deny: [], ask: [], allow: [] }, problems: [] });
  });
});

describe('rules for hosts, agents and tools', () => {
  for (const [judge, verdict, rule, covered, spared] of [
    [
      judgeHost,
      'allow',
      'WebFetch(domain:a.test)',
      ['a.test', 'A.test.', 'a.test:443'],
      ['b.a.test', 'ba.test', 'a.test/b'],
    ],
    [judgeHost, 'allow', 'WebFetch(domain:*.a.test)', ['b.a.test', 'c.b.a.test'], ['a.test', 'b.a.test.b']],
    [judgeHost, 'allow', 'WebFetch(domain:a.*)', ['a.test'], ['a.b.test']],
    [judgeHost, 'allow', 'WebFetch(domain:*)', ['a.test'], ['']],
    [judgeMcp, 'allow', 'mcp__a', ['mcp__a__b', 'mcp__a__b__c'], ['mcp__ab__c', 'mcp__A__b', 'mcp__a-01234567__b']],
    [judgeMcp, 'allow', 'mcp__a__*', ['mcp__a__b'], ['mcp__ab__c']],
    [judgeMcp, 'allow', 'mcp__a__b.c', ['mcp__a__b_c'], ['mcp__a__b_cd', 'mcp__a__b_c-01234567']],
    [judgeMcp, 'allow', 'mcp__*', [], ['mcp__a__b']],
    [judgeMcp, 'allow', 'mcp', [], ['mcp__a__b']],
    [judgeMcp, 'deny', 'mcp__A__b.c', ['mcp__a__b_c', 'mcp__a-01234567__b_c-01234567'], ['mcp__a__b']],
    [judgeMcp, 'ask', 'mcp__*', ['mcp__a__b'], []],
    [judgeMcp, 'deny', '*', ['mcp__a__b'], []],
    [judgeHost, 'allow', 'WebFetch', [], ['a.test']],
    [judgeHost, 'deny', 'WebFetch', ['a.test'], []],
    [judgeHost, 'deny', 'WebFetch(domain:Bücher.test)', ['xn--bcher-kva.test'], ['bucher.test']],
    [judgeHost, 'deny', 'WebFetch(domain:127.0.0.1)', ['127.1', '2130706433'], ['127.0.0.2']],
    [judgeHost, 'ask', 'WebFetch(domain:[::1])', ['::1', '[0::1]:80'], ['::2']],
    [judgeAgent, 'deny', 'Task(Explore)', ['explore'], ['explorer']],
    [judgeAgent, 'ask', 'Agent(general-purpose, kit:*)', ['general', 'kit:a'], ['a']],
    [judgeAgent, 'deny', 'Agent', ['a'], []],
    [judgeAgent, 'deny', 'Agent(from:*)', [], ['a']],
    [judgeTool, 'deny', 'Read', ['Read', 'Grep', 'Glob'], ['Bash']],
    [judgeTool, 'deny', 'Grep', ['Grep'], ['Read']],
    [judgeTool, 'allow', 'Write', ['Write'], ['Edit']],
    [judgeTool, 'allow', 'Bash', [], ['Bash']],
    [judgeTool, 'ask', '*', ['Bash', 'Agent'], []],
    [judgeTool, 'allow', '*', [], ['Read']],
    [judgeTool, 'ask', 'Agent(run_in_background:true)', ['Agent'], ['Bash']],
    [judgeTool, 'ask', 'Agent(from:*)', [], ['Agent']],
    [judgeTool, 'allow', 'Agent(run_in_background:true)', [], ['Agent']],
  ]) {
    it(`${judge.name}: ${verdict} ${rule}`, () => {
      const { rules } = parse({ [verdict]: [rule] });
      const speaks = (name) => judge(rules, name, { run_in_background: true })?.verdict === verdict;
      assert.deepEqual([...covered, ...spared].filter(speaks), covered);
    });
  }

  for (const [host, expected] of [
    ['A.test:443', ['WebFetch(domain:a.test)']],
    ['::1', ['WebFetch(domain:[::1])']],
    ['*.test', []],
    ['a b', []],
  ]) {
    it(`suggests a rule for ${host}`, async () =>
      assert.deepEqual(
        await suggestRules(parse({}).rules, { kind: 'host', host }, { project: '/', home: '/' }),
        expected,
      ));
  }
});

describe("Claude's settings files", () => {
  const settings = (permissions) => JSON.stringify({ permissions }, null, 2);

  it("trusts every restriction, and only the user's own allow rules", async () => {
    const top = scratch();
    put(top, {
      '.claude/settings.json': settings({ deny: ['Bash(above)'] }),
      'repo/.git': '',
      'repo/.claude/settings.json': settings({ deny: ['Bash(a)'], allow: ['Bash(b)'] }),
      'repo/app/.claude/settings.local.json': settings({ ask: ['Bash(c)'], allow: ['Bash(d)'] }),
      'home/.claude/settings.json': settings({ allow: ['Bash(e)'] }),
    });
    const folders = ['repo/app', 'repo', 'home'].map((name) => join(top, name));
    const { trusted, needConsent, problems } = await readClaudeRules(folders, folders[2]);
    assert.deepEqual([trusted.deny, trusted.ask, trusted.allow].map(texts), [['Bash(a)'], ['Bash(c)'], ['Bash(e)']]);
    assert.deepEqual([trusted.deny[0].base, trusted.allow[0].base], [folders[1], join(top, 'home/.claude')]);
    assert.deepEqual(
      needConsent.map(({ file, allow }) => [file, texts(allow.allow)]),
      [
        [join(top, 'repo/app/.claude/settings.local.json'), ['Bash(d)']],
        [join(top, 'repo/.claude/settings.json'), ['Bash(b)']],
      ],
    );
    assert.deepEqual(problems, []);
  });

  it('reads a file again only when it has changed', async () => {
    const home = scratch();
    const rule = async () => (await readClaudeRules([], home)).trusted.deny[0];
    put(home, { '.claude/settings.json': settings({ deny: ['Bash(a)'] }) });
    // One that is younger than a tick of the disk's clock could change unseen.
    await sleep(50);
    assert.equal(await rule(), await rule());
    put(home, { '.claude/settings.json': settings({ deny: ['Bash(bb)'] }) });
    assert.equal((await rule()).text, 'Bash(bb)');
  });

  const plain = settings({ deny: ['Read(é)'] });
  for (const [name, content, denied, problem] of [
    ['a BOM and CRLF', `\ufeff${plain.replaceAll('\n', '\r\n')}`, ['Read(é)']],
    ['UTF-16', Buffer.from(`\ufeff${plain}`, 'utf16le'), ['Read(é)']],
    ['comments and commas', '// a\n{"permissions": {/* b */ "deny": ["Read(é)",],},}', ['Read(é)']],
    ['a key twice, and no list', '{"permissions": {"deny": "Read(é)", "deny": []}}', ['Read(é)']],
    ['nothing', '', []],
    ['a missing end', plain.slice(0, -2), ['Read(é)'], /line 6 .* everything asks/],
    ['UTF-16 with no BOM', Buffer.from(plain, 'utf16le'), [], /everything asks/],
    ['Latin-1', Buffer.from(plain, 'latin1'), [], /UTF-8.* asks/],
    ['the wrong shape', '{"permissions": [{"deny": []}]}', [], /should look like.* everything asks/],
    ['too much', ' '.repeat(2 ** 21), [], /1 MB.* everything asks/],
    ['a fault and no restriction', '{"permissions": {"allow": ["Bash"]', [], /It is ignored/],
  ]) {
    it(`reads a file with ${name}`, async () => {
      const home = scratch();
      put(home, { '.claude/settings.json': content });
      const { trusted, problems } = await readClaudeRules([], home);
      assert.deepEqual([texts(trusted.deny), trusted.allow], [denied, []]);
      assert.match(problems.join(), problem ?? /^$/);
      assert.equal(trusted.ask.length > 0, /asks/.test(problems.join()));
    });
  }
});
