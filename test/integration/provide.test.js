import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { basename, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { findRepository } from '../../src/git/repository.ts';
import { writeWorktree } from '../../src/git/snapshot.ts';
import { diffTrees } from '../../src/git/trees.ts';
import { addWorktree, worktreeAt } from '../../src/git/worktree.ts';
import { copyIncluded, findSetup, provideDependencies, runSetup } from '../../src/provide/index.ts';
import { scrubbedEnv } from '../rig/environment.js';
import { link, makeVenv, npmProject, putCommands, pythonProject } from '../rig/projects.js';
import { git, makeRepository, put, scratch } from '../rig/repository.js';

const COPIER = join(import.meta.dirname, '../../dist/copier.cjs');
/** Given as the script where nothing may be forked. */
const NO_COPIER = join(import.meta.dirname, 'absent.cjs');
const onUnix = process.platform === 'win32' ? describe.skip : describe;

/** A worktree of `root`, at a path that needs quoting everywhere. */
async function checkOut(root, variables = {}) {
  const origin = await findRepository(root);
  const path = join(scratch(), "Zoë's App $upport", basename(scratch()));
  await addWorktree(origin, path, 'HEAD');
  const worktree = worktreeAt(origin, path);
  const env = scrubbedEnv(scratch(), variables);
  const options = { origin, worktree, script: COPIER, env, signal: new AbortController().signal };
  const bash = (command, extra) =>
    spawnSync('bash', ['-c', `exec 2>&1; ${command}`], { cwd: path, env: { ...env, ...extra }, encoding: 'utf8' });
  return {
    path,
    options,
    provide: (more) => provideDependencies({ ...options, ...more }),
    include: (more) => copyIncluded({ ...options, ...more }),
    setUp: (command = findSetup(root).command) =>
      runSetup({
        origin,
        worktree,
        run: async (extra) => {
          const { status, stdout } = bash(command, extra);
          return { ok: status === 0, output: stdout };
        },
      }),
    sh: (command, extra) => bash(command, extra).stdout.trim(),
    read: (name) => fs.readFileSync(join(path, name), 'utf8'),
    has: (name) => fs.existsSync(join(path, name)),
    changes: async () =>
      (await diffTrees(worktree, 'HEAD', (await writeWorktree(worktree, 'HEAD')).tree)).map((file) => file.path),
  };
}

const manyFiles = (folder, count) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`${folder}/${i}.js`, `${i}`]));

async function until(isTrue) {
  while (!isTrue()) await sleep(2);
}

