import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { diskStore } from '../../src/files/store.ts';
import { addLazyWorktree, fetchFiles } from '../../src/git/lazy.ts';
import { findRepository } from '../../src/git/repository.ts';
import { takeSnapshot } from '../../src/git/snapshot.ts';
import { worktreeAt } from '../../src/git/worktree.ts';
import { messageRun } from '../../src/host/control.ts';
import { rootCaller } from '../../src/runs/caller.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { startDoomedHost } from '../rig/processes.js';
import { git, makeRepository, put, scratch, scratchStorage } from '../rig/repository.js';
import { parts } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const CASES = Number(process.env.OFFSHOOT_CASES ?? 2);
const SEED = Number(process.env.OFFSHOOT_SEED ?? 1);
const TEXT = 'one\ntwo\n';

const write = (file_path, content = 'new\n') => call('Write', { file_path, content });
const edit = (file_path) => call('Edit', { file_path, old_string: 'one', new_string: 'ONE' });
const isWhole = ({ placement }) => existsSync(join(placement.worktreePath, '.git'));
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((path) => !/(^|\/)\.git$/.test(path) && lstatSync(join(folder, path)).isFile())
    .sort();

/** Starts a run as the main agent does, which is given no path and so needs no checkout. */
async function spawn({ host }, task) {
  const { id, status, output } = await host.supervisor.spawn({ task }, rootCaller(host.platform.settings()));
  assert.equal(status, 'completed', output);
  return host.ledger.get(id);
}

/** A lazy worktree can serve these. */
const ORDINARY = [
  ...['a.txt', 'src/é b.txt', 'src/deep/c.txt', 'run.sh', 'stored-crlf.txt', 'win/w.bat', 'large.bin', 'lossy.f'],
  ...['id.c', 'tracked.log', 'untracked.txt', '.env', '.npmrc', 'denied/d.txt', 'src', 'a.txt/under', '../outside'],
  ...['new.txt', 'src/new/n.txt', 'win/new.bat', 'new.bin', 'new.log', 'src/new.tmp', 'src/kept.log', '"q"\\*.txt'],
];
const ODD = [
  ...['link', 'folder-link/deep/c.txt', 'outward/x', 'lib/l.txt', 'lib/new.txt', 'A.TXT', 'SRC/x.txt', 'huge.txt'],
  ...['.gitattributes', 'src/.gitignore', 'node_modules/dep.js', 'included.log'],
];

function awkwardRepository() {
  const folder = makeRepository({ 'stored-crlf.txt': 'one\r\ntwo\r\n', 'tracked.log': TEXT, '.env': TEXT });
  git(folder, '-c', 'protocol.file.allow=always', 'submodule', 'add', makeRepository({ 'l.txt': TEXT }), 'lib');
  git(folder, 'lfs', 'install', '--local', '--skip-repo');
  git(folder, 'config', 'filter.lossy.clean', 'sed /two/d');
  git(folder, 'config', 'filter.lossy.smudge', 'cat; echo smudged');
  put(folder, {
    ...Object.fromEntries(ORDINARY.slice(0, 9).flatMap((path) => (path.includes('crlf') ? [] : [[path, TEXT]]))),
    'id.c': 'one $Id$\n',
    'denied/d.txt': TEXT,
    'huge.txt': `${TEXT}${'x'.repeat(2 ** 20)}`,
    '.npmrc': '//host/:_authToken=one\n',
    '.gitattributes': '*.bin filter=lfs -text\n*.f filter=lossy\n*.c ident\n',
    'win/.gitattributes': '*.bat eol=crlf\n',
    '.gitignore': '*.log\nnode_modules\n',
    'src/.gitignore': '*.tmp\n!kept.log\n',
    '.worktreeinclude': 'included.log\n',
  });
  chmodSync(join(folder, 'run.sh'), 0o755);
  for (const [name, to] of Object.entries({ link: 'a.txt', 'folder-link': 'src', outward: scratch() }))
    symlinkSync(to, join(folder, name));
  git(folder, 'add', '-A');
  git(folder, 'commit', '-m', 'More');
  put(folder, { 'untracked.txt': TEXT, 'node_modules/dep.js': TEXT, 'included.log': TEXT });
  return folder;
}

