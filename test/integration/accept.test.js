import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { closeHosts, openHost } from '../rig/host.js';
import { git, makeRepository, put, scratch } from '../rig/repository.js';
import { call } from '../stand-in/index.js';

const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';
const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });

/** A host in which one subagent has made `calls`. */
async function proposed(calls, options) {
  const rig = await openHost({
    files: { 'a.txt': LINES, 'b.txt': LINES },
    script: ({ turn }) => (turn ? 'Done.' : calls),
    ...options,
  });
  return Object.assign(rig, { run: await rig.api.spawnSubagent({ task: 'T' }) });
}

describe('accepting', () => {
  afterEach(closeHosts);
  const both = [edit('a.txt', 'one', 'ONE'), edit('b.txt', 'one', 'ONE')];

  it("merges with the user's newer work, stages nothing, and cleans up", async () => {
    const { api, run, read, folder, git } = await proposed(both);
    put(folder, { 'a.txt': LINES.replace('seven', 'mine') });
    assert.deepEqual(await api.accept(run.id), { applied: ['a.txt', 'b.txt'], conflicts: [] });
    assert.equal(read('a.txt'), LINES.replace('one', 'ONE').replace('seven', 'mine'));
    assert.deepEqual([git('diff', '--cached'), git('branch'), existsSync(run.worktreePath)], ['', '* main', false]);
    assert.deepEqual(
      (await api.listRuns()).map(({ hasChanges, worktreePath }) => [hasChanges, worktreePath]),
      [[false, undefined]],
    );
    await assert.rejects(api.accept(run.id), /already accepted/);
  });

  it('writes nothing if any file conflicts, and can then go file by file, across a reload', async () => {
    const rig = await proposed(both);
    const { run, read, folder } = rig;
    put(folder, { 'b.txt': LINES.replace('one', 'mine') });
    assert.deepEqual(await rig.api.accept(run.id), { applied: [], conflicts: ['b.txt'] });
    assert.deepEqual([read('a.txt'), read('b.txt')], [LINES, LINES.replace('one', 'mine')]);
    await assert.rejects(rig.api.accept(run.id, { paths: ['a.txt', '../x'] }), /no pending change to \.\.\/x/);
    assert.deepEqual((await rig.api.accept(run.id, { paths: ['a.txt'] })).applied, ['a.txt']);
    await rig.reload();
    assert.deepEqual((await rig.api.listRuns())[0].files, ['b.txt']);
    put(folder, { 'a.txt': 'rewritten since\n', 'b.txt': LINES });
    assert.deepEqual((await rig.api.accept(run.id)).applied, ['b.txt']);
    assert.equal(read('a.txt'), 'rewritten since\n');
  });

  it('carries additions, deletions, renames, binaries, links and modes', async () => {
    const command =
      'mkdir d && mv old/a.txt d/moved.txt && printf "\\0\\1\\377" > bin && ln -s b.txt link && chmod +x b.txt && rm f && mkdir f && echo in > f/g';
    const { api, run, read, folder } = await proposed([call('Bash', { command })], {
      files: { 'old/a.txt': LINES, 'b.txt': LINES, f: 'file\n' },
    });
    put(folder, { 'b.txt': 'mine\n' });
    chmodSync(join(folder, 'b.txt'), 0o640);
    assert.deepEqual((await api.accept(run.id)).conflicts, []);
    assert.deepEqual(
      [read('d/moved.txt'), read('f/g'), read('b.txt'), existsSync(join(folder, 'old'))],
      [LINES, 'in\n', 'mine\n', false],
    );
    assert.deepEqual([...readFileSync(join(folder, 'bin'))], [0, 1, 255]);
    assert.deepEqual(
      [readlinkSync(join(folder, 'link')), statSync(join(folder, 'b.txt')).mode & 0o777],
      ['b.txt', 0o750],
    );
  });

  it('takes as conflicts a deletion of, or an addition over, what the user wrote', async () => {
    const { api, run, folder } = await proposed([
      call('Bash', { command: 'rm a.txt; echo x >> b.txt; echo x > c.txt; mkdir d; echo x > d/e; echo x > z' }),
    ]);
    const elsewhere = scratch();
    put(folder, { 'a.txt': 'mine\n', 'c.txt': 'mine\n', 'z/mine': 'mine\n' });
    rmSync(join(folder, 'b.txt'));
    symlinkSync(elsewhere, join(folder, 'd'));
    assert.deepEqual(await api.accept(run.id), { applied: [], conflicts: ['a.txt', 'b.txt', 'c.txt', 'd/e', 'z'] });
  });

  const crlf = (text) => text.replaceAll('\n', '\r\n');
  const forms = {
    CRLF: { encode: crlf },
    'a BOM': { encode: (text) => `\ufeff${text}` },
    'UTF-16': { encode: (text) => Buffer.from(`\ufeff${crlf(text)}`, 'utf16le') },
    'Latin-1': { encode: (text) => Buffer.from(text.replace('four', 'föur'), 'latin1'), encoding: 'windows1252' },
    'CRLF that git stores as LF': { encode: crlf, files: { '.gitattributes': '* text=auto\n' } },
    'core.autocrlf': { encode: crlf, config: ['core.autocrlf', 'true'] },
  };
  for (const [name, { encode, encoding, files, config }] of Object.entries(forms)) {
    it(`keeps every byte of a file with ${name}`, async () => {
      const folder = makeRepository(files);
      if (config) git(folder, 'config', ...config);
      put(folder, { 'a.txt': encode(LINES), 'b.txt': encode(LINES) });
      git(folder, 'add', '-A');
      git(folder, 'commit', '-m', 'Add files');
      const { api, run } = await proposed(
        ['a.txt', 'b.txt'].map((file) => edit(file, 'one\ntwo', 'ONE\nand\nTWO')),
        { folder, encoding },
      );
      put(folder, { 'a.txt': encode(LINES.replace('seven', 'mine')) });
      assert.deepEqual((await api.accept(run.id)).conflicts, []);
      const edited = LINES.replace('one\ntwo', 'ONE\nand\nTWO');
      assert.deepEqual(readFileSync(join(folder, 'a.txt')), Buffer.from(encode(edited.replace('seven', 'mine'))));
      assert.deepEqual(readFileSync(join(folder, 'b.txt')), Buffer.from(encode(edited)));
    });
  }

  it('applies two proposals to one file at the same moment', async () => {
    const rig = await proposed([edit('a.txt', 'one', 'ONE')]);
    rig.model.script = ({ turn }) => (turn ? 'Done.' : [edit('a.txt', 'seven', 'SEVEN')]);
    const other = await rig.api.spawnSubagent({ task: 'T' });
    await Promise.all([rig.api.accept(rig.run.id), rig.api.accept(other.id)]);
    assert.equal(rig.read('a.txt'), LINES.replace('one', 'ONE').replace('seven', 'SEVEN'));
  });

  it('includes edits that were made in the worktree since', async () => {
    const { api, run, read } = await proposed(both);
    put(run.worktreePath, { 'c.txt': 'by hand\n' });
    await api.accept(run.id);
    assert.equal(read('c.txt'), 'by hand\n');
  });

  it('survives a deleted worktree and a garbage collection', async () => {
    const { api, run, read, git } = await proposed(both);
    rmSync(run.worktreePath, { recursive: true });
    git('worktree', 'prune');
    git('branch', '-D', run.branch);
    git('gc', '--prune=now');
    assert.match(readFileSync(join((await api.listRuns())[0].worktreePath, 'a.txt'), 'utf8'), /^ONE/);
    await api.accept(run.id);
    assert.match(read('a.txt'), /^ONE/);
  });

  it('is not possible after a discard, which leaves the files alone and the commits under a ref', async () => {
    const { api, run, read, git } = await proposed(both);
    git('config', `branch.${run.branch}.vscode-merge-base`, 'main');
    await api.discard(run.id);
    await api.discard(run.id);
    assert.doesNotMatch(read('.git/config'), /offshoot/);
    assert.deepEqual([read('a.txt'), git('branch'), existsSync(run.worktreePath)], [LINES, '* main', false]);
    assert.match(git('show', `refs/offshoot/${run.id}/head:a.txt`), /^ONE/);
    await assert.rejects(api.accept(run.id), /already discarded/);
    await assert.rejects(api.discard('nope'), /no run with the id/);
  });
});
