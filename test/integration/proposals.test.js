import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { diskUseOf, listWorktrees } from '../../src/host/kept-worktrees.ts';
import { sendComments } from '../../src/host/revise.ts';
import { commitToBranch } from '../../src/proposals/branch.ts';
import { addComment } from '../../src/proposals/comments.ts';
import { beginMerge, finishMerge, mergeFolderOf } from '../../src/proposals/hand-merge.ts';
import { visitsOf } from '../../src/runs/places.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { git, makeRepository, put, scratch } from '../rig/repository.js';
import { gate, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';
const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });

async function open(options) {
  const rig = await openHost({ files: { 'a.txt': LINES }, script: () => '', ...options });
  return Object.assign(rig, {
    propose(...calls) {
      rig.model.script = ({ turn }) => (turn ? 'Done.' : calls);
      return rig.api.spawnSubagent({ task: 'The title' });
    },
    commit: (id, name) => rig.host.proposals.withPending(id, (found) => commitToBranch(found, name)),
  });
}

describe('committing to a branch', () => {
  afterEach(closeHosts);

  it("gives the agent's changes on HEAD, under the user's name, and none of their unfinished work", async () => {
    const rig = await open();
    rig.git('config', 'user.name', 'Test User');
    rig.git('config', 'user.email', 'user@example.invalid');
    put(rig.folder, { 'a.txt': LINES.replace('seven', 'unfinished'), draft: 'unfinished' });
    const { id } = await rig.propose(edit('a.txt', 'one', 'ONE'), edit('new.txt', '', 'new\n'));
    const status = rig.git('status', '--short', '--branch');
    await rig.commit(id, 'fix/it');
    assert.deepEqual(
      [
        rig.git('log', '--format=%an|%s', 'main..fix/it'),
        rig.git('ls-tree', '--name-only', 'fix/it'),
        rig.git('show', 'fix/it:a.txt'),
      ],
      ['Test User|The title', 'a.txt\nnew.txt', LINES.replace('one', 'ONE').trim()],
    );
    assert.equal(rig.git('status', '--short', '--branch'), status);
    for (const name of ['fix/it', 'main', '--force', 'a b'])
      await assert.rejects(rig.commit(id, name), /already exists|not a valid branch name/);
  });

  it('refuses changes that rest on unfinished work, or that are in a submodule', async () => {
    const folder = makeRepository({ 'a.txt': LINES });
    git(folder, '-c', 'protocol.file.allow=always', 'submodule', 'add', makeRepository({ b: 'b' }), 'lib');
    git(folder, 'commit', '-m', 'Add a submodule');
    put(folder, { draft: 'unfinished' });
    const rig = await open({ folder });
    const { id } = await rig.propose(edit('draft', 'unfinished', 'more'), edit('lib/c', '', 'c'));
    await assert.rejects(rig.commit(id, 'x'), /changes to lib\/c, draft cannot be made on HEAD alone/);
    const moved = await rig.propose(call('Bash', { command: 'mv draft moved' }));
    await assert.rejects(rig.commit(moved.id, 'x'), /changes to draft cannot/);
    assert.equal(rig.git('branch', '--list', 'x'), '');
  });
});

describe('work by hand in a worktree', () => {
  afterEach(closeHosts);

  it('is not taken for the proposal while another commit is checked out, and can be restored if it undoes it all', async () => {
    const rig = await open();
    const { id, branch, worktreePath } = await rig.propose(edit('a.txt', 'one', 'ONE'));
    git(worktreePath, 'checkout', '-q', 'HEAD^');
    await assert.rejects(rig.api.accept(id), /is on another commit/);
    git(worktreePath, 'switch', '-q', branch);
    put(worktreePath, { 'a.txt': LINES });
    await assert.rejects(rig.api.accept(id), /already discarded/);
    await rig.host.proposals.restore(id);
    assert.deepEqual((await rig.api.accept(id)).applied, ['a.txt']);
  });

  it('survives a discard and a restore that follow a rejection', async () => {
    const rig = await open();
    const { id, worktreePath } = await rig.propose(edit('a.txt', 'one', 'ONE'), edit('b', '', 'b'));
    await rig.host.decisions.rejectFiles(id, ['b']);
    put(worktreePath, { kept: 'x', taken: 'x' });
    await rig.api.accept(id, { paths: ['taken'] });
    await rig.api.discard(id);
    await rig.host.proposals.restore(id);
    assert.deepEqual((await rig.api.accept(id)).applied, ['a.txt', 'kept']);
  });
});

describe('comments on a diff', () => {
  afterEach(closeHosts);

  it('wait across a reload, and go together to the same subagent, which revises its proposal', async () => {
    const rig = await open();
    const { id } = await rig.propose(edit('a.txt', 'one', 'ONE'));
    addComment(rig.host.ledger, id, { path: 'a.txt', side: 'head', line: 0, code: 'ONE', text: 'Too loud' });
    addComment(rig.host.ledger, id, { path: 'a.txt', side: 'base', line: 2, code: 'three', text: 'This too' });
    await rig.reload();
    rig.model.script = ({ turn }) => (turn === 2 ? [edit('a.txt', 'ONE', 'One')] : 'Revised.');
    await (await sendComments(rig.host, id)).done;
    assert.match(
      rig.model.requests[2].last,
      /a\.txt:1\n> ONE\nToo loud\n\na\.txt, at line 3 as it was.*\n> three\nThis too/,
    );
    await assert.rejects(sendComments(rig.host, id), /no comments to send/);
    await rig.api.accept(id);
    assert.match(rig.read('a.txt'), /^One/);
  });
});