describe('a lazy worktree', () => {
  afterEach(closeHosts);

  describe('gives what a whole one does', () => {
    let folder;
    before(() => {
      folder = awkwardRepository();
    });

    /** All that the model, the user and git can tell of a run that makes `replies`, after a first that sets its kind. */
    async function outcomeOf(rig, first, replies) {
      const seen = [];
      rig.asked.length = 0;
      rig.model.script = ({ turn, results }) => {
        if (turn > 1) seen.push(results.map(({ text, isError }) => ({ text, isError })));
        return [[first], ...replies][turn] ?? 'Done.';
      };
      const run = await spawn(rig, 'T');
      const wasWhole = isWhole(run);
      await rig.api.listRuns();
      const { worktreePath } = run.placement;
      const files = filesIn(worktreePath).map((path) => {
        const file = join(worktreePath, path);
        return [path, lstatSync(file).mode, createHash('sha1').update(readFileSync(file)).digest('hex')];
      });
      const asked = rig.asked.map(({ action }) => action.path).sort();
      const facts = { seen, asked, files, notices: run.notices, tree: run.proposal.tree, changes: run.proposal.files };
      await rig.api.discard(run.id);
      return { wasWhole, facts: JSON.parse(JSON.stringify(facts).replaceAll(run.id, 'ID')) };
    }

    async function compare(replies, autocrlf = 'false') {
      git(folder, 'config', 'core.autocrlf', autocrlf);
      const rig = await openHost({ folder, rules: { deny: ['Read(./denied/**)'] } });
      const all = [...replies, [write('last.txt')]];
      const lazy = await outcomeOf(rig, call('Read', { file_path: 'absent' }), all);
      const whole = await outcomeOf(rig, call('Glob', { pattern: 'absent' }), all);
      assert.deepEqual(lazy.facts, whole.facts);
      assert.ok(whole.wasWhole);
      return lazy;
    }

    const each = (path) => [call('Read', { file_path: path }), edit(path), write(path, 'one\r\nmore\r\n')];

    it('for every ordinary file, without a checkout', async () => {
      const { wasWhole, facts } = await compare([ORDINARY.flatMap(each)], 'true');
      assert.deepEqual([wasWhole, facts.changes.length > 15, facts.notices.length], [false, true, 1]);
    });

    it('by being made whole for any other file', async () => {
      const repository = await findRepository(folder);
      const { commit } = await takeSnapshot(repository, diskStore());
      const worktree = worktreeAt(repository, join(scratchStorage(), 'worktrees', 'odd'));
      await addLazyWorktree(repository, worktree.root, commit);
      const served = [];
      for (const path of ['a.txt', ...ODD]) if (await fetchFiles(repository, worktree, [path])) served.push(path);
      assert.deepEqual(served, ['a.txt']);
    });

    for (let seed = SEED; seed < SEED + CASES; seed++) {
      it(`for random calls (OFFSHOOT_SEED=${seed})`, async () => {
        const dice = [...createHash('sha512').update(String(seed)).digest()];
        const pick = (list) => list[dice.pop() % list.length];
        const some = () => Array.from({ length: 5 }, () => pick(each(pick(ORDINARY))));
        await compare([some(), some(), each(ODD[seed % ODD.length]), some()], pick(['true', 'false', 'input']));
      });
    }
  });

  const LINES = 'one\n2\n3\n4\n5\n6\n7\n8\nnine\n';
  const files = { 'a.txt': LINES, 'b.txt': 'b\n', 'far/c.txt': 'c\n' };

  it('goes through a rejection, a follow-up and an accept with only its own files', async () => {
    const nine = call('Edit', { file_path: 'a.txt', old_string: 'nine', new_string: 'NINE' });
    const script = parts({ T: [[edit('a.txt'), nine, write('x')], 'Done.', [write('y')], 'Done.'] });
    const rig = await openHost({ files, script });
    const run = await spawn(rig, 'T');
    const { decisions } = rig.host;
    await decisions.rejectHunk((await decisions.hunks(run.id, 'a.txt'))[0]);
    await decisions.rejectFiles(run.id, ['x']);
    await (await messageRun(rig.host, run.id, {})).done;
    assert.deepEqual(filesIn(run.placement.worktreePath), ['a.txt', 'y']);
    assert.deepEqual((await rig.api.accept(run.id)).applied, ['a.txt', 'y']);
    assert.equal(rig.read('a.txt'), LINES.replace('nine', 'NINE'));
  });

  it('keeps its snapshot through a garbage collection, and is a clean checkout for an API caller', async () => {
    const collect = () => {
      rig.git('gc', '--prune=now');
      rig.git('worktree', 'prune');
      return [edit('mine')];
    };
    const rig = await openHost({ files, script: parts({ T: [[write('x')], collect, 'Done.'] }) });
    put(rig.folder, { mine: TEXT });
    const { worktreePath, branch, files: changed } = await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual(changed, ['mine', 'x']);
    assert.deepEqual(filesIn(worktreePath), ['a.txt', 'b.txt', 'far/c.txt', 'mine', 'x']);
    assert.equal(git(worktreePath, 'status', '--porcelain', '--branch'), `## ${branch}`);
    rig.git('worktree', 'remove', worktreePath);
  });

  it('loses nothing if its host is killed while it is being made whole', async () => {
    const CHILD = [[write('x'), write('x.log'), edit('a.txt')], [call('Glob', { pattern: '*' })]];
    const script = parts({ Hi: [[call('Agent', { prompt: 'CHILD' })]], CHILD });
    const rig = await openHost({ files: { ...files, '.gitignore': '*.log' }, script });
    const kill = { victim: 'group', step: 'git read-tree', nth: 1 };
    assert.equal((await startDoomedHost({ ...rig.options, message: 'Hi', kill }).ended).steps.at(-1), kill.step);
    rig.model.script = () => 'Done.';
    await rig.reload();
    const [{ files: changed, notices, worktreePath }] = await rig.api.listRuns();
    assert.deepEqual(changed, ['a.txt', 'x']);
    assert.deepEqual(readdirSync(/There is a copy in (.*)\.$/.exec(notices[0])[1]), ['x.log']);
    assert.deepEqual(filesIn(worktreePath), ['.gitignore', 'a.txt', 'b.txt', 'far/c.txt', 'x', 'x.log']);
  });
});

