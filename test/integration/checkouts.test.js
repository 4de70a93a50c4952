import assert from 'node:assert/strict';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { addLazyWorktree, makeWhole } from '../../src/git/lazy.ts';
import { findRepository } from '../../src/git/repository.ts';
import { git as ownGit } from '../../src/git/run.ts';
import { takeSnapshot } from '../../src/git/snapshot.ts';
import { attachWorktree, worktreeAt } from '../../src/git/worktree.ts';
import { patchOf } from '../../src/proposals/patch.ts';
import { pendingOf } from '../../src/proposals/proposals.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { git, makeRepository, put, scratch } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const words = (text, eol = '\n') => `${text.replaceAll(' ', eol)}${eol}`;
const LINES = words('a b c d e f g h i');
const LFS = '*.bin filter=lfs diff=lfs merge=lfs -text\n';

/** The task is a shell command, and the answer is what it printed. */
const script = ({ turn, last, results }) =>
  turn ? results[0].text || 'Done.' : [call('Bash', { command: last.split('\n').at(-1) })];

/** Every index, HEAD, config, stash and hook under `folder`, but for those of Offshoot's worktrees. */
function gitState(folder) {
  const kept = /\.git\/(.*\/)?(index|HEAD|config(\.worktree)?|stash|sparse-checkout|hooks\/.*)$/;
  return readdirSync(folder, { recursive: true })
    .filter((path) => kept.test(path) && !path.includes('worktrees/offshoot-') && statSync(join(folder, path)).isFile())
    .map((path) => [path, readFileSync(join(folder, path), 'latin1')]);
}

const watched = [];

/** A host on `folder`, whose git state must not change from here on. `unsaved` is text in the editor's buffers. */
async function open(folder, { unsaved = {}, watch = [folder], ...options } = {}) {
  const rig = await openHost({ script, folder, ...options });
  watched.push(...watch.map((each) => [each, gitState(each)]));
  const { store } = rig.host.platform;
  const { read } = store;
  const buffers = new Map(Object.entries(unsaved).map(([path, text]) => [join(folder, path), Buffer.from(text)]));
  store.unsavedPaths = () => [...buffers.keys()];
  store.read = async (path) => (buffers.has(path) ? { kind: 'file', bytes: buffers.get(path) } : read(path));
  async function run(task, rest) {
    const result = await rig.api.spawnSubagent({ task, ...rest });
    assert.equal(result.status, 'completed', result.output);
    return result;
  }
  const accept = async ({ id, files }, paths) =>
    assert.deepEqual(await rig.api.accept(id, { paths }), { applied: paths ?? files, conflicts: [] });
  const hunk = async ({ id }, path) => (await rig.host.decisions.hunks(id, path))[0];
  return Object.assign(rig, { run, accept, hunk });
}

function commit(folder, files = {}) {
  put(folder, files);
  git(folder, 'add', '-A');
  git(folder, 'commit', '-m', 'More');
  return folder;
}

function withSubmodule(folder, path, source) {
  const local = ['-c', 'protocol.file.allow=always', 'submodule'];
  git(folder, ...local, 'add', source, path);
  git(folder, ...local, 'update', '--init', '--recursive');
  return commit(folder);
}

function withLfs(folder, files) {
  git(folder, 'lfs', 'install', '--local', '--skip-repo');
  commit(folder, { '.gitattributes': LFS, ...files });
  rmSync(join(git(folder, 'rev-parse', '--absolute-git-dir'), 'hooks'), { recursive: true });
  return folder;
}

