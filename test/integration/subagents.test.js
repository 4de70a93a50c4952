import assert from 'node:assert/strict';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { closeHosts, openHost } from '../rig/host.js';
import { git, makeRepository, put, scratch } from '../rig/repository.js';
import { gate, parts, until } from '../rig/script.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const write = (file_path, content = 'new\n') => call('Write', { file_path, content });
const bash = (command) => call('Bash', { command });
const echo = ({ results }) => results.map(({ text }) => text).join('\n');

describe('a subagent', () => {
  afterEach(closeHosts);

  it('has a process of its own, without the key', async () => {
    Object.assign(process.env, { ANTHROPIC_API_KEY: DUMMY_KEY, UNDER_ANOTHER_NAME: `Bearer ${DUMMY_KEY}` });
    try {
      const { api } = await openHost({
        settings: { sandbox: false },
        script: parts({ T: [[bash('echo $PPID; ps -o ppid= -p $PPID; ps eww -p $PPID; env')], echo] }),
      });
      const results = await Promise.all([api.spawnSubagent({ task: 'T' }), api.spawnSubagent({ task: 'T' })]);
      const [[first, parent], [second]] = results.map(({ output }) => output.split('\n').map(Number));
      assert.equal(new Set([first, second, process.pid]).size, 3);
      assert.equal(parent, process.pid);
      assert.match(results[0].output, /^PATH=/m);
      assert.ok(!results[0].output.includes(DUMMY_KEY));
    } finally {
      delete process.env.ANTHROPIC_API_KEY;
      delete process.env.UNDER_ANOTHER_NAME;
    }
  });

  it('shares no context with its parent: only the final output goes up', async () => {
    const rig = await openHost({
      files: { 'a.txt': 'FILE-SECRET\n' },
      script: parts({
        PARENT: [[call('Agent', { description: 'Look', prompt: 'CHILD' })], 'All done.'],
        CHILD: [
          {
            thinking: 'THOUGHT-SECRET',
            text: 'NARRATION-SECRET',
            calls: [call('Read', { file_path: 'a.txt' }), bash('echo SHELL-SECRET')],
          },
          'The final report.',
        ],
      }),
    });
    assert.equal(await rig.api.chat('PARENT'), 'All done.');
    const sent = (word) => JSON.stringify(rig.requestsOf(word).map(({ body }) => body));
    assert.deepEqual(new Set(sent('CHILD').match(/[A-Z]+-SECRET/g)).size, 4);
    assert.doesNotMatch(sent('PARENT'), /SECRET/);
    assert.doesNotMatch(sent('CHILD'), /PARENT/);
    assert.match(rig.requestsOf('PARENT')[1].results[0].text, /^The final report\.\n/);
  });

  it('still has changes after it commits them', async () => {
    const commit =
      'git add -A && git -c user.name=a -c user.email=a@example.invalid commit -qm work && git status --porcelain';
    const rig = await openHost({
      settings: { sandbox: false },
      script: parts({ T: [[write('b.txt'), bash(commit)], echo] }),
    });
    const result = await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual(
      [result.output, result.hasChanges, result.files],
      ['Created b.txt.\n(no output)', true, ['b.txt']],
    );
    assert.equal(readFileSync(join(result.worktreePath, 'b.txt'), 'utf8'), 'new\n');
    assert.equal(git(result.worktreePath, 'status', '--porcelain', '--branch'), `## ${result.branch}`);
    assert.match(result.branch, /^offshoot\//);
    await rig.api.accept(result.id);
    assert.equal(rig.read('b.txt'), 'new\n');
  });

  it('leaves no worktree, branch or ref when it changes nothing', async () => {
    const rig = await openHost({
      script: parts({ T: [[write('a.txt', 'two\n'), write('a.txt', 'one\n')], 'I changed a lot.'] }),
    });
    const result = await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual(
      [result.hasChanges, result.files, 'worktreePath' in result, 'branch' in result],
      [false, [], false, false],
    );
    assert.equal(`${result}`, 'I changed a lot.');
    assert.equal(rig.git('for-each-ref', '--format=%(refname)'), 'refs/heads/main');
    assert.equal(rig.git('worktree', 'list').split('\n').length, 1);
    assert.deepEqual(readdirSync(join(rig.options.storageDir, 'worktrees')), []);
  });

  it("starts from staged, unstaged and untracked work, and leaves the user's git state alone", async () => {
    const folder = makeRepository({
      staged: '0',
      unstaged: '0',
      gone: '0',
      'was-file': '0',
      '.gitignore': 'ignored\n',
    });
    put(folder, { staged: '1' });
    git(folder, 'add', 'staged');
    rmSync(join(folder, 'gone'));
    rmSync(join(folder, 'was-file'));
    put(folder, { unstaged: '2', '-odd ü*.txt': '3', ignored: '4', 'was-file/now-folder': '5' });
    put(folder, {
      '.git/hooks/post-checkout': '#!/bin/sh\ntouch hooked',
      '.git/hooks/reference-transaction': '#!/bin/sh\nexit 1',
    });
    for (const hook of ['post-checkout', 'reference-transaction']) chmodSync(join(folder, '.git/hooks', hook), 0o755);
    const state = () =>
      ['index', 'HEAD', 'config', 'refs/heads/main'].map((name) => readFileSync(join(folder, '.git', name)));
    const before = state();
    const { api } = await openHost({
      folder,
      script: parts({ T: [[call('Grep', { pattern: '^\\d' }), write('b.txt')], ({ results }) => results[0].text] }),
    });
    const result = await api.spawnSubagent({ task: 'T' });
    assert.equal(result.output, '-odd ü*.txt:1:3\nstaged:1:1\nunstaged:1:2\nwas-file/now-folder:1:5');
    assert.deepEqual(result.files, ['b.txt']);
    await api.accept(result.id);
    assert.deepEqual(state(), before);
  });

  it('can run only the tools that it was given, whatever the model calls', async () => {
    const rig = await openHost({
      script: parts({ T: [[write('b.txt'), bash('touch c'), call('Agent', { prompt: 'x' })], echo] }),
    });
    const result = await rig.api.spawnSubagent({
      task: 'T',
      tools: ['read', 'Grep'],
      systemPrompt: 'You are a lighthouse keeper.',
    });
    assert.deepEqual(rig.model.requests[0].tools, ['Read', 'Grep']);
    assert.match(rig.model.requests[0].system, /^You are a lighthouse keeper\./);
    assert.equal(result.output.match(/is not available to you/g).length, 3);
    assert.deepEqual([result.hasChanges, rig.asked], [false, []]);
  });

  it('edits its worktree freely, asks before a command that has no sandbox, and cannot reach the checkout', async () => {
    const folder = makeRepository({ 'a.txt': 'one\n' });
    const calls = [write('b.txt'), write(join(folder, 'a.txt')), write('.git', 'gitdir: /'), bash('touch c.txt')];
    const rig = await openHost({
      folder,
      manual: true,
      settings: { sandbox: false },
      script: parts({ T: [calls, echo] }),
    });
    const running = rig.api.spawnSubagent({ task: 'T' });
    const { id, action } = await until(() => rig.asked[0]);
    assert.equal(action.command, 'touch c.txt');
    rig.host.approvals.answer(id, { allowed: false, reason: 'use Write' });
    const result = await running;
    assert.match(
      result.output,
      /Created b.txt.*outside your working directory.*git's own data.*declined, saying: use Write/s,
    );
    assert.deepEqual([result.files, rig.read('a.txt')], [['b.txt'], 'one\n']);
  });

  it('returns what it has, with its diff, when its tokens run out', async () => {
    const rig = await openHost({
      script: ({ turn }) => ({ text: `Finished part ${turn}.`, calls: [write(`${turn}.txt`, 'x'.repeat(2000))] }),
    });
    const result = await rig.api.spawnSubagent({ task: 'T', budget: { maxTokens: 6000 } });
    assert.equal(result.status, 'out_of_budget');
    assert.match(result.output, /^Finished part \d+\.\n\n.*budget of 6,000 tokens/);
    assert.ok(
      result.files.length >= 5 && result.usage.tokens <= 6000 && result.usage.tokens > 5500,
      JSON.stringify(result),
    );
    assert.ok(rig.model.requests.some(({ last }) => last.includes('budget is nearly spent')));
  });

  it('counts re-sent history once in tokens, and as billed in cost', async () => {
    const rig = await openHost({
      script: ({ turn }) => (turn < 10 ? [call('Read', { file_path: 'a.txt' })] : 'Done.'),
    });
    const { usage, status } = await rig.api.spawnSubagent({ task: 'T', budget: { maxTokens: 5000 } });
    const bills = rig.model.requests.map((request) => request.usage);
    const last = bills.at(-1);
    assert.equal(status, 'completed');
    assert.equal(
      usage.tokens,
      last.input_tokens + last.cache_creation_input_tokens + last.cache_read_input_tokens + last.output_tokens,
    );
    const cost = (u) =>
      (u.input_tokens * 2 +
        u.cache_creation_input_tokens * 2.5 +
        u.cache_read_input_tokens * 0.1 +
        u.output_tokens * 10) /
      1e6;
    assert.ok(Math.abs(usage.costUsd - bills.map(cost).reduce((a, b) => a + b)) < 1e-9);
  });

  it('sends nothing on a budget too small for its first request', async () => {
    const rig = await openHost({ script: () => 'x' });
    for (const budget of [{ maxTokens: 100 }, { maxCostUsd: 0.0001 }]) {
      assert.equal((await rig.api.spawnSubagent({ task: 'T', budget })).status, 'out_of_budget');
    }
    assert.equal(rig.model.requests.length, 0);
  });

  it('is not free on a model with no known price', async () => {
    const rig = await openHost({ gateway: true, script: ({ turn }) => [write(`${turn}.txt`, 'x'.repeat(2000))] });
    const { status, usage } = await rig.api.spawnSubagent({
      task: 'T',
      model: 'local-model',
      budget: { maxCostUsd: 0.1 },
    });
    assert.deepEqual([status, usage.costUsd], ['out_of_budget', undefined]);
    assert.ok(usage.tokens <= 4000);
  });

  it('ends at its time limit, or on its signal, and keeps its changes', async () => {
    const rig = await openHost({ script: parts({ T: [[write('b.txt')], () => gate()] }) });
    const controller = new AbortController();
    const runs = [{ budget: { timeoutMs: 2500 } }, { signal: controller.signal }].map((rest) =>
      rig.api.spawnSubagent({ task: 'T', ...rest }),
    );
    await until(() => rig.model.requests.length === 4);
    controller.abort();
    const results = await Promise.all(runs);
    assert.deepEqual(
      results.map(({ status, files }) => [status, files]),
      [
        ['out_of_budget', ['b.txt']],
        ['cancelled', ['b.txt']],
      ],
    );
  });

  it('resolves a bad task to a failed result that names the fault', async () => {
    const rig = await openHost({ script: () => 'x' });
    const cases = [
      [undefined, /Invalid task/],
      [{ task: ' ' }, /must not be blank/],
      [{ task: 'T', tools: ['Teleport'] }, /no tool called "Teleport"/],
      [{ task: 'T', agent: 'nobody' }, /no agent called "nobody"/],
      [{ task: 'T', budget: { maxTokens: -1 } }, /budget.maxTokens/],
      [{ task: 'T', budget: { tokens: 5 } }, /budget/],
      [{ task: 'T', from: '../x' }, /no run with the id/],
      [{ task: 'T', workingDirectory: scratch() }, /not a folder of this workspace/],
    ];
    for (const [task, message] of cases) {
      const result = await rig.api.spawnSubagent(task);
      assert.equal(result.status, 'failed');
      assert.match(result.output, message);
    }
    assert.equal(rig.model.requests.length, 0);
  });

  it('takes a title that looks like options or shell as text', async () => {
    const rig = await openHost({ script: ({ turn }) => (turn ? 'Done.' : [write('--force $(id).txt')]) });
    rig.git('branch', 'offshoot');
    const result = await rig.api.spawnSubagent({ task: '--upload-pack=x ..//@{u}.lock `id` 中文' });
    assert.match(result.branch, /^offshoot-upload-pack-x-u-lock-\w+$/);
    assert.deepEqual((await rig.api.accept(result.id)).applied, ['--force $(id).txt']);
  });

  it('says when a file that it wrote is git-ignored', async () => {
    const rig = await openHost({
      files: { '.gitignore': 'out/\n' },
      script: parts({ T: [[write('out/x.js'), write('y.js')], 'Done.'] }),
    });
    const { files, notices } = await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual(files, ['y.js']);
    const [, copy] = /git-ignored.*out\/x.js. There is a copy in (.*)\.$/.exec(notices.join());
    assert.equal(readFileSync(join(copy, 'out/x.js'), 'utf8'), 'new\n');
  });

  it('works in the same subfolder as the workspace', async () => {
    const root = makeRepository({ 'top.txt': 'top\n', 'pkg/a.txt': 'one\n' });
    const rig = await openHost({
      folder: join(root, 'pkg'),
      script: parts({ T: [[write('b.txt'), call('Read', { file_path: '../top.txt' })], echo] }),
    });
    const result = await rig.api.spawnSubagent({ task: 'T' });
    assert.match(result.output, /outside your working directory/);
    assert.deepEqual(await rig.api.accept(result.id, { paths: ['b.txt'] }), { applied: ['pkg/b.txt'], conflicts: [] });
    assert.ok(existsSync(join(root, 'pkg/b.txt')));
  });

  it('runs beside others, up to the limit, and waits its turn through a git gc', async () => {
    const held = gate();
    const rig = await openHost({
      settings: { maxConcurrent: 3 },
      script: ({ turn }) => (turn ? 'Done.' : held.then(() => [write('b.txt')])),
    });
    const runs = Array.from({ length: 8 }, () => rig.api.spawnSubagent({ task: 'T' }));
    await until(() => rig.model.requests.length === 3);
    assert.equal(rig.host.ledger.all().filter(({ status }) => status === 'queued').length, 5);
    // This one has a snapshot of its own, which no running subagent holds.
    put(rig.folder, { 'a.txt': 'typed since\n' });
    runs.push(rig.api.spawnSubagent({ task: 'T' }));
    await until(() => rig.git('worktree', 'list').trim().split('\n').length === 10);
    rig.git('gc', '--quiet', '--prune=now');
    held.open();
    assert.equal(new Set((await Promise.all(runs)).map(({ branch }) => branch ?? assert.fail())).size, 9);
  });
});
