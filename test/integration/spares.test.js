import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { findRepository } from '../../src/git/repository.ts';
import { emptyTrash } from '../../src/git/spares.ts';
import { headOf } from '../../src/git/trees.ts';
import { addWorktree, removeWorktree } from '../../src/git/worktree.ts';
import { visitsOf } from '../../src/runs/places.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { isAlive, processesOf } from '../rig/processes.js';
import { git, makeRepository, put, scratchStorage } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const KEPT = 'd0/f0';

function contentOf(root) {
  return readdirSync(root, { recursive: true })
    .filter((path) => path !== '.git')
    .sort()
    .map((path) => {
      const file = join(root, path);
      const stats = lstatSync(file);
      const content = stats.isFile() ? readFileSync(file, 'utf8') : stats.isSymbolicLink() && readlinkSync(file);
      return [path, stats.mode, stats.isFile() && stats.nlink, content];
    });
}

describe('a spare worktree', () => {
  let repository;
  let worktrees;
  let count = 0;
  const spares = () => (existsSync(join(worktrees, '../spares')) ? readdirSync(join(worktrees, '../spares')) : []);
  const identityOf = (path) => String(lstatSync(join(path, KEPT), { bigint: true }).ctimeNs);

  async function add(folder = worktrees) {
    const path = join(folder, `offshoot-${++count}`);
    await addWorktree(repository, path, await headOf(repository));
    return path;
  }

  /** Has a worktree used and given back, and checks the next one against a fresh one. Gives whether it was reused. */
  async function afterUse(use) {
    const used = await add();
    const identity = identityOf(used);
    await use(used);
    await removeWorktree(repository, used, { reuse: true });
    const next = await add();
    assert.deepEqual(contentOf(next), contentOf(await add(join(scratchStorage(), 'worktrees'))));
    assert.equal(git(next, 'status', '--porcelain', '--ignored'), '');
    return identityOf(next) === identity;
  }

  function commit(files) {
    put(repository.root, files);
    git(repository.root, 'add', '-A');
    git(repository.root, 'commit', '-m', 'More');
  }

  beforeEach(async () => {
    const files = Array.from({ length: 520 }, (_, i) => [`d${i % 13}/f${Math.floor(i / 13)}`, `${i + 100}\n`]);
    repository = await findRepository(makeRepository({ ...Object.fromEntries(files), '.gitignore': '*.log\n' }));
    worktrees = join(scratchStorage(), 'worktrees');
  });
  afterEach(() => emptyTrash(worktrees));

  it('keeps nothing of its last run, and is of the new snapshot', async () => {
    const steps = [
      'echo x > top.log; echo x > d1/x.log; mkdir -p node_modules/a d1/empty; echo x > node_modules/a/x',
      'git init -q d2; mkfifo d3/pipe; chmod 700 d4; chmod 666 d0/f1; ln d0/f2 hard; rm d0/../d5/f1',
      'cp -p d0/f3 was; echo 999 > d0/f3; touch -r was d0/f3; git update-index --assume-unchanged d0/f3',
      'mv d6 moved; mv d7 t; mv d8 d7; mv t d8; rm -r d9; ln -s d10 d9; git update-index --skip-worktree d11/f0',
    ];
    const wasReused = await afterUse((cwd) => {
      execFileSync('sh', ['-ec', steps.join('; ')], { cwd, env: { PATH: process.env.PATH } });
      rmSync(join(repository.root, 'd12'), { recursive: true });
      commit({ 'd10/f0': 'changed\n', 'new/file': 'new\n' });
    });
    assert.ok(wasReused);
  });

  it('has its filtered files written again', async () => {
    const source = join(repository.gitDir, 'smudge');
    git(repository.root, 'config', 'filter.f.smudge', `cat '${source}'`);
    git(repository.root, 'config', 'filter.f.clean', 'echo stored');
    put(repository.gitDir, { smudge: 'before' });
    commit({ '.gitattributes': 'd1/f1 filter=f\n', 'd1/f1': '' });
    assert.ok(await afterUse(() => put(repository.gitDir, { smudge: 'after' })));
  });

  const changes = {
    'attributes have changed': () => commit({ 'd3/.gitattributes': '* eol=crlf\n' }),
    'line endings have changed': () => git(repository.root, 'config', 'core.autocrlf', 'true'),
    'the user has been in it'(path) {
      const visit = visitsOf(path);
      visit.claim();
      visit.release();
    },
  };
  for (const [name, change] of Object.entries(changes)) {
    it(`is not used when ${name}`, async () => assert.ok(!(await afterUse(change))));
  }

  it('is one of at most eight, each taken once, and all go with the window', async () => {
    const used = await Promise.all(Array.from({ length: 10 }, () => add()));
    const identities = used.map(identityOf);
    for (const path of used) await removeWorktree(repository, path, { reuse: true });
    await until(() => spares().length === 8);
    const taken = (await Promise.all([add(), add(), add()])).map(identityOf);
    assert.deepEqual([taken.filter((each) => identities.includes(each)).length, spares().length], [3, 5]);
    await emptyTrash(worktrees);
    assert.deepEqual(spares(), []);
  });
});

describe('a spare worker', () => {
  afterEach(closeHosts);

  it('is forked only after a run, serves one, is passed over if dead or of an old environment, and ends with the window', async () => {
    const workers = () => execFileSync('ps', ['-A', '-o', 'ppid=,pid=']).toString();
    const spares = () =>
      processesOf({ words: ['worker.cjs'] })
        .map(({ pid }) => pid)
        .filter((pid) => new RegExp(`^ *${process.pid} +${pid}$`, 'm').test(workers()));
    const script = ({ turn, results }) => (turn ? results[0].text : [call('Bash', { command: 'echo $PPID $LATER' })]);
    const { api, host } = await openHost({ script, settings: { sandbox: false } });
    const run = async () => (await api.spawnSubagent({ task: 'T' })).output.trim();
    const nextSpare = () => until(() => spares()[0]);
    assert.deepEqual(spares(), []);
    await run();
    const first = await nextSpare();
    assert.deepEqual([await run(), isAlive(first)], [String(first), false]);

    const dead = await nextSpare();
    process.kill(dead, 'SIGKILL');
    await until(() => !workers().includes(` ${dead}\n`));
    assert.match(await run(), /^\d+$/);

    await nextSpare();
    process.env.LATER = 'later';
    assert.match(await run().finally(() => delete process.env.LATER), /^\d+ later$/);
    await nextSpare();
    await host.close();
    assert.deepEqual(spares(), []);
  });
});
