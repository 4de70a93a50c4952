import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { slashCommandsOf } from '../../src/host/chat.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { put, scratch } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const echo = ({ last, results }) => [last, ...results.map(({ text }) => text)].join('\n');
const skill = (fields, body) => `---\n${fields}\n---\n${body}\n`;

describe('instruction files', () => {
  afterEach(closeHosts);

  it('reach the main agent and subagents, the nested ones once a file there is read', async () => {
    const home = scratch();
    put(home, { '.claude/CLAUDE.md': 'PERSONAL' });
    const read = [call('Read', { file_path: 'lib/x.js' })];
    const rig = await openHost({
      home,
      files: { 'AGENTS.md': 'GENERAL', 'lib/AGENTS.md': 'NESTED', 'lib/x.js': '' },
      script: parts({ Main: [read, read, echo], Child: [read, read, echo] }),
    });
    await rig.api.chat('Main');
    await rig.api.spawnSubagent({ task: 'Child' });
    for (const agent of ['Main', 'Child']) {
      const told = rig.requestsOf(agent).map(({ last }) => last.match(/PERSONAL|GENERAL|NESTED/g));
      assert.deepEqual(told, [['PERSONAL', 'GENERAL'], ['NESTED'], null]);
    }
    assert.deepEqual(rig.asked, []);
  });

  it('are told again when they change or go, and the start of the prompt stays as it was', async () => {
    const rig = await openHost({ files: { 'CLAUDE.md': 'FIRST' }, script: echo });
    await rig.api.chat('One');
    put(rig.folder, { 'CLAUDE.md': 'SECOND!', '.claude/commands/late.md': 'LATE' });
    assert.match(await rig.api.chat('Two'), /late.*SECOND.*Two/s);
    rmSync(join(rig.folder, 'CLAUDE.md'));
    assert.match(await rig.api.chat('Three'), /no longer apply/);
    assert.equal((await rig.api.chat('Four')).trim(), 'Four');
    for (const { usage } of rig.model.requests.slice(1)) assert.ok(usage.cache_read_input_tokens > 2000);
  });

  it('take in a secret or an outside file only with consent, and a denied one never', async () => {
    const outside = scratch();
    put(outside, { 'far.md': 'FAR' });
    const rig = await openHost({
      files: { 'CLAUDE.md': `@.env @no.md @${outside}/far.md`, '.env': 'HUSH', 'no.md': 'DENIED' },
      rules: { deny: ['Read(no.md)'] },
      manual: true,
      script: echo,
    });
    const reply = rig.api.chat('Go');
    for (const allowed of [false, true])
      await rig.host.approvals.answer((await until(() => rig.host.approvals.pending[0])).id, { allowed });
    assert.deepEqual((await reply).match(/HUSH|DENIED|FAR/g), ['FAR']);
    await rig.api.chat('Again');
    assert.equal(rig.asked.length, 2);
  });
});

describe('skills', () => {
  afterEach(closeHosts);
  const files = {
    '.claude/skills/greet/SKILL.md': skill('description: Greets someone', 'Greet $ARGUMENTS. It said !`echo ran`.'),
    '.claude/skills/dig/SKILL.md': skill('description: Digs\ncontext: fork\nagent: explorer', 'DIG for $0'),
    '.claude/commands/compact.md': 'Not the real one',
  };

  it('are typed as commands, whose inline commands ask first', async () => {
    const rig = await openHost({ files, script: echo });
    const names = (await slashCommandsOf(rig.host)).map(({ name }) => name);
    assert.deepEqual(
      names.filter((name) => /greet|dig|compact/.test(name)),
      ['compact', 'dig', 'greet'],
    );
    assert.match(await rig.api.chat('/greet Ada'), /Greet Ada\. It said ran\./);
    assert.deepEqual(
      rig.asked.map(({ action }) => action.command),
      ['echo ran'],
    );
    assert.match(await rig.api.chat('/usr/bin is a path'), /\/usr\/bin is a path/);
  });

  it('can be stopped in an inline command, and the message is then still there', async () => {
    const rig = await openHost({ files: { '.claude/commands/slow.md': '!`sleep 600`' }, script: echo });
    const reply = rig.api.chat('/slow');
    await until(() => rig.asked.length);
    const conversation = rig.host.chats.current;
    conversation.stop();
    await reply;
    assert.deepEqual([rig.model.requests.length, conversation.transcript.waiting.size], [0, 1]);
  });

  it('are listed by description alone, and loaded by the model', async () => {
    const rig = await openHost({
      files,
      script: parts({ Go: [[call('Skill', { skill: 'greet', args: 'Bo' })], echo] }),
    });
    assert.match(await rig.api.chat('Go'), /Greet Bo/);
    assert.deepEqual(rig.model.requests[0].first.match(/Greets someone|It said/g), ['Greets someone']);
  });

  it('run in the agent that they name, whoever starts them', async () => {
    const script = parts({
      'DIG for': [({ tools }) => `Can write: ${tools.includes('Write')}`],
      Go: [[call('Skill', { skill: 'dig', args: 'x' })], echo],
    });
    const rig = await openHost({ files, script });
    assert.match(await rig.api.chat('Go'), /Can write: false/);
    rig.model.script = (request) => (request.tools.includes('Team') ? request.last : script(request));
    assert.match(await rig.api.chat('/dig y'), /Can write: false/);
  });
});
