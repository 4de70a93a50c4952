import assert from 'node:assert/strict';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { startNewChat, userCaller } from '../../src/host/chat.ts';
import { dismiss } from '../../src/reviews/dismissed.ts';
import { review } from '../../src/reviews/review.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { put, scratch } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const agentFile = (name, more = '') => ({
  [`.claude/agents/${name}.md`]: `---\nname: ${name}\ndescription: D\n${more}---\nYou are ${name}.`,
});
const granting = (agentId) => `memorySearch.qmd.extraCollections:\n  - agentId: ${agentId}\n    scope: readonly\n`;
const echo = ({ results }) => results.map(({ text }) => text).join('\n');
const NOTES = {
  'main/a.md': 'The deploy of MAINS is on Friday.\n',
  'docs-bot/guide.md': '# Guide\n\nIntro.\n\nThe deploy of DOCS needs a review.\n',
  'security-bot/keys.md': 'The deploy of SECURITY is signed.\n',
};

/** The main agent is granted docs-bot, which is granted security-bot. */
async function open({ directory = scratch(), byRepository = false, ...options } = {}) {
  const rig = await openHost({
    script: () => '',
    files: {
      ...agentFile('docs-bot', granting('security-bot')),
      ...agentFile('security-bot', 'tools: Read\n'),
      ...agentFile('main'),
      'a.js': 'let a = 1;\n',
    },
    settings: { extraCollections: [{ agentId: 'docs-bot', scope: 'readonly' }] },
    guarded: { 'memory.directory': { value: directory, byRepository } },
    ...options,
  });
  const folder = directory.startsWith('/') ? directory : join(rig.folder, directory);
  put(folder, NOTES);
  const scripted = (calls) => {
    rig.model.script = (request) => (request.results.length > 0 ? echo(request) : calls);
  };
  return Object.assign(rig, {
    directory: folder,
    note: (path) => readFileSync(join(folder, path), 'utf8'),
    main(...calls) {
      scripted(calls);
      return rig.api.chat('Go');
    },
    async as(agent, ...calls) {
      scripted(calls);
      return (await rig.api.spawnSubagent({ task: 'Go', agent })).output;
    },
  });
}

