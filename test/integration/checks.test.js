import assert from 'node:assert/strict';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { sendBackFailure } from '../../src/host/revise.ts';
import { findSetup } from '../../src/provide/index.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { makeRepository, put } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';
const writes = (files) => Object.entries(files).map(([file_path, content]) => call('Write', { file_path, content }));

async function open(command, { byRepository = false, ...options } = {}) {
  const guarded = { 'checks.command': command && { value: command, byRepository }, ...options.guarded };
  const rig = await openHost({
    files: { 'a.txt': LINES, '.gitignore': 'out\n' },
    script: () => '',
    ...options,
    guarded,
  });
  const state = (id) => rig.host.checks.stateOf(rig.host.ledger.get(id));
  return Object.assign(rig, {
    state,
    propose(files, rest) {
      rig.model.script = ({ turn }) => (turn ? 'All tests pass.' : writes(files));
      return rig.api.spawnSubagent({ task: 'T', ...rest });
    },
    outcome: (id) => until(() => state(id) !== 'running' && state(id)),
    log: (id) => readFileSync(rig.host.ledger.get(id).check.log, 'utf8'),
    async looked(id) {
      await rig.host.checks.freshness.look();
      return state(id);
    },
  });
}

describe('checks', () => {
  afterEach(closeHosts);

  it("run by themselves and go by the exit code, not the agent's word", async () => {
    const rig = await open('cat a.txt; echo junk > made; ! grep -q BAD a.txt');
    const [good, bad] = [await rig.propose({ 'a.txt': 'GOOD\n' }), await rig.propose({ 'a.txt': 'BAD\n' })];
    assert.deepEqual([await rig.outcome(good.id), await rig.outcome(bad.id)], ['passed', 'failed']);
    assert.match(rig.log(bad.id), /BAD/);
    assert.deepEqual([rig.git('status', '--short'), (await rig.api.listRuns())[0].files], ['', ['a.txt']]);
  });

  it("run on the user's present files with the proposals merged in, and with nothing left of the last run", async () => {
    const rig = await open('cat a.txt; ls; echo x > out; echo x > made; echo changed > a.txt');
    const first = await rig.propose({ 'a.txt': LINES.replace('one', 'FIRST') });
    const second = await rig.propose({ 'a.txt': LINES.replace('seven', 'SECOND'), 'b.txt': 'b\n' });
    await rig.outcome(second.id);
    put(rig.folder, { 'a.txt': LINES.replace('four', 'MINE'), untracked: '' });
    const { passed, logPath } = await rig.api.runChecks([first.id, second.id]);
    assert.ok(passed);
    assert.match(
      readFileSync(logPath, 'utf8'),
      /\nFIRST\ntwo\nthree\nMINE\nfive\nsix\nSECOND\na.txt\nb.txt\nuntracked\n\n/,
    );
    await rig.api.accept(first.id);
    assert.equal(await rig.looked(second.id), 'passed');
    await rig.host.close();
    assert.equal(rig.git('worktree', 'list').split('\n').length, 2);
  });

  it('hold across an accepted hunk and a reload, and are stale once the result would differ', async () => {
    const rig = await open('true');
    const { id } = await rig.propose({
      'a.txt': LINES.replace('one', 'ONE').replace('four', '4').replace('seven', '7'),
    });
    await rig.outcome(id);
    const first = async () => (await rig.host.decisions.hunks(id, 'a.txt'))[0];
    await rig.host.decisions.acceptHunk(await first());
    put(rig.folder, { out: 'ignored' });
    await rig.reload();
    assert.equal(await rig.looked(id), 'passed');
    await rig.host.decisions.rejectHunk(await first());
    assert.deepEqual([rig.state(id), await rig.looked(id)], ['stale', 'stale']);
    await rig.api.runChecks([id]);
    assert.equal(rig.state(id), 'passed');
    put(rig.folder, { 'other.txt': 'mine\n' });
    assert.equal(await rig.looked(id), 'stale');
  });

  it('refuse a conflict rather than fail it', async () => {
    const rig = await open('true');
    const { id } = await rig.propose({ 'a.txt': 'theirs\n', 'd/e': 'x' });
    await rig.outcome(id);
    put(rig.folder, { 'a.txt': 'mine\n', d: 'a file' });
    await assert.rejects(rig.api.runChecks([id]), /conflict in d\/e, a\.txt/);
  });

  it("do not run a repository's command, or a suggested one, until it is confirmed, and again if it changes", async () => {
    const files = { 'package.json': '\ufeff{"scripts": {"test": "x"}}', 'pnpm-lock.yaml': '' };
    const rig = await open(undefined, { files });
    const { commands } = rig.host.checks;
    assert.equal(await commands.suggest(rig.folder), 'pnpm test');
    rig.options.guarded['checks.command'] = { value: 'true', byRepository: true };
    const { id } = await rig.propose({ 'a.txt': 'x' });
    assert.equal(rig.state(id), undefined);
    await assert.rejects(rig.api.runChecks([id]), /no check command yet/);
    commands.confirm(rig.folder, await commands.suggest(rig.folder));
    await rig.reload();
    assert.ok((await rig.api.runChecks([id])).passed);
    rig.options.guarded['checks.command'].value = 'false';
    await assert.rejects(rig.api.runChecks([id]), /no check command yet/);
  });

  it("run at the workspace's folder, whichever part of it a run worked in, and never for two folders at once", async () => {
    const rig = await open('test ! -f x/bad', { files: { 'x/a': '', 'y/a': '' } });
    const { id } = await rig.propose({ bad: '' }, { workingDirectory: 'x' });
    assert.equal(await rig.outcome(id), 'failed');
    rig.options.folders = ['x', 'y'].map((name) => join(rig.folder, name));
    const other = await rig.propose({ b: '' }, { workingDirectory: 'y' });
    await assert.rejects(rig.api.runChecks([id, other.id]), /different folders/);
  });

  it('are run again if a reload cut them short, and are stale after an edit in the worktree that nothing saw', async () => {
    const rig = await open('sleep 60');
    const { id, worktreePath } = await rig.propose({ 'a.txt': 'x' });
    await rig.host.close();
    rig.options.guarded['checks.command'].value = 'true';
    await rig.reload();
    assert.equal(await rig.outcome(id), 'passed');
    put(worktreePath, { 'a.txt': 'by hand' });
    assert.equal(await rig.looked(id), 'stale');
  });

  it('fail at their time limit, and end when the proposal is discarded', async () => {
    const rig = await open('sleep 60', { settings: { checkTimeoutMs: 300 } });
    const { id } = await rig.propose({ 'a.txt': 'x' });
    assert.equal(await rig.outcome(id), 'failed');
    assert.match(rig.log(id), /time limit/);
    rig.options.settings.checkTimeoutMs = 60_000;
    const running = assert.rejects(rig.api.runChecks([id]), /were stopped/);
    await until(() => rig.state(id) === 'running');
    await rig.api.discard(id);
    await running;
  });

  it('go back to the same subagent when they fail, and run again on its revision', async () => {
    const rig = await open('echo THE-COMPLAINT; grep -q GOOD a.txt');
    const { id } = await rig.propose({ 'a.txt': 'BAD\n' });
    await rig.outcome(id);
    rig.model.script = ({ turn }) => (turn === 2 ? writes({ 'a.txt': 'GOOD\n' }) : 'Fixed.');
    await (await sendBackFailure(rig.host, id)).done;
    assert.match(rig.model.requests[2].last, /Exit code 1.*THE-COMPLAINT/s);
    assert.equal(await rig.outcome(id), 'passed');
  });

  for (const [texts, judged, headline] of [
    [['BAD', 'GOOD', 'BAD'], [], /^\*\*Only Attempt \d passed the checks/],
    [['GOOD', 'BAD', 'GOOD'], ['GOOD', 'GOOD'], /judged best/],
    [['BAD', 'BAD'], ['BAD', 'BAD'], /judged best.*failed the checks/s],
  ]) {
    it(`rank attempts that are ${texts.join(', ')} ahead of the judge`, async () => {
      const rig = await open('grep -q GOOD a.txt');
      const left = [...texts];
      const choose = ({ first }) => [call('Choose', { reasons: 'R', winner: /Attempt \d/.exec(first)[0] })];
      rig.model.script = parts({
        'Compare the': [choose, 'Done.'],
        TASK: [() => writes({ 'a.txt': `${left.shift()}\n` }), 'Done.'],
      });
      const { chosen, output } = await rig.api.bestOf({ task: 'TASK' }, { attempts: texts.length });
      assert.match(output, headline);
      assert.deepEqual(rig.requestsOf('Compare the')[0]?.first.match(/(?<=^\+)(GOOD|BAD)/gm) ?? [], judged);
      assert.equal(rig.state(chosen.id), texts.includes('GOOD') ? 'passed' : 'failed');
    });
  }
});