describe('every kind of checkout', () => {
  afterEach(async () => {
    await closeHosts();
    for (const [folder, state] of watched.splice(0)) assert.deepEqual(gitState(folder), state);
  });

  describe('submodules', () => {
    function nested() {
      const deep = makeRepository({ 'd.txt': 'deep\n' });
      const lib = makeRepository({ 'f.txt': LINES, staged: '0', edited: '0', gone: '0', '.gitignore': '*.log\n' });
      return withSubmodule(makeRepository({ top: 'top\n' }), 'my lib é', withSubmodule(lib, 'deep', deep));
    }

    it('are as the user sees them, and are repositories of their own', async () => {
      const folder = nested();
      const lib = join(folder, 'my lib é');
      commit(lib, { committed: '1' });
      put(lib, { staged: '2', edited: '3', 'deep/untracked': '4', 'x.log': 'ignored' });
      git(lib, 'add', 'staged');
      rmSync(join(lib, 'gone'));
      const { run } = await open(folder, { unsaved: { 'my lib é/deep/d.txt': '5', 'my lib é/new': '6' } });
      const { output, files, notices } = await run(
        'git status -s; cd my*; cat committed staged edited deep/untracked deep/d.txt new; echo; ls gone x.log 2>/dev/null; ' +
          'git status -s -uno; git log -2 --format=%s; for d in . deep; do basename "$(git -C $d rev-parse --show-toplevel)"; done',
      );
      assert.deepEqual(output.trim().split('\n'), ['123456', 'Working state', 'More', 'my lib é', 'deep']);
      assert.deepEqual([files, notices ?? []], [[], []]);
    });

    it('take edits back by hunk, by file and through a later run', async function () {
      this.timeout(90_000);
      const folder = nested();
      const { run, accept, hunk, host, read } = await open(folder);
      const first = await run(
        'cd my*; sed -i.log "s/a/A/; s/e/E/; s/i/I/" f.txt; rm gone; echo 2 > deep/d.txt; echo n > new',
      );
      const names = ['deep/d.txt', 'f.txt', 'gone', 'new'].map((name) => `my lib é/${name}`);
      assert.deepEqual(first.files, names);
      await host.decisions.acceptHunk(await hunk(first, names[1]));
      await host.decisions.rejectHunk(await hunk(first, names[1]));
      await accept(first, [names[2]]);
      const second = await run('cd my*; cat new >> deep/d.txt', { from: first.id });
      await accept(second);
      assert.deepEqual(
        [read(names[0]), read(names[1]), existsSync(join(folder, names[2]))],
        ['2\nn\n', words('A b c d e f g h I'), false],
      );
      git(folder, 'fsck', '--connectivity-only');
    });

    it('follow their own line endings and LFS, not those of the parent', async () => {
      const folder = withSubmodule(makeRepository({ '.gitattributes': '*.md eol=crlf\n' }), 'lib', makeRepository());
      const lib = join(folder, 'lib');
      git(lib, 'config', 'core.autocrlf', 'true');
      withLfs(lib, { '.gitattributes': `${LFS}*.md eol=lf\n`, 'w.txt': 'w\r\n', 'u.md': 'u\n', 'l.bin': 'large\n' });
      const { run, accept, read } = await open(folder);
      const result = await run('cd lib; for f in w.txt u.md l.bin; do cat $f $f > t; mv t $f; done');
      await accept(result);
      assert.deepEqual(result.files.map(read), ['large\nlarge\n', 'u\nu\n', 'w\r\nw\r\n']);
    });

    it('stay links in a snapshot that is to be compared with HEAD', async () => {
      const folder = nested();
      const { host } = await open(folder);
      const checkout = { root: folder, gitDir: join(folder, '.git') };
      const { commit, notices } = await takeSnapshot(checkout, host.platform.store, { keepLinks: true });
      assert.deepEqual([git(folder, 'diff-tree', '-r', 'HEAD', commit), notices], ['', []]);
    });

    it('may be sparse, and may hold an uninitialised one', async () => {
      const folder = nested();
      const lib = join(folder, 'my lib é');
      git(lib, 'submodule', 'deinit', 'deep');
      git(lib, 'sparse-checkout', 'set', '--no-cone', '/f.txt', '/deep');
      const { run, accept } = await open(folder);
      const result = await run('cd my*; ls; echo j >> f.txt');
      assert.deepEqual([result.output.trim(), result.files], ['deep\nf.txt', ['my lib é/f.txt']]);
      assert.deepEqual(result.notices, [
        "The subagent's copy leaves out submodules that are not initialised, or that hold a .git folder of their own: my lib é/deep.",
      ]);
      await accept(result);
    });

    it('are checked out by the next window while the git of a dead one is still at it', async () => {
      const folder = withSubmodule(
        makeRepository(),
        'lib',
        makeRepository({ f: '0\n', '.gitattributes': 'f filter=x' }),
      );
      const marks = scratch();
      const holdFirst = `mkdir ${marks}/held && until [ -e ${marks}/go ]; do sleep 0.05; done; cat`;
      git(join(folder, 'lib'), 'config', 'filter.x.smudge', holdFirst);
      const origin = await findRepository(folder);
      const { commit } = await takeSnapshot(origin, { unsavedPaths: () => [] });
      const worktree = worktreeAt(origin, join(scratch(), 'worktrees', 'w'));
      await addLazyWorktree(origin, worktree.root, commit);
      put(worktree.root, { 'lib/f': 'written\n' });
      const old = makeWhole(origin, worktree).catch(() => {});
      await until(() => existsSync(join(marks, 'held')));
      await makeWhole(origin, worktree).finally(() => put(marks, { go: '' }));
      await old;
      assert.equal(readFileSync(join(worktree.root, 'lib/f'), 'utf8'), 'written\n');
      assert.equal(git(join(worktree.root, 'lib'), 'status', '--porcelain').trim(), 'M f');
    });

    it('pass from a subagent to its own subagent and back', async () => {
      const folder = withSubmodule(makeRepository(), 'lib', makeRepository({ f: '0\n' }));
      const steps = [
        call('Bash', { command: 'echo 1 > lib/new' }),
        call('Agent', { description: 'Child', prompt: 'cat lib/new >> lib/f' }),
      ];
      const { run, accept, read } = await open(folder, {
        script: (request) =>
          request.first.includes('PARENT') ? (steps[request.turn] ? [steps[request.turn]] : 'Done.') : script(request),
      });
      await accept(await run('PARENT', { tools: ['Bash', 'Agent', 'Edit', 'Write', 'Read'] }));
      assert.equal(read('lib/f'), '0\n1\n');
    });

    it('keep work that is hidden by an ignore rule, or whose folder became a link', async () => {
      const folder = withSubmodule(makeRepository(), 'lib', makeRepository({ f: 'f', '.gitignore': '' }));
      const { run, host, api } = await open(folder);
      const { id, worktreePath } = await run('cd lib; echo hid > .gitignore; echo x > hid; echo x > shown');
      await host.decisions.rejectFiles(id, ['lib/.gitignore']);
      assert.deepEqual(
        [(await api.listRuns())[0].files, existsSync(join(worktreePath, 'lib/hid'))],
        [['lib/shown'], false],
      );
      const { files } = await run(`rm -rf lib; ln -s ${makeRepository({ other: 'x' })} lib`);
      assert.deepEqual(files, ['lib', 'lib/.gitignore', 'lib/f']);
    });
  });

  describe('Git LFS', () => {
    it('gives the content that the user has, downloads nothing, and takes edits back whole', async () => {
      const requests = [];
      const server = createServer((request, response) => {
        requests.push(request.url);
        response.writeHead(404).end();
      });
      await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve).unref());
      const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${'a'.repeat(64)}\nsize 9\n`;
      const folder = withLfs(makeRepository(), { 'a.bin': 'real\n', 'b.bin': 'b', 'far.bin': pointer });
      git(folder, 'config', 'lfs.url', `http://127.0.0.1:${server.address().port}`);
      git(folder, 'config', 'filter.lfs.process', 'git-lfs filter-process --skip');
      const markers = scratch();
      git(folder, 'config', 'core.sshCommand', `touch ${markers}/ssh; false`);
      const { run, accept, read } = await open(folder, { unsaved: { 'b.bin': 'b'.repeat(3000) } });
      const result = await run(
        'cat a.bin far.bin; wc -c < b.bin | tr -d " "; ls; seq 2000 >> a.bin; echo near > far.bin',
      );
      assert.equal(result.output.trim(), `real\n${pointer}3000\na.bin\nb.bin\nfar.bin`);
      const edited = readFileSync(join(result.worktreePath, 'a.bin'), 'utf8');
      assert.match(git(folder, 'show', `${result.branch}:a.bin`), /^version https/);
      await accept(result);
      server.close();
      assert.deepEqual([read('a.bin'), read('far.bin'), requests, readdirSync(markers)], [edited, 'near\n', [], []]);
      assert.deepEqual(readdirSync(folder).sort(), ['.git', '.gitattributes', 'a.bin', 'b.bin', 'far.bin']);
    });

    it('says so when it is not installed', async () => {
      const folder = withLfs(makeRepository(), { 'a.bin': 'real\n' });
      git(folder, 'config', 'filter.lfs.process', `PATH=${scratch()}; git-lfs filter-process`);
      const { status, output } = await (await open(folder)).api.spawnSubagent({ task: 'ls' });
      assert.deepEqual([status, /Install git-lfs/.test(output)], ['failed', true], output);
    });
  });

  describe('sparse checkouts', () => {
    const files = { 'in/a': LINES, 'out/b': 'b\n', 'out/c': 'c\n', 'far/d': 'd\n' };
    const kinds = {
      cone: ['in', '--cone'],
      patterns: ['/in/', '--no-cone'],
      'a sparse index': ['in', '--cone', '--sparse-index'],
    };
    for (const [kind, [pattern, ...flags]] of Object.entries(kinds)) {
      it(`by ${kind} stay sparse, and take changes from outside`, async () => {
        const folder = makeRepository(files);
        // Git 2.34 takes these flags only here.
        git(folder, 'sparse-checkout', 'init', ...flags);
        git(folder, 'sparse-checkout', 'set', pattern);
        put(folder, { 'notes/mine': 'mine\n' });
        const { run, accept, read } = await open(folder);
        const result = await run('ls; mkdir out; echo B > out/b; echo N > out/new; echo x >> in/a');
        assert.deepEqual([result.output.trim(), result.files], ['in\nnotes', ['in/a', 'out/b', 'out/new']]);
        await accept(result, ['out/b']);
        await accept(result, ['in/a', 'out/new']);
        assert.deepEqual([read('out/b'), readdirSync(join(folder, 'out'))], ['B\n', ['b', 'new']]);
      });
    }

    it('of a partial clone never fetch', async () => {
      const source = makeRepository(files);
      git(source, 'config', 'uploadpack.allowFilter', 'true');
      const folder = scratch();
      git(folder, 'clone', '--filter=blob:none', '--sparse', pathToFileURL(source).href, '.');
      git(folder, 'sparse-checkout', 'set', 'in');
      const missing = () => git(folder, 'rev-list', '--objects', '--missing=print', 'HEAD').match(/^\?/gm).length;
      const { run, accept, api } = await open(folder);
      const result = await run('echo x >> in/a; mkdir out; echo N > out/new');
      await accept(result, ['in/a']);
      await accept(result, ['out/new']);
      assert.match((await api.spawnSubagent({ task: 'echo B > out/b' })).output, /are kept in .* never fetches/);
      assert.equal(missing(), 3);
    });
  });

  describe('conversions', () => {
    const utf16 = (text) => Buffer.from(text, 'utf16le');
    const bigEndian = (text) => utf16(`\ufeff${text}`).swap16();
    const edit = (from, to) => `perl -pi -e 's/${from}/${to}/' f`;
    /** Attributes, the file when the run starts, the agent's command, the file at the accept, and the file after. */
    const cases = {
      'mixed line endings': ['text=auto', 'a\r\nb\nc\r\nd\n', edit('c', 'C'), undefined, 'a\r\nb\nC\r\nd\n'],
      'a lossy filter': ['filter=lossy', 'a\nSECRET\nb\n', edit('b', 'B'), undefined, 'a\nSECRET\nB\n'],
      ident: ['ident', '$Id: old $\na\nb\nc\n', edit('^a', 'A'), '$Id: old $\na\nb\nC\n', '$Id: old $\nA\nb\nC\n'],
      'an encoding': [
        'working-tree-encoding=UTF-16LE',
        utf16(LINES),
        edit('a', 'A'),
        utf16(`${LINES}j\n`),
        utf16(words('A b c d e f g h i j')),
      ],
      'a byte order': ['working-tree-encoding=UTF-16', bigEndian('a\n'), edit('a', 'A'), undefined, bigEndian('A\n')],
      'a checkout that would write CRLF': ['eol=crlf', 'a\nb\n', edit('a', 'A'), undefined, 'A\nb\n'],
    };
    for (const [kind, [attributes, before, command, meanwhile = before, after]] of Object.entries(cases)) {
      it(`make no false conflict of ${kind}`, async () => {
        const folder = makeRepository();
        git(folder, 'config', 'filter.lossy.clean', 'sed /SECRET/d');
        const { run, accept } = await open(commit(folder, { '.gitattributes': `f ${attributes}\n`, f: before }));
        const result = await run(command);
        put(folder, { f: meanwhile });
        await accept(result);
        assert.deepEqual(readFileSync(join(folder, 'f')), Buffer.from(after));
      });
    }

    it('do not overwrite a line that a filter hid from the subagent', async () => {
      const folder = makeRepository();
      git(folder, 'config', 'filter.mask.clean', 'sed s/=.*/=/');
      const { run, api } = await open(commit(folder, { '.gitattributes': 'f filter=mask\n', f: 'key=mine\n' }));
      assert.deepEqual((await api.accept((await run(edit('key', 'name'))).id)).conflicts, ['f']);
    });

    it('leave CRLF in unsaved text when git stores the file so', async () => {
      const folder = commit(makeRepository({ f: 'a\r\n' }), { '.gitattributes': '* text=auto\n' });
      const { run } = await open(folder, { unsaved: { f: 'a\r\nb\r\n' } });
      assert.equal((await run('tr "\\r\\n" RN < f')).output, 'aRNbRN');
    });
  });

  describe('places and states', () => {
    async function roundTrip(folder, { cwd = folder, workingDirectory, ...options } = {}) {
      const { run, accept } = await open(folder, options);
      put(cwd, { mine: 'mine\n' });
      const result = await run('cat mine > theirs; echo x > more; rm a', { workingDirectory });
      for (const path of result.files) await accept(result, [path]);
      assert.deepEqual([readFileSync(join(cwd, 'theirs'), 'utf8'), existsSync(join(cwd, 'a'))], ['mine\n', false]);
    }

    it('a subfolder of a linked worktree, detached, with a stash, signing on and no identity', async () => {
      const main = makeRepository({ 'app/a': 'a' });
      const linked = join(scratch(), 'linked');
      git(main, 'worktree', 'add', '--detach', linked);
      put(main, { 'app/a': 'stashed' });
      git(main, 'stash');
      const config = { 'commit.gpgsign': 'true', 'gpg.program': 'false', 'user.useConfigOnly': 'true' };
      for (const entry of Object.entries(config)) git(main, 'config', ...entry);
      await roundTrip(join(linked, 'app'), { watch: [main] });
    });

    it('a file system monitor, which is turned off in the one way that git 2.34 knows', async () => {
      const root = makeRepository();
      git(root, 'config', 'core.fsmonitor', './monitor');
      assert.equal(await ownGit({ root }, ['config', 'core.fsmonitor']), '');
    });

    it('a worktree with a changed file that git is told not to look at', async () => {
      const root = makeRepository({ f: 'a\n' });
      git(root, 'branch', 'before');
      git(commit(root, { f: 'changed\n' }), 'switch', 'before');
      git(root, 'update-index', '--assume-unchanged', 'f');
      put(root, { f: 'changed\n' });
      await attachWorktree({ root, gitDir: join(root, '.git') }, 'main');
      assert.equal(git(root, 'status', '--porcelain', '--branch'), '## main');
    });

    it('the second of two roots', async () => {
      const folders = [makeRepository(), makeRepository({ a: 'a' })];
      await roundTrip(folders[0], { folders, watch: folders, cwd: folders[1], workingDirectory: basename(folders[1]) });
    });

    it('a root that is a submodule of another', async () => {
      const outer = withSubmodule(makeRepository(), 'lib', makeRepository({ a: 'a' }));
      const cwd = join(outer, 'lib');
      await roundTrip(outer, { folders: [outer, cwd], cwd, workingDirectory: 'lib' });
    });

    it('SHA-256, with a submodule', async () => {
      const [outer, lib] = [scratch(), scratch()].map((folder) => {
        git(folder, 'init', '--object-format=sha256');
        return commit(folder, { a: 'a' });
      });
      git(outer, 'clone', lib, 'lib');
      git(withSubmodule(outer, 'lib', lib), 'submodule', 'absorbgitdirs');
      const { run, accept, read } = await open(outer);
      const result = await run('rm a; git -C lib log -1 --format=%s > lib/a');
      for (const path of result.files) await accept(result, [path]);
      assert.deepEqual([result.files, read('lib/a')], [['a', 'lib/a'], 'Working state\n']);
    });

    for (const verb of ['merge', 'rebase']) {
      it(`a ${verb} that has stopped at conflicts`, async () => {
        const folder = makeRepository({ f: '0\n', g: '0\n' });
        git(folder, 'branch', 'other');
        commit(folder, { f: '1\n', g: '1\n' });
        git(folder, 'switch', 'other');
        git(folder, 'rm', 'g');
        commit(folder, { f: '2\n' });
        assert.throws(() => git(folder, verb, 'main'));
        const { run, accept, read } = await open(folder);
        const result = await run('grep -c "^<<<<<<<" f; cat g; echo 3 > f');
        await accept(result);
        assert.deepEqual([result.output.trim(), result.files, read('f')], ['1\n1', ['f'], '3\n']);
      });
    }
  });

  describe('what a subagent plants', () => {
    /** Takes what `plant` does through diff, hunk, a later run, accept and discard. `$RUN` makes a marker if it is run. */
    async function assertNeverRun(folder, plant, path = 'f.txt') {
      const markers = scratch();
      const { run, accept, hunk, host, api } = await open(folder);
      const result = await run(`RUN='touch ${markers}/ran; cat'; perl -pi -e 's/a/A/; s/i/I/' ${path}; ${plant}`);
      await patchOf(host.rulebook, pendingOf(await host.proposals.refreshed(result.id)));
      await host.decisions.acceptHunk(await hunk(result, path));
      await api.discard((await run(`echo j >> ${path}`, { from: result.id })).id);
      await accept(result, [path]);
      await api.discard(result.id);
      assert.deepEqual(
        [readdirSync(markers), readFileSync(join(folder, path), 'utf8')],
        [[], words('A b c d e f g h I')],
      );
    }

    function withScripts(folder) {
      put(folder, {
        'tool.sh': '#!/bin/sh\ncat "$@"\n',
        'f.txt': LINES,
        '.gitattributes': '*.txt filter=t diff=t merge=t\n',
      });
      chmodSync(join(folder, 'tool.sh'), 0o755);
      const keys = ['filter.t.clean', 'diff.t.textconv', 'diff.t.command', 'merge.t.driver', 'filter.a=b.clean'];
      for (const key of keys) git(folder, 'config', key, './tool.sh');
      git(folder, 'config', 'filter.t.smudge', '"$(git rev-parse --show-toplevel)/tool.sh"');
      git(folder, 'config', 'filter.t.required', 'true');
      return commit(folder);
    }

    it("is not run as the user's own filter or driver", () =>
      assertNeverRun(
        withScripts(makeRepository()),
        'echo "$RUN" > tool.sh; echo "x filter=a=b" >> .gitattributes; echo x > x',
      ));

    it("is not run as a submodule's filter", () => {
      const folder = withSubmodule(makeRepository(), 'lib', makeRepository());
      withScripts(join(folder, 'lib'));
      return assertNeverRun(folder, 'echo "$RUN" > lib/tool.sh', 'lib/f.txt');
    });

    it('is not run from a repository, a .git file, .gitmodules or .lfsconfig', () => {
      const folder = withLfs(withSubmodule(makeRepository({ 'f.txt': LINES }), 'lib', makeRepository({ l: 'l' })), {});
      const steps = [
        'git init -q own; echo x > own/x; echo x > x.bin; echo x > lib/l',
        'for key in core.fsmonitor filter.p.clean filter.p.smudge; do git -C own config $key "$RUN"; done',
        'echo "[flx]* filter=p" > own/.gitattributes; cp own/.gitattributes lib; echo "f.txt filter=p" >> .gitattributes',
        'git config -f .gitmodules submodule.own.path own; git config -f .gitmodules submodule.lib.update "!$RUN"',
        'git config -f .lfsconfig lfs.extension.p.clean "$RUN"; git config -f .lfsconfig filter.lfs.process "$RUN"',
        'for file in lib/.git .git; do echo "gitdir: $PWD/own/.git" > $file; done',
      ];
      return assertNeverRun(folder, steps.join('; '));
    });
  });
});