onUnix("a worktree's node_modules", () => {
  it("runs the worktree's packages, writes nothing through, and is in no diff", async () => {
    const root = npmProject();
    put(root, { 'node_modules/.cache/x': '', 'node_modules/.vite/x': '' });
    const tree = await checkOut(root);
    assert.deepEqual(await tree.provide(), { notices: [], env: {} });
    put(tree.path, { 'packages/lib/index.js': "module.exports = 'mine'", 'node_modules/dep/index.js': 'two' });
    assert.equal(tree.sh('node app.js'), 'mine');
    assert.equal(tree.read('packages/lib/node_modules/inner/index.js'), 'inner');
    assert.equal(fs.readFileSync(join(root, 'node_modules/dep/index.js'), 'utf8'), 'one');
    assert.deepEqual(fs.readdirSync(join(tree.path, 'node_modules')), ['dep', 'lib']);
    tree.sh('rm .gitignore');
    assert.deepEqual(await tree.changes(), ['.gitignore', 'packages/lib/index.js']);
  });

  it('re-points links, however they name the checkout, and keeps those that leave it working', async () => {
    const [root, outside] = [npmProject(), scratch()];
    put(outside, { 'far/index.js': '' });
    link(outside, { alias: root, global: join(root, 'packages/lib') });
    link(join(root, 'node_modules'), {
      absolute: join(root, 'packages/lib'),
      aliased: join(outside, 'alias/packages/lib'),
      linked: join(outside, 'global'),
      far: relative(join(root, 'node_modules'), join(outside, 'far')),
    });
    const tree = await checkOut(root);
    await tree.provide();
    const real = (name) => fs.realpathSync(join(tree.path, 'node_modules', name));
    for (const name of ['absolute', 'aliased', 'linked']) assert.equal(real(name), join(tree.path, 'packages/lib'));
    assert.equal(real('far'), join(outside, 'far'));
    assert.equal(fs.readlinkSync(join(tree.path, 'node_modules/lib')), '../packages/lib');
  });

  it("rewrites pnpm's shims and state, but not a neighbour's path", async () => {
    const root = npmProject();
    putCommands(root, { 'node_modules/.bin/tool': `#!/bin/sh\necho "${root}/node_modules/.pnpm:${root}2/x:${root}"` });
    put(root, { 'node_modules/.pnpm-workspace-state-v1.json': JSON.stringify({ [root]: 1 }) });
    const tree = await checkOut(root);
    await tree.provide();
    assert.equal(tree.sh('node_modules/.bin/tool'), `${tree.path}/node_modules/.pnpm:${root}2/x:${tree.path}`);
    assert.deepEqual(JSON.parse(tree.read('node_modules/.pnpm-workspace-state-v1.json')), { [tree.path]: 1 });
  });

  it('is found behind a link, in a submodule, and around a tracked file', async () => {
    const [inner, shared] = [makeRepository({ '.gitignore': 'node_modules/\n' }), scratch()];
    const root = makeRepository({ '.gitignore': '/node_modules\n/a/node_modules\nb/node_modules/*\n', 'a/x': '' });
    git(root, '-c', 'protocol.file.allow=always', 'submodule', 'add', inner, 'sub module');
    put(root, { 'b/node_modules/kept': '', 'b/node_modules/dep/x': 'b', 'sub module/node_modules/dep/x': 'sub' });
    git(root, 'add', '-f', 'b/node_modules/kept');
    git(root, 'commit', '-m', 'More');
    put(shared, { 'dep/x': 'shared' });
    link(shared, { alias: 'dep' });
    link(root, { node_modules: shared, 'a/node_modules': '../b/node_modules/dep' });
    const tree = await checkOut(root);
    await tree.provide();
    assert.equal(tree.read('sub module/node_modules/dep/x'), 'sub');
    assert.equal(fs.realpathSync(join(tree.path, 'a/node_modules/x')), join(tree.path, 'b/node_modules/dep/x'));
    put(tree.path, { 'node_modules/alias/x': 'mine' });
    assert.equal(tree.read('node_modules/dep/x'), 'mine');
    assert.equal(fs.readFileSync(join(shared, 'dep/x'), 'utf8'), 'shared');
    assert.deepEqual(await tree.changes(), []);
  });

  it("may be Yarn's Plug'n'Play, whose map still leads to the cache outside the project", async () => {
    const root = makeRepository({ '.gitignore': '.yarn/*\n!.yarn/patches\n.pnp.*\n' });
    const zip = join(scratch(), 'cache/a.zip');
    const virtual = './.yarn/__virtual__/a-virtual-0f';
    const map = (from) => {
      const way = relative(from, zip);
      const ups = way.split('../').length;
      const outside = [`${way}/`, `${virtual}/${ups}/${way.replaceAll('../', '')}/`];
      const inside = ['./', './.yarn/cache/b.zip/', `${virtual}/0/cache/b.zip/`, `${virtual}/1/packages/lib/`];
      const rows = [...outside, ...inside].map((location) => `"packageLocation": "${location}",\\\n`);
      return rows.join('') + ' '.repeat(2 ** 20);
    };
    const copied = { '.pnp.loader.mjs': '', '.yarn/cache/b.zip': '', '.yarn/install-state.gz': '' };
    put(root, { ...copied, '.pnp.cjs': map(root), 'other/.yarn/cache/c.zip': '', 'other/.gitignore': '.yarn' });
    const tree = await checkOut(root);
    await tree.provide();
    assert.equal(tree.read('.pnp.cjs').trim(), map(tree.path).trim());
    assert.deepEqual([...Object.keys(copied), 'other/.yarn'].filter(tree.has), Object.keys(copied));
    put(tree.path, { '.yarn/patches/a': '' });
    assert.deepEqual(await tree.changes(), ['.yarn/patches/a']);
  });

  it("keeps the agent's own files and installs, and forks nothing with nothing to copy", async () => {
    const root = npmProject();
    const tree = await checkOut(root);
    put(tree.path, { 'node_modules/dep/index.js': 'written first' });
    await Promise.all([tree.provide(), tree.provide()]);
    assert.equal(tree.sh('node app.js'), 'theirs');
    tree.sh('rm -r packages/lib/node_modules; mkdir -p late/node_modules');
    put(root, { 'late/node_modules/x': '', 'late/package.json': '{}' });
    await tree.provide({ script: NO_COPIER });
    assert.equal(tree.read('node_modules/dep/index.js'), 'written first');
    assert.ok(!tree.has('packages/lib/node_modules') && !tree.has('late/node_modules/x'));
    await (await checkOut(makeRepository())).provide({ script: NO_COPIER, refresh: true });
  });

  it("is made equal to the user's by a refresh, which copies only what differs", async () => {
    const root = npmProject();
    put(root, { ...manyFiles('node_modules/a', 4), 'node_modules/b/x': 'b' });
    const tree = await checkOut(root);
    await tree.provide();
    const untouched = () => fs.statSync(join(tree.path, 'node_modules/a/0.js')).ctimeMs;
    const before = untouched();
    tree.sh(`cd node_modules; printf X >a/1.js; touch -r "${root}/node_modules/a/1.js" a/1.js; rm a/2.js
      mkdir .cache extra; rm -r b lib; ln -s "${root}/packages" b; ln -s dep lib`);
    put(root, { 'node_modules/a/3.js': 'Y', 'node_modules/new/x': '' });
    fs.rmSync(join(root, 'packages/lib/node_modules'), { recursive: true });
    await tree.provide({ refresh: true });
    assert.equal(tree.sh(`diff -r "${root}/node_modules" node_modules`), '');
    assert.ok(!tree.has('packages/lib/node_modules'));
    assert.equal(untouched(), before);
    assert.equal(git(root, 'status', '--porcelain'), '');
  });

  it('is not copied through a link that has replaced a folder', async () => {
    const [root, elsewhere] = [npmProject(), scratch()];
    const tree = await checkOut(root);
    tree.sh(`rm -r packages/lib; ln -s "${elsewhere}" packages/lib`);
    assert.match((await tree.provide()).notices[0], /packages\/lib\/node_modules \(a file or a link is in its way\)/);
    assert.deepEqual(fs.readdirSync(elsewhere), []);
  });

  it('is finished after a stop, a copier that fails, or the death of the host', async () => {
    const root = npmProject();
    const count = 8000;
    put(root, manyFiles('node_modules/big', count));
    const tree = await checkOut(root);
    const copied = () =>
      tree.has('node_modules/big') ? fs.readdirSync(join(tree.path, 'node_modules/big')).length : 0;
    await assert.rejects(tree.provide({ script: NO_COPIER }), /could not be copied into the worktree: the process/);

    const controller = new AbortController();
    const stopped = tree.provide({ signal: controller.signal });
    await until(() => tree.has('node_modules/big'));
    controller.abort('stop');
    await assert.rejects(stopped, (reason) => reason === 'stop');
    assert.ok(copied() < count);

    // The copier shares the output of this host, which so closes only when both are gone.
    const job = { origin: root, worktree: tree.path, copies: [{ path: 'node_modules' }], dependencies: [] };
    const code = `const [script, job] = process.argv.slice(1);
      require('child_process').fork(script, [process.pid], { execArgv: [] }).send(JSON.parse(job));
      `;
    const host = spawn(process.execPath, ['-e', code, COPIER, JSON.stringify(job)], { env: tree.options.env });
    const sofar = copied();
    await until(() => copied() > sofar);
    host.kill('SIGKILL');
    await once(host.stdout.resume(), 'close');
    assert.ok(copied() < count);

    await tree.provide();
    assert.equal(tree.sh(`diff -r "${root}/node_modules" node_modules`), '');
  });
});