describe('a worktree', () => {
  afterEach(closeHosts);
  const running =
    (command) =>
    ({ turn, results }) =>
      turn ? results[0].text : [call('Bash', { command })];

  function workspaces() {
    const folder = makeRepository({
      '.gitignore': 'node_modules\nlocal.json\n',
      '.worktreeinclude': 'local.json\n',
      'packages/lib/index.js': 'exports.ok = true;\n',
    });
    put(folder, { 'node_modules/dep/index.js': 'exports.dep = 1;\n', 'local.json': '{"here": 1}' });
    symlinkSync('../packages/lib', join(folder, 'node_modules/lib'));
    return folder;
  }

  it("has dependencies that lead to its own code, so a broken package fails the checks while the user's copy passes", async () => {
    const rig = await open(
      `node -e "require('dep'); require('./local.json'); process.exit(require('lib').ok ? 0 : 1)"`,
      { folder: workspaces() },
    );
    const fine = await rig.propose({ 'x.txt': 'x' });
    const broken = await rig.propose({ 'packages/lib/index.js': 'exports.ok = false;\n' });
    assert.deepEqual([await rig.outcome(fine.id), await rig.outcome(broken.id)], ['passed', 'failed']);
    rig.model.script = running(
      'echo > .gitignore; echo ruined > node_modules/dep/index.js; cat node_modules/lib/index.js local.json',
    );
    const { output, files } = await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual([output, files], ['exports.ok = true;\n{"here": 1}', ['.gitignore']]);
    assert.equal(rig.read('node_modules/dep/index.js'), 'exports.dep = 1;\n');
  });

  it('gets its dependencies only when something needs them', async () => {
    const rig = await open(undefined, { folder: workspaces() });
    const { worktreePath } = await rig.propose({ 'x.txt': 'x' });
    assert.deepEqual(
      ['node_modules', 'local.json'].map((name) => existsSync(join(worktreePath, name))),
      [false, true],
    );
    rig.model.script = ({ turn, results }) =>
      turn ? results[0].text : [call('Read', { file_path: 'node_modules/dep/index.js' })];
    assert.match((await rig.api.spawnSubagent({ task: 'T' })).output, /exports.dep/);
  });

  it("runs a repository's set-up command once it is allowed, never asks again, and shows nothing of it", async () => {
    const folder = makeRepository({ '.cursor/worktrees.json': '{"setup-worktree": ["echo ready > generated"]}' });
    const rig = await open('test -f generated', { folder, script: running('cat generated; echo x > own') });
    const runs = await Promise.all([1, 2].map(() => rig.api.spawnSubagent({ task: 'T' })));
    assert.deepEqual(
      runs.map(({ output, files }) => [output, files]),
      Array(2).fill(['ready', ['own']]),
    );
    for (const { id } of runs) assert.equal(await rig.outcome(id), 'passed');
    const asked = rig.asked.length;
    assert.equal(rig.asked[0].action.text, findSetup(folder).command);
    await rig.reload();
    await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual(rig.asked.splice(asked), []);
  });
});
