import assert from 'node:assert/strict';
import fs, { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { guardedPaths } from '../../src/permissions/guarded.ts';
import { findNamed } from '../../src/permissions/name-search.ts';
import { parseRules } from '../../src/permissions/parse.ts';
import { pathJudge } from '../../src/permissions/paths.ts';
import { suggestRules } from '../../src/permissions/suggest.ts';
import { pythonsOf, toolchainsIn } from '../../src/sandbox/toolchains.ts';
import { put, scratch } from '../rig/repository.js';

const top = scratch();
const project = join(top, 'my [app] é');
const home = join(top, 'home');
const anchors = { project, home };
const KEY = ['-----BEGIN', 'PRIVATE KEY-----\n'].join(' ');
put(project, {
  'tls/server.pem': KEY,
  'tls/ca.pem': '-----BEGIN CERTIFICATE-----\n',
  'test/server.key': KEY,
  '.npmrc': `save-exact=true\n//example.invalid/:_authToken=\${TOKEN}\n`,
  'a/.npmrc': Buffer.from('\ufeff//example.invalid/:_authToken = made-up\r\n', 'utf16le'),
  'credentials.json': '{"client_secret": "made-up"}',
  'locales/credentials.json': '{"title": "Sign in"}',
});

const rulesOf = (lists) => parseRules(lists, { source: 'test', base: join(top, 'base') }).rules;
function verdictOf(lists, access, given, real = given) {
  const paths = { given: resolve(project, given), real: resolve(project, real) };
  return pathJudge(rulesOf(lists), anchors)(access, paths)?.verdict;
}

describe('path rules', () => {
  for (const [verdict, pattern, covered, spared] of [
    ['deny', 'a.txt', ['a.txt', 'b/a.txt', 'A.TXT', 'a.txt/b'], ['ba.txt', '../a.txt']],
    ['deny', './a.txt', ['a.txt', 'A.txt'], ['b/a.txt', 'a.txt2']],
    ['deny', '/a', ['../base/a'], ['a']],
    ['deny', '~/a/*.txt', ['../home/a/b.txt'], ['a/b.txt', '../home/a/b/c.txt']],
    ['deny', `/${top}/x/**`, ['../x/y/z'], ['x/y']],
    ['deny', '//**/a.txt', ['a.txt', '/b/a.txt'], ['b']],
    ['deny', '../x', ['../x/y'], ['x/y']],
    ['deny', 'keys/**', ['keys/a', 'b/Keys/c/d'], ['keys2/a', 'b/keys']],
    ['deny', 'keys/', ['b/keys/a'], ['keys']],
    ['deny', 'src/**/*.{c,h}', ['src/a.c', 'src/b/.a.h'], ['src/a.o', 'b/src/a.c']],
    ['deny', '.\\keys\\**', ['keys/a'], ['b']],
    ['deny', 'CAFÉ*', ['cafe\u0301.txt'], ['cafe']],
    ['deny', '#a', ['#a'], ['a']],
    ['deny', 'app/(auth)/\\[id\\].ts', ['app/(auth)/[id].ts'], ['app/(auth)/i.ts']],
    ['deny', 'file_path:*.txt', ['a.txt'], ['a']],
    ['deny', `${'*a'.repeat(20)}*b`, [`${'a'.repeat(20)}b`], ['a'.repeat(200)]],
    ['deny', `${'**/a/'.repeat(12)}b`, [`${'a/'.repeat(12)}b`], [`${'a/'.repeat(60)}c`]],
    ['ask', '**', ['a', 'b/c', '...'], ['../a']],
    ['allow', 'src/**', ['src/a/b'], ['SRC/a', 'b/src/a', 'src/../a']],
  ]) {
    it(`${verdict} ${pattern.replace(top, '/top')}`, () => {
      const verdicts = (paths) => paths.map((path) => verdictOf({ [verdict]: [`Read(${pattern})`] }, 'read', path));
      assert.deepEqual(
        verdicts(covered),
        covered.map(() => verdict),
      );
      assert.deepEqual(
        verdicts(spared),
        spared.map(() => undefined),
      );
    });
  }

  for (const [lists, access, paths, expected] of [
    [{ deny: ['Read(*)'], ask: ['Read(a)'], allow: ['Read(a)'] }, 'read', ['a'], 'deny'],
    [{ ask: ['Edit'], allow: ['Edit(a)'] }, 'write', ['a'], 'ask'],
    [{ deny: ['Read(a)'] }, 'write', ['a'], 'deny'],
    [{ deny: ['Edit(a)'] }, 'read', ['a'], undefined],
    [{ allow: ['Read(a)', 'Write(a)'] }, 'write', ['a'], undefined],
    [{ deny: ['Write(a)'] }, 'write', ['a'], 'deny'],
    [{ deny: ['Read(a)'] }, 'read', ['a', 'b'], 'deny'],
    [{ deny: ['Read(b)'] }, 'read', ['a', 'b'], 'deny'],
    [{ allow: ['Edit(a)'] }, 'write', ['a', 'b'], undefined],
    [{ allow: ['Edit(a)', 'Edit(b)'] }, 'write', ['a', 'b'], 'allow'],
    [{ deny: ['Read(*.txt)', 'Read(!a.txt)'] }, 'read', ['a.txt'], 'deny'],
    [{ deny: ['Read($HOME/a)'] }, 'read', ['b'], 'ask'],
    [{}, 'read', ['a', '.env'], 'ask'],
    [{}, 'write', ['.env'], undefined],
    [{ allow: ['Read', 'Read(**)', 'Read(*.*)', 'Read(a/**)', 'Read(./a)', 'Read(a)'] }, 'read', ['a/.env'], 'ask'],
    [{ allow: ['Read(.env*)'] }, 'read', ['a/.env.local'], 'allow'],
    [{ allow: ['Read(./.env)'] }, 'read', ['.env'], 'allow'],
  ]) {
    it(`${JSON.stringify(lists)}: ${access} ${paths.join(' -> ')}`, () =>
      assert.equal(verdictOf(lists, access, ...paths), expected));
  }

  it('names the rule that spoke', () => {
    const path = join(project, 'a.txt');
    const ruling = pathJudge(rulesOf({ deny: ['Read(*.c)', 'Read(*.txt)'] }), anchors)('read', {
      given: path,
      real: path,
    });
    assert.deepEqual(ruling, { verdict: 'deny', rule: 'Read(*.txt)', source: 'test' });
  });
});

describe('likely secrets', () => {
  const secrets =
    '.env a/.ENV .env.local prod.env test/.env id_rsa tls/server.pem a/.npmrc .netrc .pypirc credentials.json ../home/.aws/credentials';
  const others =
    '.env.example .env.local.sample .env.d.ts .env/bin/python id_rsa.pub tls/ca.pem test/server.key .npmrc src/credentials.ts locales/credentials.json node_modules/a/.env test/fixtures/.env env.ts';
  for (const path of secrets.split(' ')) it(`${path} asks`, () => assert.equal(verdictOf({}, 'read', path), 'ask'));
  for (const path of others.split(' '))
    it(`${path} does not`, () => assert.equal(verdictOf({}, 'read', path), undefined));
});

describe('suggested path rules', () => {
  const suggest = (kind, path, lists = {}) =>
    suggestRules(rulesOf(lists), { kind, given: resolve(project, path), real: resolve(project, path) }, anchors);

  for (const [kind, path, expected, lists] of [
    ['read', '.env', ['Read(./.env)']],
    ['write', 'app/[id].ts', ['Edit(./app/\\[id\\].ts)']],
    ['read', '../home/a', ['Read(~/a)']],
    ['write', '/a/b', ['Edit(//a/b)']],
    ['write', 'a', [], { ask: ['Edit(a)'] }],
  ]) {
    it(`${kind} ${path}`, async () => assert.deepEqual(await suggest(kind, path, lists), expected));
  }

  it('always allow the path that they were made for, and not its neighbour', async () => {
    const name = fc.string({ unit: fc.constantFrom(...'aB *?\\()[]{}!#,:$é'), minLength: 1 });
    const path = fc.tuple(name, fc.oneof(name, fc.constant('.env'))).map((names) => names.join('/'));
    const property = fc.asyncProperty(fc.constantFrom('read', 'write'), path, async (kind, file) => {
      const allow = await suggest(kind, file);
      assert.equal(verdictOf({ allow }, kind, file), 'allow');
      assert.notEqual(verdictOf({ allow }, kind, `${file}x`), 'allow');
    });
    await fc.assert(property, { seed: 5, numRuns: 500 });
  });
});

describe('paths for the sandbox', () => {
  const all = scratch();
  const files =
    '.env .env.example a/.env.local a/x.lock a/keys/b/c keys/d src/é.ts node_modules/a/.env node_modules/b/c';
  const scope = {
    project: join(all, 'p'),
    home: join(all, 'h'),
    signal: new AbortController().signal,
  };
  put(scope.project, {
    ...Object.fromEntries(files.split(' ').map((name) => [name, ''])),
    '.gitignore': '.env*\nkeys',
  });
  put(all, {
    'h/.aws/config': '',
    'h/docs/a.pdf': '',
    'h/docs/a.txt': '',
    'h/values': '',
    'w/keys/e': '',
    'w/a.pem': KEY,
  });
  symlinkSync(join(all, 'h/values'), join(scope.project, '.env.linked'));
  const quiet = ['Read(.env*)'];

  for (const [lists, unreadable, unwritable, root = 'p'] of [
    [{}, 'h/values p/.env p/a/.env.local', ''],
    [{ allow: quiet, deny: ['Read(keys/**)'] }, 'p/a/keys p/keys', 'p/a/keys p/keys'],
    [{ allow: quiet, ask: ['Read(./KEYS)', 'Edit(*.lock)', 'Edit(./missing)'] }, 'p/keys', 'p/a/x.lock'],
    [{ allow: quiet, deny: ['Edit(./node_modules/b/**)', 'Edit(src/[é]*)'] }, '', 'p/node_modules/b p/src/é.ts'],
    [{ allow: quiet, ask: ['Read(~/.aws/**)', 'Read(~/**/*.pdf)', 'Read(~/none/*.x)'] }, 'h/.aws h/docs/a.pdf', ''],
    [{ allow: quiet, deny: ['Edit'], ask: ['Read(a', 'Edit(~/.aws)'] }, '', 'h/.aws p'],
    [{ allow: quiet, ask: ['Edit(**)', 'Edit(./a)'] }, '', 'p'],
    [{ ask: ['Read(./keys/)'] }, 'h/values p/.env p/a/.env.local p/keys w/a.pem w/keys', '', 'w'],
  ]) {
    it(`${JSON.stringify(lists)} in ${root}`, async () => {
      const paths = (names) =>
        names
          .split(' ')
          .filter(Boolean)
          .map((name) => join(all, name));
      assert.deepEqual(await guardedPaths(rulesOf(lists), { ...scope, root: join(all, root) }), {
        unreadable: paths(unreadable),
        unwritable: paths(unwritable),
      });
    });
  }

  it('follows secrets as they come and go between searches, links in subfolders included', async () => {
    const project = scratch();
    const search = async () => {
      // Past the tick in which a folder is listed afresh anyway.
      await sleep(50);
      return (await guardedPaths(rulesOf({}), { ...scope, project, root: project })).unreadable;
    };
    put(project, { 'a/b/c.txt': '', 'a/b/ca.pem': '', 'd/.ENV': '' });
    assert.deepEqual(await search(), [join(project, 'd/.ENV')]);
    put(project, { 'a/b/ca.pem': KEY, 'a/b/new/.aws/credentials': '' });
    rmSync(join(project, 'd/.ENV'));
    symlinkSync(join(all, 'h/values'), join(project, 'a/.env'));
    const expected = [join(all, 'h/values'), join(project, 'a/b/ca.pem'), join(project, 'a/b/new/.aws/credentials')];
    assert.deepEqual(await search(), expected.sort());
  });

  it('finds a new secret at once on a drive that keeps no times for folders', async () => {
    const drive = scratch();
    const search = () => findNamed(drive, { files: ['.env'], folders: [] }, scope.signal);
    const { statSync, statfsSync } = fs;
    const frozen = { ino: 1, size: 0, mtimeMs: 0, ctimeMs: 0 };
    const FUSE = 0x65735546;
    fs.statSync = (path, ...rest) => (path === drive ? frozen : statSync(path, ...rest));
    fs.statfsSync = (path) => (path === drive ? { type: FUSE } : statfsSync(path));
    syncBuiltinESMExports();
    try {
      assert.deepEqual(await search(), []);
      put(drive, { '.env': '' });
      assert.deepEqual(await search(), [join(drive, '.env')]);
    } finally {
      Object.assign(fs, { statSync, statfsSync });
      syncBuiltinESMExports();
    }
  });

  it('gives searches that run together a turn of the event loop each', async () => {
    let turns = 0;
    let timer = setImmediate(function count() {
      turns++;
      timer = setImmediate(count);
    });
    const search = () => findNamed(scope.home, { files: ['*.pdf'], folders: [] }, scope.signal).then(() => turns);
    // Once the folders are known, no search waits for the disk, whose answers can come together.
    await sleep(50).then(search);
    const endings = await Promise.all(Array.from({ length: 8 }, search)).finally(() => clearImmediate(timer));
    assert.equal(new Set(endings).size, 8);
  });
});

describe('toolchains that the sandbox shows', () => {
  it('are never the folder that holds them, however the PATH spells them', () => {
    const all = scratch();
    put(all, { 'bin/a': '', 'tool/bin/b': '' });
    const spellings = ['/', '/.', '//bin', '/tool/../bin', '/tool/bin/'].map((end) => all + end);
    assert.deepEqual(toolchainsIn(all, spellings), [join(all, 'bin'), join(all, 'tool')]);
  });

  it('are not what a link in /tmp leads to', function () {
    if (process.platform !== 'linux') this.skip();
    const all = mkdtempSync('/tmp/offshoot-links-');
    try {
      put(all, { 'home/bin/a': '', 'tool/bin/b': '' });
      symlinkSync(join(all, 'home'), join(all, 'link'));
      const shown = toolchainsIn('/tmp', [join(all, 'link/bin'), join(all, 'tool/bin')]);
      assert.deepEqual(
        shown.filter((path) => path.startsWith(all)),
        [join(all, 'tool')],
      );
    } finally {
      rmSync(all, { recursive: true });
    }
  });

  it("are not a project's neighbours, when the project calls itself a Python's home", () => {
    const project = scratch();
    put(project, { python3: '', '.venv/pyvenv.cfg': `home = ${project}\n` });
    assert.deepEqual(pythonsOf([project]), []);
  });
});
