import assert from 'node:assert/strict';
import fs, { existsSync, linkSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { createHost } from '../../src/host/host.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { diskPlatform } from '../rig/platform.js';
import { git, makeRepository, put } from '../rig/repository.js';
import { gate, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

/** The task is a shell command, and the answer is what it printed. */
const script = ({ turn, last, results }) =>
  turn ? results[0].text : [call('Bash', { command: last.split('\n').at(-1) })];

async function open(options) {
  const rig = await openHost({ script, ...options });
  return Object.assign(rig, { run: (task, rest) => rig.api.spawnSubagent({ task, ...rest }) });
}

describe('no work is lost', () => {
  afterEach(closeHosts);

  it('when a file is renamed to another case on a disk that ignores case', async () => {
    const { run, api, folder, read } = await open();
    const { id } = await run('mv a.txt A.txt');
    // On such a disk both names lead to one file, and deleting either deletes it.
    const [old, renamed] = [join(folder, 'a.txt'), join(folder, 'A.txt')];
    if (!existsSync(renamed)) linkSync(old, renamed);
    const { rmSync } = fs;
    fs.rmSync = (path, options) => {
      for (const name of path === old ? [old, renamed] : [path]) rmSync(name, options);
    };
    syncBuiltinESMExports();
    try {
      assert.deepEqual((await api.accept(id)).conflicts, []);
    } finally {
      fs.rmSync = rmSync;
      syncBuiltinESMExports();
    }
    assert.deepEqual([readdirSync(folder).sort(), read('A.txt')], [['.git', 'A.txt'], 'one\n']);
  });

  it('when a subagent stops tracking a file', async () => {
    const { run } = await open({ settings: { sandbox: false } });
    assert.deepEqual((await run('git rm -q --cached a.txt; echo a.txt > .gitignore')).files, ['.gitignore']);
  });

  it('when it makes a repository of its own', async () => {
    const { run } = await open();
    const { files } = await run(
      'git init -q app; cd app; echo x > main.js; echo junk > .gitignore; echo x > junk; git init -q deep; echo x > deep/y',
    );
    assert.deepEqual(files, ['app/.gitignore', 'app/deep/y', 'app/main.js']);
  });

  it('when it writes where an uninitialised submodule belongs', async () => {
    const folder = makeRepository({ 'a.txt': 'one\n' });
    git(folder, '-c', 'protocol.file.allow=always', 'submodule', 'add', makeRepository({ b: 'b' }), 'lib');
    git(folder, 'submodule', 'deinit', '--force', 'lib');
    const { run, model } = await open({ folder });
    const { notices, files } = await run('echo mine > lib/new.txt');
    assert.match(model.requests[0].first, /leaves out submodules that are not initialised.*: lib/);
    assert.deepEqual(
      [files, readFileSync(join(/a copy in (.*)\.$/.exec(notices[1])[1], 'lib/new.txt'), 'utf8')],
      [[], 'mine\n'],
    );
  });

  it('when git is told not to look at files', async () => {
    const folder = makeRepository({ a: '0', b: '0', c: '0' });
    git(folder, 'update-index', '--assume-unchanged', 'a');
    git(folder, 'update-index', '--skip-worktree', 'b');
    git(folder, 'config', 'core.ignoreStat', 'true');
    put(folder, { a: '1', b: '2' });
    const { output, files } = await (await open({ folder })).run('cat a b; echo 3 > c');
    assert.deepEqual([output, files], ['12', ['c']]);
  });

  it('when the workspace is a folder that an outer repository ignores', async () => {
    const outer = makeRepository({ '.gitignore': 'projects/\n', 'projects/app/a.txt': 'one\n' });
    assert.match(
      (await (await open({ folder: join(outer, 'projects/app') })).run('ls')).output,
      /is not a git repository/,
    );
  });

  it('when a name is not UTF-8', async function () {
    if (process.platform !== 'linux') return this.skip();
    const { run, api } = await open();
    const { id, files, worktreePath } = await run('echo x > $(printf "caf\\351")');
    assert.deepEqual([(await api.accept(id)).conflicts, readdirSync(worktreePath).length], [files, 3]);
  });

  it("when the user commits on a proposal's branch", async () => {
    const { run, api, git, folder, read } = await open();
    const { id, branch, worktreePath } = await run('echo x > b');
    git('worktree', 'remove', worktreePath);
    git('switch', branch);
    put(folder, { c: 'mine\n' });
    git('add', 'c');
    git('commit', '-m', 'Mine');
    await assert.rejects(api.discard(id), /is checked out in/);
    git('switch', 'main');
    assert.deepEqual([(await api.listRuns())[0].files, git('log', '-1', '--format=%s', branch)], [['b', 'c'], 'Mine']);
    await api.accept(id);
    assert.equal(read('c'), 'mine\n');
  });

  it('when a run and the one that started from it are both accepted', async () => {
    const { run, api, read } = await open();
    const first = await run('echo one > b');
    const second = await run('echo two > b; echo x > c', { from: first.id });
    const third = await run('echo three > b', { from: second.id });
    await api.accept(first.id);
    assert.deepEqual(await api.accept(third.id), { applied: ['b', 'c'], conflicts: [] });
    assert.deepEqual([read('b'), (await api.listRuns()).filter(({ hasChanges }) => hasChanges)], ['three\n', []]);
  });

  it('when a second window opens after the machine has slept', async () => {
    const held = gate();
    const rig = await open({ script: (request) => (request.turn ? held.then(() => 'Done.') : script(request)) });
    const running = rig.run('echo x > b');
    await until(() => rig.model.requests.length === 2);
    utimesSync(join(rig.options.storageDir, 'windows', rig.host.lease.id), 0, 0);
    const second = createHost(diskPlatform(rig.options));
    await second.ready;
    assert.equal(second.ledger.all()[0].status, 'running');
    held.open();
    assert.deepEqual((await running).files, ['b']);
    await second.close();
  });

  it('when a wide batch of reads is more than the budget can take', async () => {
    const read = call('Read', { file_path: 'big.txt' });
    const { run } = await open({
      files: { 'big.txt': `${'x'.repeat(99)}\n`.repeat(260) },
      script: ({ turn, results }) =>
        turn ? `Saw ${results.filter(({ text }) => !text.includes('left out')).length}` : Array(24).fill(read),
    });
    assert.match((await run('T')).output, /^Saw 1\d$/);
  });

  it('or time, when a checkout filter hangs', async () => {
    const folder = makeRepository({ '.gitattributes': '*.txt filter=slow\n', 'a.txt': 'one\n' });
    git(folder, 'config', 'filter.slow.smudge', 'sleep 8; cat');
    const started = Date.now();
    const { status } = await (await open({ folder })).run('ls', { budget: { timeoutMs: 500 } });
    assert.deepEqual(
      [status, Date.now() - started < 7000, git(folder, 'worktree', 'list').split('\n').length],
      ['out_of_budget', true, 1],
    );
  });
});