describe('a merge by hand', () => {
  afterEach(closeHosts);

  it("keeps the file's encoding and line endings, and what was typed meanwhile, and can be undone", async () => {
    const encode = (text) => Buffer.from(text.replace('two', 'twö').replaceAll('\n', '\r\n'), 'latin1');
    const rig = await open({ files: { 'a.txt': encode(LINES) }, encoding: 'windows1252' });
    const { id } = await rig.propose(edit('a.txt', 'one', 'theirs'));
    put(rig.folder, { 'a.txt': encode(LINES.replace('one', 'mine')) });
    const { result, yours } = await beginMerge(rig.host, id, 'a.txt');
    writeFileSync(result, readFileSync(yours, 'utf8').replace('mine', 'böth'));
    assert.equal((await beginMerge(rig.host, id, 'a.txt')).result, result);
    const later = LINES.replace('seven', 'later');
    put(rig.folder, { 'a.txt': encode(later.replace('one', 'mine')) });
    assert.deepEqual((await finishMerge(rig.host, mergeFolderOf(result))).applied, ['a.txt']);
    assert.deepEqual(readFileSync(join(rig.folder, 'a.txt')), encode(later.replace('one', 'böth')));
    await rig.api.undoAccept(id);
    assert.deepEqual(readFileSync(join(rig.folder, 'a.txt')), encode(later.replace('one', 'mine')));
  });

  it('is refused if the proposal has moved on since it began', async () => {
    const rig = await open();
    const { id, worktreePath } = await rig.propose(edit('a.txt', 'one', 'theirs'));
    const { result } = await beginMerge(rig.host, id, 'a.txt');
    put(worktreePath, { 'a.txt': 'newer\n' });
    await assert.rejects(finishMerge(rig.host, mergeFolderOf(result)), /has changed since this merge began/);
  });
});

describe('cleaning up worktrees', () => {
  afterEach(closeHosts);
  const inStorage = (all, name) => {
    mkdirSync(join(all, name));
    return open({ storageDir: join(all, name) });
  };

  it("saves edits under a ref first, keeps the proposal, and lists none of the user's own", async () => {
    const rig = await inStorage(scratch(), 'one');
    const { id, worktreePath } = await rig.propose(edit('a.txt', 'one', 'ONE'));
    const own = join(dirname(worktreePath), 'offshoot-own');
    rig.git('worktree', 'add', '--detach', own);
    put(worktreePath, { 'by-hand': 'x'.repeat(2 ** 20) });
    const listed = await listWorktrees(rig.host);
    assert.deepEqual(
      listed.map(({ path }) => path),
      [worktreePath],
    );
    assert.equal(Math.round((await diskUseOf(worktreePath, new AbortController().signal)) / 2 ** 20), 1);
    await listed[0].cleanUp();
    await rig.reload();
    rig.git('gc', '--prune=now');
    assert.deepEqual([existsSync(worktreePath), existsSync(own)], [false, true]);
    assert.deepEqual((await rig.api.accept(id)).applied, ['a.txt', 'by-hand']);
  });

  it('reaches other workspaces, but nothing that is running or open in another window', async () => {
    const all = scratch();
    const [here, there, gone] = [
      await inStorage(all, 'here'),
      await inStorage(all, 'there'),
      await inStorage(all, 'gone'),
    ];
    const visited = await here.propose(edit('a.txt', 'one', 'ONE'));
    await there.propose(edit('a.txt', 'one', 'ONE'));
    await gone.propose(edit('a.txt', 'one', 'ONE'));
    await gone.host.close();
    rmSync(gone.folder, { recursive: true });
    const held = gate();
    here.model.script = ({ turn }) => (turn ? held.then(() => 'Done.') : [edit('a.txt', 'one', '1')]);
    const running = here.api.spawnSubagent({ task: 'T' });
    await until(() => here.model.requests.length === 4);
    const visit = visitsOf(visited.worktreePath);
    visit.claim();
    const listed = await listWorktrees(here.host);
    assert.deepEqual(
      listed.map(({ inUse, isOrphan }) => inUse ?? isOrphan),
      ['Open in a window or terminal', 'Running', true, 'Its workspace is open in another window'],
    );
    const tryAll = async () => {
      await Promise.allSettled(listed.map(({ cleanUp }) => cleanUp()));
      return listed.map(({ path }) => existsSync(path));
    };
    assert.deepEqual(await tryAll(), [true, true, false, true]);
    visit.release();
    held.open();
    await Promise.all([running, there.host.close()]);
    assert.deepEqual(await tryAll(), [false, false, false, false]);
  });
});