describe('work in a worktree', () => {
  afterEach(closeHosts);
  const files = { 'a.txt': TEXT, 'src/b.txt': TEXT };
  const copyOf = ({ notices }, name) => readFileSync(join(/ in (\/.*)\.$/.exec(notices.at(-1))[1], name), 'utf8');
  const placeOf = (rig) => rig.host.ledger.all().at(-1).placement.worktreePath;

  it("is still only what was written after the user's git gives a lazy one an index", async () => {
    const rig = await openHost({ files, script: parts({ Go: [[write('n.txt')], 'Done.'] }) });
    const run = await spawn(rig, 'Go');
    git(rig.folder, 'worktree', 'repair');
    git(placeOf(rig), 'add', 'n.txt');
    assert.deepEqual((await rig.api.accept(run.id)).applied, ['n.txt']);
  });

  it('is kept if the user has git forget the worktree in mid-run', async () => {
    const prune = () => {
      git(rig.folder, 'worktree', 'unlock', placeOf(rig));
      git(rig.folder, 'worktree', 'prune');
      return 'Done.';
    };
    const rig = await openHost({ files, script: parts({ Go: [[write('n.txt')], prune] }) });
    assert.equal(copyOf(await spawn(rig, 'Go'), 'n.txt'), 'new\n');
  });

  it('is kept if it is an edit to a file that set-up made', async () => {
    const steps = [[call('Bash', { command: 'true' })], [edit('lock.txt')], 'Done.'];
    const guarded = { 'worktree.setupCommand': { value: 'echo one > lock.txt' } };
    const rig = await openHost({ files, guarded, script: parts({ Go: steps }) });
    assert.equal(copyOf(await spawn(rig, 'Go'), 'lock.txt'), 'ONE\n');
  });

  it('is seen and proposed if it comes through an MCP tool', async () => {
    const made = () => {
      put(placeOf(rig), { 'made.txt': readFileSync(join(placeOf(rig), 'a.txt'), 'utf8') });
      return 'Done.';
    };
    const rig = await openHost({ files, script: parts({ Go: [[call('UseMcpTool', {})], made] }) });
    assert.deepEqual(
      (await spawn(rig, 'Go')).proposal.files.map(({ path }) => path),
      ['made.txt'],
    );
  });

  it('no longer deletes a tracked, git-ignored file once that is rejected', async () => {
    const folder = makeRepository({ ...files, 'tracked.log': TEXT });
    put(folder, { '.gitignore': '*.log\n' });
    const rig = await openHost({
      folder,
      script: parts({ Go: [[call('Bash', { command: 'rm tracked.log; echo 2 > a.txt' })], 'Done.'] }),
    });
    const run = await spawn(rig, 'Go');
    await rig.host.decisions.rejectFiles(run.id, ['tracked.log']);
    assert.deepEqual([(await rig.api.accept(run.id)).applied, rig.read('tracked.log')], [['a.txt'], TEXT]);
  });
});
