import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { closeHosts, openHost } from '../rig/host.js';
import { put, scratch } from '../rig/repository.js';
import { call } from '../stand-in/index.js';

const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n';
const EVERY_KIND =
  'sed -i.bak s/one/ONE/\\;s/nine/NINE/ a.txt; rm a.txt.bak old/b.txt f; mkdir f new; echo x > f/g; echo x > new/h; ln -s a.txt link; chmod +x c.txt';

/** The task is a shell command. */
async function open() {
  const rig = await openHost({
    files: { 'a.txt': LINES, 'old/b.txt': 'b\n', 'c.txt': 'c\n', f: 'f\n' },
    script: ({ turn, last }) => (turn ? 'Done.' : [call('Bash', { command: last.split('\n').at(-1) })]),
  });
  const pending = async (id) => (await rig.api.listRuns()).find((run) => run.id === id).files;
  return Object.assign(rig, { pending, run: (task, rest) => rig.api.spawnSubagent({ task, ...rest }) });
}

/** Every file, link and folder but git's own. */
function contentOf(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => !/^\.git(\/|$)/.test(name));
  return names.sort().map((name) => {
    const path = join(folder, name);
    const stats = lstatSync(path);
    return [
      name,
      stats.isFile() ? [stats.mode & 0o100, readFileSync(path, 'utf8')] : stats.isSymbolicLink() && readlinkSync(path),
    ];
  });
}

describe('undoing an accept', () => {
  afterEach(closeHosts);

  it('takes back every kind of change, keeps what was typed since, and proposes it again, across a reload', async () => {
    const rig = await open();
    const { id, files, worktreePath } = await rig.run(EVERY_KIND);
    const mine = LINES.replace('five', 'mine');
    put(rig.folder, { 'a.txt': mine });
    const expected = contentOf(rig.folder);
    put(rig.folder, { 'a.txt': LINES });
    await rig.api.accept(id);
    put(rig.folder, { 'a.txt': rig.read('a.txt').replace('five', 'mine') });
    await rig.reload();
    assert.deepEqual((await rig.api.undoAccept(id)).conflicts, []);
    assert.deepEqual([contentOf(rig.folder), await rig.pending(id), existsSync(worktreePath)], [expected, files, true]);
    await assert.rejects(rig.api.undoAccept(id), /no accept to undo/);
    await rig.api.accept(id);
    assert.equal(rig.read('a.txt'), mine.replace('one', 'ONE').replace('nine', 'NINE'));
  });

  it('leaves a change that the user had already made themselves', async () => {
    const { run, api, folder, read } = await open();
    const { id } = await run('echo same > c.txt; echo x > f');
    put(folder, { 'c.txt': 'same\n' });
    await api.accept(id);
    await api.undoAccept(id);
    assert.deepEqual([read('c.txt'), read('f')], ['same\n', 'f\n']);
  });

  it('writes nothing if the user has edited what was accepted', async () => {
    const { run, api, folder, read, pending } = await open();
    const { id } = await run('echo x > new; echo x > f');
    await api.accept(id);
    put(folder, { new: 'x\nmine\n' });
    assert.deepEqual(await api.undoAccept(id), { applied: [], conflicts: ['new'] });
    assert.deepEqual([read('new'), read('f'), await pending(id)], ['x\nmine\n', 'x\n', []]);
  });

  it('gives the changes back to a proposal that grew from it', async () => {
    const { run, api, pending } = await open();
    const first = await run('echo 1 > x');
    const second = await run('echo 2 > y', { from: first.id });
    await api.accept(first.id);
    assert.deepEqual(await pending(second.id), ['y']);
    await api.undoAccept(first.id);
    assert.deepEqual(await pending(second.id), ['x', 'y']);
  });

  it('does so even if that proposal was discarded at the time, and not once it has been accepted again', async () => {
    const { run, api, pending, host } = await open();
    const first = await run('echo 1 > x');
    const second = await run('echo 2 > y', { from: first.id });
    await api.accept(first.id);
    await api.discard(second.id);
    await api.undoAccept(first.id);
    await host.proposals.restore(second.id);
    assert.deepEqual(await pending(second.id), ['x', 'y']);
    await api.accept(first.id);
    assert.deepEqual(await pending(second.id), ['y']);
  });
});

describe('a host that is killed at each step', () => {
  const doomed = join(scratch(), 'doomed.cjs');
  before(() => {
    const entryPoints = [join(import.meta.dirname, '../rig/doomed-accept.js')];
    const define = {
      'import.meta.dirname': JSON.stringify(import.meta.dirname),
      'import.meta.url': JSON.stringify(import.meta.url),
    };
    buildSync({
      entryPoints,
      outfile: doomed,
      bundle: true,
      platform: 'node',
      mainFields: ['module', 'main'],
      define,
      logLevel: 'error',
    });
  });
  afterEach(closeHosts);

  for (const operation of ['all', 'hunk', 'undo']) {
    it(`of ${operation === 'undo' ? 'an undo' : `accepting ${operation === 'all' ? 'everything' : 'a hunk'}`} is completed or rolled back by the next start`, async function () {
      this.timeout(240_000);
      const rig = await open();
      const { id } = await rig.run(EVERY_KIND);
      put(rig.folder, { 'a.txt': LINES.replace('five', 'mine') });
      if (operation === 'undo') await rig.api.accept(id);
      const stateNow = async () => {
        await rig.api.listRuns();
        const { proposal, fate } = rig.host.ledger.get(id);
        return {
          files: contentOf(rig.folder),
          pending: fate ?? JSON.stringify(proposal.files),
          branches: rig.git('branch', '--format=%(refname)'),
          worktrees: [
            rig.git('worktree', 'list').split('\n').length,
            readdirSync(join(rig.options.storageDir, 'worktrees')),
          ],
        };
      };
      const before = await stateNow();
      const saved = [rig.folder, rig.options.storageDir].map((folder) => [folder, scratch()]);
      const copy = { recursive: true, verbatimSymlinks: true, filter: (path) => !path.endsWith('/trash') };
      await rig.host.close();
      for (const [folder, backup] of saved) cpSync(folder, backup, copy);
      const attempt = async (killAt) => {
        await rig.host.close();
        for (const [folder, backup] of saved) {
          rmSync(folder, { recursive: true, maxRetries: 5 });
          cpSync(backup, folder, copy);
        }
        const { signal, status, stderr } = spawnSync(process.execPath, [
          doomed,
          JSON.stringify({ ...rig.options, id, operation, killAt }),
        ]);
        assert.ok(signal === 'SIGKILL' || status === 0, String(stderr));
        await rig.reload();
        return { killed: !!signal, state: await stateNow() };
      };

      const { state: after } = await attempt(0);
      assert.notDeepEqual(after.files, before.files);
      let outcomes = '';
      for (let killAt = 1; ; killAt++) {
        const { killed, state } = await attempt(killAt);
        const isDone = state.pending === after.pending;
        assert.deepEqual(state, isDone ? after : before, `killed at step ${killAt}`);
        outcomes += isDone ? 'c' : 'r';
        if (!killed) break;
      }
      assert.match(outcomes, /^r{8,}c+$/);
      assert.match(rig.options.warnings.join(), /was interrupted. It has been taken back\./);
    });
  }
});