onUnix("a worktree's Python environment", () => {
  const MINE = { 'src/app/__init__.py': "WHO = 'mine'", 'flat/__init__.py': "WHO = 'mine'" };

  it("runs the worktree's code from its commands and when activated, even if made by way of a link", async () => {
    const root = pythonProject();
    const alias = join(scratch(), 'alias');
    fs.symlinkSync(root, alias);
    const site = relative(alias, makeVenv(alias, join(alias, '.venv')));
    put(root, { '.venv/Scripts/pip.exe': `MZ\0#!${alias}/.venv/python.exe\r\nPK` });
    const theirs = () => execFileSync(join(root, '.venv/bin/short'), { env: {}, encoding: 'utf8' });
    theirs();
    const tree = await checkOut(root, { VIRTUAL_ENV: `${alias}/.venv`, NODE_PATH: `/opt/x:${root}/lib:${root}2` });
    const { env } = await tree.provide();
    put(tree.path, MINE);
    const venv = join(tree.path, '.venv');
    assert.equal(env.VIRTUAL_ENV, venv);
    assert.equal(env.NODE_PATH, `/opt/x:${tree.path}/lib:${root}2`);
    assert.equal(tree.sh('short', env), `mine mine ${venv}`);
    assert.equal(tree.sh('long', env), `mine mine ${venv}`);
    assert.equal(tree.sh('. .venv/bin/activate; command -v python'), `${venv}/bin/python`);
    assert.equal(JSON.parse(tree.read(`${site}/app-1.dist-info/direct_url.json`)).url, pathToFileURL(tree.path).href);
    assert.equal(tree.read('.venv/Scripts/pip.exe'), `MZ\0#!"${venv}/python.exe"\r\nPK`);
    assert.match(theirs(), /^theirs theirs/);
  });

  it("puts the worktree's code first when the environment is outside the project", async () => {
    const [root, venv] = [pythonProject(), scratch()];
    put(makeVenv(root, venv), { '__editable___other_finder.py': `MAPPING = {'renamed': '${root}/lib'}` });
    const tree = await checkOut(root, { VIRTUAL_ENV: venv });
    const { env, notices } = await tree.provide({ script: NO_COPIER });
    put(tree.path, MINE);
    assert.equal(tree.sh('$VIRTUAL_ENV/bin/short', env), `mine mine ${venv}`);
    assert.match(notices.join(), /still imports these from the user's checkout: \S+\/lib\.$/);
  });

  it('leaves the variables of tools that are in the checkout but not copied', async () => {
    const root = makeRepository();
    const variables = { HOME: root, CONDA_PREFIX: `${root}/env`, TOOLS: `${root}/.nvm/bin:${root}/env/bin` };
    assert.deepEqual((await (await checkOut(root, variables)).provide()).env, {});
  });
});

onUnix('.worktreeinclude', () => {
  it('brings what it matches and git ignores, as real files, over nothing', async () => {
    const root = makeRepository({
      '.gitignore': '.env*\nout/\n*.log\n',
      '.worktreeinclude': '\uFEFF.env*\r\n# Comment\r\n!.env.prod\r\nout/é b.json\r\nnotes.txt\r\n',
    });
    const secrets = scratch();
    put(secrets, { env: 'linked' });
    link(root, { '.env.link': join(secrets, 'env') });
    const ignored = ['.env', '.env.prod', '.env.test', 'new/.env', 'out/é b.json', 'out/other', 'a.log', 'notes.txt'];
    put(root, Object.fromEntries(ignored.map((name) => [name, 'theirs'])));
    const tree = await checkOut(root);
    put(tree.path, { '.env.test': 'mine' });
    assert.deepEqual(await tree.include(), []);
    assert.deepEqual(ignored.filter(tree.has), ['.env', '.env.test', 'new/.env', 'out/é b.json']);
    assert.equal(tree.read('.env.test'), 'mine');
    assert.ok(fs.lstatSync(join(tree.path, '.env.link')).isFile());
    await tree.include({ script: NO_COPIER });
    tree.sh('rm .gitignore .env.test');
    assert.deepEqual(await tree.changes(), ['.gitignore']);
  });

  it('may be a link to .gitignore, and leaves out dependencies and what is too large', async () => {
    const root = makeRepository({ '.gitignore': '.env\nnode_modules\nvenv\nbuild\n' });
    link(root, { '.worktreeinclude': '.gitignore' });
    put(root, { '.env': '', 'node_modules/x': '', 'venv/pyvenv.cfg': '', 'build/a': '', 'build/huge': '' });
    fs.truncateSync(join(root, 'build/huge'), 201 * 2 ** 20);
    const tree = await checkOut(root);
    assert.match((await tree.include()).join(), /200 MB and 10000 files, so the worktree lacks: build\.$/);
    assert.deepEqual(['.env', 'node_modules', 'venv', 'build'].filter(tree.has), ['.env']);
  });
});

onUnix("a project's set-up", () => {
  const cursor = (text, more) => makeRepository({ '.cursor/worktrees.json': text, ...more });

  it("runs Cursor's steps for this system in order, until one fails", async () => {
    const steps = ['echo "$ROOT_WORKTREE_PATH" >a # note', '# only a note', 'echo broke; false', 'true; touch b'];
    const root = cursor(`\uFEFF{ // c\r\n"setup-worktree": ["x"], "setup-worktree-unix": ${JSON.stringify(steps)},}`);
    const tree = await checkOut(root);
    assert.deepEqual(await tree.setUp(), ["The worktree's set-up command failed.\nbroke"]);
    assert.equal(tree.read('a'), `${root}\n`);
    assert.ok(!tree.has('b'));
    assert.deepEqual(await tree.changes(), []);
  });

  it('runs a script in the worktree, though it is ignored and not executable', async () => {
    const script = '#!/usr/bin/env bash\ncd "$(dirname "$0")/.."; echo "$REPO_PATH $WORKTREE_PATH" >made';
    const kilo = makeRepository({ '.gitignore': '.kilo\n', '.kilo/setup-script.sh': script });
    for (const root of [kilo, cursor('{"setup-worktree": "set up.sh"}', { '.cursor/set up.sh': script })]) {
      const tree = await checkOut(root);
      assert.deepEqual(await tree.setUp(), []);
      assert.equal(tree.read('made'), `${root} ${tree.path}\n`);
    }
  });

  it('is absent, or refused with the reason', () => {
    assert.equal(findSetup(scratch()), undefined);
    assert.equal(findSetup(cursor('{"setup-worktree-windows": ["x"]}')), undefined);
    assert.throws(() => findSetup(cursor('{\n"setup-worktree": [')), /not valid JSON.* line 2/);
    assert.throws(() => findSetup(cursor('{"setup-worktree": 3}')), /list of commands/);
    assert.throws(() => findSetup(cursor('{"setup-worktree": "gone.sh"}')), /gone\.sh, which is not a file/);
  });

  it("runs once, and leaves only the agent's edits as changes", async () => {
    const tree = await checkOut(makeRepository({ '.gitignore': '', lock: 'old', edited: 'old', a: 'a', dropped: '' }));
    tree.sh('printf mine >edited; touch created; rm dropped');
    const command = `echo x | tee -a lock edited runs dropped hidden; rm a; git add runs; echo hidden >.gitignore`;
    const [notices] = await Promise.all([tree.setUp(command), tree.setUp(command)]);
    await tree.setUp(command);
    assert.match(notices.join(), /put back: \.gitignore, a, edited, lock, dropped\.$/);
    assert.deepEqual(['lock', 'edited', 'a', 'runs'].map(tree.read), ['old', 'mine', 'a', 'x\n']);
    assert.deepEqual(await tree.changes(), ['created', 'dropped', 'edited']);
  });

  it('is undone when stopped, and runs again', async () => {
    const tree = await checkOut(makeRepository({ lock: 'old' }));
    const run = async () => {
      put(tree.path, { lock: 'new', half: '' });
      throw new Error('stopped');
    };
    await assert.rejects(runSetup({ ...tree.options, run }), /stopped/);
    assert.deepEqual(await tree.changes(), []);
    await tree.setUp('touch whole');
    assert.ok(tree.has('whole'));
  });
});