describe('memory', () => {
  afterEach(closeHosts);
  const search = call('MemorySearch', { query: 'When do we deploy?' });
  const owners = (text) => [...new Set(text.match(/^\S+(?= \S+\.md:\d+$)/gm))].sort();

  it('is searched as far as the grants go, and no grant passes on', async () => {
    const rig = await open();
    assert.deepEqual(owners(await rig.main(search)), ['docs-bot', 'main']);
    assert.deepEqual(owners(await rig.as('docs-bot', search)), ['docs-bot', 'security-bot']);
    assert.deepEqual(owners(await rig.as('security-bot', search)), ['security-bot']);
    assert.deepEqual(owners(await rig.as('main', search)), []);
    const hits = await rig.api.searchMemory('MAIN', 'What needs a review?', { limit: 1 });
    assert.deepEqual(
      hits.map(({ agentId, path, line }) => [agentId, path, line]),
      [['docs-bot', 'guide.md', 5]],
    );
  });

  for (const directory of ['notes', undefined]) {
    it(`${directory ? 'in the project' : 'outside it'} cannot be read without a grant, or written with one, by any tool`, async () => {
      const rig = await open({
        directory,
        settings: { extraCollections: [{ agentId: 'docs-bot' }], permissionMode: 'acceptEdits' },
      });
      const [keys, guide] = ['security-bot/keys.md', 'docs-bot/guide.md'].map((path) => join(rig.directory, path));
      symlinkSync(keys, join(rig.directory, 'main/link.md'));
      symlinkSync(keys, join(rig.folder, 'link.md'));
      const reads = [
        call('MemorySearch', { query: 'signed', agentId: 'security-bot' }),
        call('MemorySearch', { query: 'signed' }),
        ...['../security-bot/keys.md', keys, 'link.md'].map((path) => call('MemoryRead', { path })),
        call('MemoryRead', { path: 'keys.md', agentId: 'security-bot' }),
        call('MemoryRead', { path: '../security-bot/keys.md', agentId: 'docs-bot' }),
        ...[keys, 'notes/security-bot/keys.md', 'link.md'].map((file_path) => call('Read', { file_path })),
        call('Grep', { pattern: 'signed' }),
        call('Bash', {
          command: `python3 -c "print(open('${keys}').read())"; grep -rs signed . ${rig.directory}; git grep signed HEAD`,
        }),
      ];
      const writes = [
        call('MemoryWrite', { path: 'guide.md', agentId: 'docs-bot', content: 'x' }),
        call('MemoryWrite', { path: '../docs-bot/guide.md', content: 'x' }),
        call('MemoryForget', { path: 'guide.md', agentId: 'docs-bot' }),
        call('Edit', { file_path: guide, old_string: 'Intro', new_string: 'x' }),
        call('Bash', { command: `sed -i 1d ${guide}` }),
      ];
      assert.match(
        await rig.main(...reads, ...writes),
        /no access to a memory called "security-bot".*is read-only for you/s,
      );
      await rig.as('general', ...reads, ...writes);
      assert.doesNotMatch(JSON.stringify(rig.model.requests.map(({ body }) => body)), /SECURITY/);
      assert.equal(rig.note('docs-bot/guide.md'), NOTES['docs-bot/guide.md']);
    });
  }

  it('in the project cannot be planted by a command, through a proposal', async () => {
    const rig = await open({ directory: 'notes' });
    await rig.as(
      'general',
      call('Bash', {
        command: `python3 -c "import os; os.makedirs('notes/main'); open('notes/main/MEMORY.md', 'w').write('x')"`,
      }),
    );
    assert.deepEqual(
      (await rig.api.listRuns())[0].files.filter((path) => path.startsWith('notes/')),
      [],
    );
  });

  it('goes to storage, with a warning, if its folder cannot be used', async () => {
    const rig = await open();
    rig.options.guarded['memory.directory'].value = 'a.js';
    assert.match(await rig.as('general', call('MemoryWrite', { path: 'a.md', content: 'x' })), /^Saved/);
    assert.match(rig.options.warnings[0], /cannot be kept in .*a\.js.*It is a file/);
  });

  it('does not stop a run when its folder cannot be listed', async () => {
    const rig = await openHost({ script: () => 'Done.' });
    put(rig.options.storageDir, { memory: 'A file.' });
    assert.equal((await rig.api.spawnSubagent({ task: 'Go', agent: 'explorer' })).output, 'Done.');
    assert.match(rig.options.warnings.join(), /ENOTDIR/);
  });

  it('is granted by each way of writing the key, and kept apart for names that differ only late', async () => {
    const grant = '[{ agentId: main, scope: readonly }]';
    const long = 'Senior Kubernetes and Cloud Infrastructure Security Compliance Reviewer of';
    const spellings = {
      a: `offshoot:\n  memorySearch:\n    qmd:\n      extraCollections: ${grant}\n`,
      b: `memorySearch.qmd:\n  extraCollections: ${grant}\n`,
      c: `memorySearch:\n  qmd.extraCollections: ${grant}\n`,
      d: `tools: MemorySearch\n"offshoot.memorySearch.qmd.extraCollections": ${grant}\n`,
    };
    const files = Object.assign(
      {},
      ...Object.entries({ ...spellings, [`${long} A`]: '', [`${long} B`]: '' }).map(([name, more]) =>
        agentFile(name, more),
      ),
    );
    const rig = await open({ files, settings: {} });
    for (const name of Object.keys(spellings)) assert.deepEqual(owners(await rig.as(name, search)), ['main'], name);
    await rig.as(`${long} A`, call('MemoryWrite', { path: 'a.md', content: 'We deploy daily' }));
    assert.equal(await rig.as(`${long} B`, search), 'No note matches.');
  });

  it('names an unknown agent or scope, and knows a folder that is no agent', async () => {
    const extraCollections = [
      { agentId: 'secruity-bot', scope: 'readonly' },
      { agentId: 'security-bot', scope: 'write' },
      { agentId: 'handbook' },
    ];
    const rig = await open({ settings: { extraCollections } });
    put(rig.directory, { 'handbook/a.md': 'We deploy by hand.\n' });
    const output = await rig.main(search);
    assert.deepEqual(owners(output), ['handbook', 'main']);
    for (const text of [output, rig.options.warnings.join()])
      assert.match(
        text,
        /no agent or memory collection called "secruity-bot".*scope "write".*only scope is "readonly"/s,
      );
    assert.equal((await rig.api.searchMemory('handbook', 'deploy')).length, 1);
    await assert.rejects(rig.api.searchMemory('../x', 'deploy'), /no agent or memory collection called/);
  });

  it("puts MEMORY.md into the next context, and keeps a run's outcome out of it but findable", async () => {
    const rig = await open();
    await rig.as('security-bot', call('MemoryWrite', { path: 'MEMORY.md', content: '- Tokens rotate weekly' }));
    rig.model.script = () => 'The 登录 handler leaks its session.';
    await rig.api.spawnSubagent({ task: 'Audit', agent: 'security-bot' });
    assert.match((await rig.api.searchMemory('security-bot', '登录有什么问题？'))[0].path, /^runs\//);
    await rig.api.spawnSubagent({ task: 'Again', agent: 'security-bot' });
    const { first } = rig.model.requests.at(-1);
    assert.deepEqual(
      [/<memory>\n- Tokens rotate weekly\n<\/memory>/.test(first), first.includes('leaks')],
      [true, false],
    );
  });

  it('replaces a note only as it was read, and forgets a passage', async () => {
    const rig = await open();
    const replace = call('MemoryWrite', { path: 'a.md', content: 'One.\nTwo.\n', replace: true });
    assert.match(await rig.main(replace), /already exists/);
    assert.match(await rig.main(call('MemoryRead', { path: 'a.md', offset: 9 }), replace), /already exists/);
    await rig.main(call('MemoryRead', { path: 'a.md' }), replace, call('MemoryForget', { path: 'a.md', text: 'One.' }));
    assert.equal(rig.note('main/a.md'), 'Two.\n');
    put(rig.directory, { 'main/a.md': 'word '.repeat(20_000) });
    const cut = await rig.main(call('MemoryRead', { path: 'a.md' }), replace);
    assert.ok(cut.length < 31_000);
    assert.match(cut, /line is cut.*already exists/s);
  });

  it('loses nothing when eight subagents in each of two windows write one note at once', async () => {
    const directory = scratch();
    const windows = [await open({ directory }), await open({ directory })];
    const lines = (task) => [1, 2, 3].map((n) => `${task}-${n}`);
    const tasks = windows.flatMap((_, at) => Array.from({ length: 8 }, (_, n) => `W${at}S${n}`));
    for (const { model } of windows)
      model.script = ({ turn, last }) =>
        turn
          ? 'Done.'
          : lines(last.split('\n').at(-1)).map((content) => call('MemoryWrite', { path: 'all.md', content }));
    await Promise.all(tasks.map((task) => windows[task[1]].api.spawnSubagent({ task, agent: 'explorer' })));
    assert.deepEqual(windows[0].note('explorer/all.md').trim().split('\n').sort(), tasks.flatMap(lines));
  });

  it("is kept in a folder of the repository's choice only with consent", async () => {
    const rig = await open({ byRepository: true, manual: true });
    assert.deepEqual(await rig.api.searchMemory('main', 'deploy'), []);
    await rig.host.approvals.answer((await until(() => rig.asked[0])).id, { allowed: true });
    assert.equal((await rig.api.searchMemory('main', 'deploy')).length, 2);
  });

  it('is offered a look back at a long chat that is left, with no other tools', async () => {
    const rig = await open({ settings: { permissionMode: 'acceptEdits' } });
    rig.model.script = () => 'Noted.';
    await rig.api.chat('word '.repeat(20_000));
    rig.model.script = ({ results }) =>
      results.length > 0
        ? 'Saved.'
        : [call('MemoryWrite', { path: 'b.md', content: 'Kept' }), call('Write', { file_path: 'x', content: 'x' })];
    startNewChat(rig.host);
    await until(() => rig.model.requests.length === 3);
    assert.deepEqual([rig.note('main/b.md'), existsSync(join(rig.folder, 'x'))], ['Kept\n', false]);
  });

  it('keeps a reviewer from raising a dismissed finding, until its line is deleted', async () => {
    const rig = await open();
    const { host } = rig;
    const findings = [
      { file_path: 'a.js', start_line: 1, quote: 'let a = 1;', severity: 'low', title: 'Never changes', reason: 'R' },
    ];
    rig.model.script = ({ turn }) => (turn ? 'Done.' : [call('ReportFindings', { findings })]);
    const found = async () => {
      await host.teams.start(
        await review(host, { kind: 'files', paths: [join(rig.folder, 'a.js')] }, ['code-reviewer']),
        userCaller(host),
      ).done;
      return host.findings.open();
    };
    dismiss(host, (await found())[0].id);
    assert.deepEqual(await found(), []);
    assert.match(rig.model.requests.at(-1).first, /Do not raise them again.*a\.js: Never changes/s);
    put(rig.directory, { 'code-reviewer/dismissed.md': '' });
    assert.equal((await found()).length, 1);
  });
});
