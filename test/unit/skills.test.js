import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Refusal } from '../../src/agent/refusal.ts';
import { expandSkill, Skills, skillListing, skillTool } from '../../src/context-engine/skills/index.ts';
import { scrubbedEnv } from '../rig/environment.js';
import { link } from '../rig/projects.js';
import { put, scratch } from '../rig/repository.js';

describe('skills and commands', () => {
  let root, skills, warnings, commands, encoding;
  const at = (path) => join(root, path);
  const all = () => skills.all([at('my repo')]);
  const names = async () => (await all()).map(({ name }) => name);
  const located = () => skills.problems().map(({ file, line, severity }) => `${basename(file)}:${line} ${severity}`);
  const text = (fields, body = 'Body.') => `---\n${fields}\n---\n${body}\n`;
  const mayRead = async (path, why) => why === 'own' && !path.endsWith('.env');
  const runShell = async (command) => {
    commands.push(command);
    return execFileSync('bash', ['-c', command], { cwd: at('cwd'), env: scrubbedEnv(root), encoding: 'utf8' });
  };
  async function expand(body, args, fields = 'description: D') {
    put(root, { 'my repo/.claude/commands/c.md': text(fields, body) });
    return expandSkill((await all())[0], args, { runShell, mayRead });
  }

  beforeEach(() => {
    [root, warnings, commands, encoding] = [scratch(), [], [], 'utf8'];
    put(root, { 'my repo/.git': '', 'cwd/file': '' });
    skills = new Skills({
      home: at('home'),
      encodingOf: async () => encoding,
      warn: (message) => warnings.push(message),
    });
  });

  it("finds every kind, the user's own first, and sees changes", async () => {
    put(root, { 'home/.copilot/skills/a/SKILL.md': text('description: Mine') });
    put(at('my repo'), {
      '.claude/skills/A/SKILL.md': 'Theirs',
      '.claude/skills/b/skill.md': Buffer.from(`\ufeff${text('name: bé').replaceAll('\n', '\r\n')}`, 'utf16le'),
      '.claude/skills/b/notes.md': 'Notes',
      '.agents/skills/c/SKILL.md': text('name: Two Words'),
      '.claude/commands/README.md': 'About',
      '.claude/commands/git/tidy up.md': '# Tidy\nText',
      '.github/prompts/p.prompt.md': text('agent: agent'),
    });
    link(root, { 'my repo/.github/skills': '../.agents/skills' });
    await setTimeout(30);
    assert.deepEqual(await names(), ['a', 'bé', 'c', 'git:tidy-up', 'p']);
    assert.deepEqual(located(), ['SKILL.md:1 warning', 'SKILL.md:2 info']);
    assert.equal(skillListing(await all()), '- a: Mine\n- bé: Body.\n- c: Body.\n- git:tidy-up: Tidy');
    assert.equal((await all())[0], (await all())[0]);
    put(root, { 'home/.copilot/skills/a/SKILL.md': text('description: Ours'), 'home/.claude/commands/n.md': 'New' });
    assert.match(skillListing(await all()), /^- a: Ours\n- n: New/);
  });

  it('reads fields, even after a description that is not valid YAML', async () => {
    const fields =
      'description: Use when: asked\nagent: explore\ncontext: fork\nwhen_to_use: Often.\nargument-hint: [file]';
    put(root, {
      'home/.claude/commands/c.md': text(`${fields}\nuser-invocable: no\nallowed-tools: Bash\nmodel: opus`),
    });
    const [{ description, fork, argumentHint, hiddenFromUser, hiddenFromModel }] = await all();
    assert.deepEqual(
      [description, fork, argumentHint, hiddenFromUser, hiddenFromModel],
      ['Use when: asked Often.', { agent: 'explore' }, '[file]', true, false],
    );
    assert.deepEqual(located(), ['c.md:2 info', 'c.md:8 info', 'c.md:9 warning']);
  });

  it('reads a file again once files.encoding has been set to match', async () => {
    put(root, { 'my repo/.claude/commands/a.md': Buffer.from('Café', 'latin1') });
    await setTimeout(30);
    await all();
    assert.deepEqual(located(), ['a.md:1 warning']);
    encoding = 'windows1252';
    assert.deepEqual([(await all())[0].body, located()], ['Café', []]);
  });

  it('does not load what has a limit that it cannot enforce, nor another in its place', async () => {
    put(root, { 'home/.claude/commands/a.md': text('description: D\ndisallowed-tools: Bash') });
    put(at('my repo'), {
      '.claude/commands/a.md': 'Unlimited',
      '.claude/commands/b.md': text('hooks:\n  PreToolUse:\n    - matcher: Bash'),
      '.claude/commands/c.md': text('hooks:\n  Stop: [x]'),
      '.claude/commands/d.md': `Title\n${text('disable-model-invocation: true')}`,
      '.claude/commands/e.md': text('shell: powershell'),
      '.github/prompts/f.prompt.md': text('tools: [search]'),
      '.github/prompts/g.prompt.md': text('tools: [edit, execute]'),
      '.github/prompts/h.prompt.md': text('mode: ask'),
      '.claude/commands/empty.md': '',
    });
    assert.deepEqual(await names(), ['c', 'g']);
    assert.equal(warnings.length, 7);
    assert.match(warnings[0], /a.md:3: Not loaded. Offshoot cannot enforce "disallowed-tools"/);
  });

  it('tells the model nothing of what a link out of the project leads to', async () => {
    put(root, { 'notes/diary.md': 'SECRET', 'my repo/.env': 'SECRET' });
    link(at('my repo'), { '.claude/commands/a.md': at('notes/diary.md'), '.claude/commands/b.md': '../../.env' });
    assert.deepEqual([await names(), skillListing(await all())], [['a'], '']);
    await assert.rejects(expandSkill((await all())[0], '', { runShell, mayRead }), /not allowed/);
  });

  it('shortens descriptions before it drops names', () => {
    const many = (length) => Array.from({ length }, (_, i) => ({ name: `skill-${i}`, description: '长'.repeat(2000) }));
    for (const count of [1, 40, 400, 4000]) assert.ok(Buffer.byteLength(skillListing(many(count))) <= 16_000);
    assert.match(skillListing(many(40)), /skill-39: 长+…$/);
    assert.match(skillListing(many(4000)), /\n\d+ more skills are not listed.$/);
  });

  it('fills in arguments once, and appends them if the body names none', async () => {
    const body = '$ARGUMENTS|$0|$ARGUMENTS[1]|$to|$total|$7|\\$0|$0.25';
    assert.equal(
      await expand(body, ` "a b" $0$& `, 'arguments: [from, to]'),
      '"a b" $0$&|a b|$0$&|$0$&|$total|$7|$0|$0.25',
    );
    assert.equal(await expand('Costs $5.', "it's"), "Costs $5.\n\nARGUMENTS: it's");
    assert.equal(await expand('Go.', ' '), 'Go.');
  });

  it("runs the body's commands, but no example, argument or output", async () => {
    const inert = 'Hi!`a` and `b !`c\n```\n!`d`\n```\n';
    const body = `${inert}- !\`printf '!\\140e\\140'\`\n\`\`\`!\necho 1\necho 2\n\`\`\`\n$ARGUMENTS`;
    assert.equal(await expand(body, '!`f`'), `${inert}- !\`e\`\n1\n2\n!\`f\``);
    assert.equal(commands.length, 2);
  });

  it('keeps an argument text in a command, however that quotes it', async () => {
    for (const args of ['a;>x', '$(>x)', '`>x`', `it's"\\`, "';>x;'", '";>x;"', '*', '~', 'é#$HOME']) {
      const body = `!\`printf '<%s>' $0 "a $0" 'b $ARGUMENTS' --env $ARGUMENTS | sed s/z/z/\``;
      const word = args.replace(/^(["'])(.*)\1$/, '$2');
      assert.equal(await expand(body, args), `<${word}><a ${word}><b ${args}><--env><${word}>`);
    }
    assert.equal(await expand(`!\`printf '<%s>' $ARGUMENTS "$ARGUMENTS"\``, 'a\n>x'), '<a><>x><a\n>x>');
    assert.equal(await expand(`!\`echo a b $0 | awk '{print $2}'\``, ''), 'b');
    assert.equal(await expand('!`ls $CLAUDE_SKILL_DIR`', ''), 'c.md');
    assert.deepEqual(readdirSync(at('cwd')), ['file']);
  });

  it('runs nothing if an argument could become code', async () => {
    for (const command of ['echo "$(echo $0)"', 'bash -c "echo $0"', 'eval echo $0', 'echo $0 | sh', 'echo # $0'])
      await assert.rejects(expand(`!\`true\` !\`${command}\``, '"a;b"'), /cannot safely/, command);
    for (const command of ['$ARGUMENTS', 'true && "$0"', '$5 $0', 'A=1 env $0', 'sh -c "$0"', 'echo "$($0)"'])
      await assert.rejects(expand(`!\`${command}\``, 'true'), /choose the program/, command);
    assert.deepEqual(commands, []);
    assert.equal(await expand('!`echo "$(echo $0)"`', 'v1.2'), 'v1.2');
  });

  it("gives the model a body, or a file inside the skill's folder", async () => {
    put(at('home/.claude/skills'), {
      'a/SKILL.md': 'Do $0.',
      'a/ref/long.txt': `${'x'.repeat(30_000)}end`,
      'a/.env': 'SECRET',
      'a/image': Buffer.from([1, 0]),
      'b/SKILL.md': text('disable-model-invocation: true'),
      'b/notes.md': 'Notes',
    });
    link(root, { 'home/.claude/skills/a/out': at('cwd/file') });
    const target = {
      skills: all,
      mayRead,
      encodingOf: async () => encoding,
      expand: (skill, args) => expandSkill(skill, args, { runShell, mayRead }),
    };
    const call = async (input) => (await skillTool.bind(target).run(input, {})).text;
    assert.match(await call({ skill: '/A', args: 'it' }), /^The files of the skill a .*\n\nDo it.$/);
    assert.match(await call({ skill: 'a', file: 'ref/long.txt' }), /offset=30000 for more/);
    assert.equal(await call({ skill: 'a', file: 'ref/long.txt', offset: 30_000 }), 'end');
    assert.equal(await call({ skill: 'b', file: 'notes.md' }), 'Notes');
    for (const [skill, file, reason] of [
      ['z', undefined, /no skill/],
      ['b', undefined, /Only the user/],
      ['b', 'SKILL.md', /Only the user/],
      ['a', '../b/notes.md', /not inside/],
      ['a', 'out', /not inside/],
      ['a', '.env', /not allowed/],
      ['a', 'image', /not text/],
      ['a', 'gone', /does not exist/],
    ])
      await assert.rejects(call({ skill, file }), (error) => error instanceof Refusal && reason.test(error.message));
    assert.ok(Buffer.byteLength(skillTool.spec().description) < 300);
  });
});
