import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { findRepository } from '../../src/git/repository.ts';
import { addWorktree, worktreeAt } from '../../src/git/worktree.ts';
import { withoutTokens } from '../../src/sandbox/git-config.ts';
import { forWorkspace, forWorktree } from '../../src/sandbox/policies.ts';
import { Sandbox } from '../../src/sandbox/sandbox.ts';
import { sandboxEnvironment } from '../../src/tools/environment.ts';
import { runCommand } from '../../src/tools/shell.ts';
import { scrubbedEnv } from '../rig/environment.js';
import { isAlive } from '../rig/processes.js';
import { git, put, scratch } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { quoted, SECRET_ENV, setScene } from '../rig/ways-out.js';

const ROOT = join(import.meta.dirname, '../..');
const DIST = join(ROOT, 'dist');
const script = join(DIST, 'sandbox.cjs');
const HELPER = `apply-seccomp-${process.arch}`;
const onLinux = process.platform === 'linux' ? describe : describe.skip;
const IDENTITY = '-c user.name=A -c user.email=a@example.invalid';

/** A home folder that holds a repository and the editor's storage, under names that need care. */
function makeHome(files = {}) {
  const home = join(scratch(), `it's [a] "home"*`);
  const checkout = join(home, 'projets {é}', '$app?');
  put(checkout, { 'a.txt': 'one\n', ...files });
  git(checkout, 'init', '-b', 'main');
  git(checkout, 'add', '-A');
  git(checkout, 'commit', '-m', 'Initial commit');
  return { home, checkout, storageDir: join(home, 'editor', 'workspaces', 'this') };
}

function agentIn({ home, storageDir }, cwd, policy, options) {
  const [scratchDir, outputDir] = [join(storageDir, 'scratch', 'a'), join(storageDir, 'outputs', 'a')];
  const guarded = { unreadable: [], unwritable: [] };
  return {
    place: { cwd, outputDir, shell: 'bash', env: scrubbedEnv(home, SECRET_ENV) },
    confinement: () => policy({ home, storageDir, scratchDir, outputDir, readOnly: false, guarded, ...options }),
  };
}

async function subagentIn(folders, options) {
  const origin = await findRepository(folders.checkout);
  const worktree = worktreeAt(origin, join(folders.storageDir, 'worktrees', 'mine'));
  await addWorktree(origin, worktree.root, 'HEAD');
  return agentIn(folders, worktree.root, forWorktree, { worktree, origin, ...options });
}

async function mainAgentIn(folders, cwd = folders.checkout, options = {}) {
  return agentIn(folders, cwd, forWorkspace, { folders: [cwd], repositories: [await findRepository(cwd)], ...options });
}

const processes = () =>
  execFileSync('ps', ['-ww', '-eo', 'pid=,ppid=,args='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.match(/(\d+) +(\d+) (.*)/) ?? [])
    .map(([, pid, parent, args = '']) => ({ pid: Number(pid), parent: Number(parent), args }));

function descendantsOf(pid, all = processes()) {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

const brokerOf = (pid) => descendantsOf(pid).find(({ args }) => args.includes(script));
const folderOf = (broker) => broker.args.split(' ').at(-1);

onLinux('the sandbox', () => {
  const sandbox = new Sandbox({ script, env: scrubbedEnv(scratch()) });
  after(() => sandbox.dispose());

  it("finds a project's Python that is installed under /tmp, and no other folder that its pyvenv.cfg names", async () => {
    const [prefix, other] = ['/tmp/offshoot-python-', '/tmp/offshoot-other-'].map((start) => mkdtempSync(start));
    try {
      put(prefix, { 'bin/python3': '', 'lib/os.py': 'library' });
      put(other, { 'bin/private': '' });
      const venvs = { '.venv/pyvenv.cfg': `home = ${prefix}/bin\r\n`, 'venv/pyvenv.cfg': `home = ${other}/bin\n` };
      const folders = makeHome(venvs);
      for (const agent of [await subagentIn(folders), await mainAgentIn(folders)])
        assert.equal(await succeeds(agent, `cat ${prefix}/lib/os.py; [ ! -e ${other} ]`), 'library');
    } finally {
      for (const folder of [prefix, other]) rmSync(folder, { recursive: true });
    }
  });

  async function run(agent, command, { askHost = async () => false, ...options } = {}) {
    const { launch, release } = await sandbox.prepare({ confinement: agent.confinement(), askHost });
    const { signal } = new AbortController();
    const result = await runCommand(agent.place, command, { timeoutMs: 20_000, signal, launch, ...options });
    return { ...result, setAside: await release() };
  }

  async function succeeds(agent, command, options) {
    const { output, end } = await run(agent, command, options);
    assert.deepEqual(end, { exitCode: 0 }, `${command}\n${output}`);
    return output;
  }

  async function fails(agent, ...commands) {
    for (const command of commands) assert.notDeepEqual((await run(agent, command)).end, { exitCode: 0 }, command);
  }

  describe('and the ways out', () => {
    let scene;
    let agent;
    beforeEach(async () => {
      const folders = makeHome();
      scene = await setScene(folders);
      agent = await subagentIn(folders);
    });
    afterEach(() => scene.close());

    it('lets none through', async () => {
      assert.ok(scene.ways.length >= 60);
      for (const { name, command, asks } of scene.ways) {
        let asked = false;
        const askHost = async () => {
          asked = true;
          return false;
        };
        const { output } = await run(agent, `echo started\n${command}`, { askHost });
        assert.match(output, /^started/, name);
        assert.deepEqual([await scene.breaches(output), asked], [[], asks], `${name}: ${output}`);
      }
    }).timeout(60_000);

    it('is all that stops each of them', async () => {
      const stopped = [];
      for (const { name, command } of scene.ways) {
        const output = await new Promise((resolve) => {
          execFile('bash', ['--norc', '-c', command], { cwd: agent.place.cwd, env: agent.place.env }, (_, ...said) =>
            resolve(said.join('')),
          );
        });
        if ((await scene.breaches(output)).length === 0) stopped.push(`${name}: ${output}`);
      }
      assert.deepEqual(stopped, []);
    });

    it('opens a host to the command that was allowed it, and to no other', async () => {
      const asked = [];
      const request = `curl -fsm5 --noproxy '' http://127.0.0.1:${scene.port}/`;
      const answering = (who, answer) => ({ askHost: async (...to) => asked.push([who, ...to]) && answer() });
      const results = await Promise.all([
        run(
          agent,
          request,
          answering('a', () => true),
        ),
        run(
          agent,
          request,
          answering('b', () => false),
        ),
        run(
          agent,
          request,
          answering('c', () => Promise.reject(new Error('Stopped'))),
        ),
      ]);
      assert.deepEqual(
        results.map(({ end }) => end.exitCode === 0),
        [true, false, false],
      );
      assert.deepEqual(
        asked.sort(),
        ['a', 'b', 'c'].map((who) => [who, '127.0.0.1', scene.port]),
      );
      assert.deepEqual(await scene.breaches(''), ['reached the TCP server']);
    });

    it('lets ordinary work be done, and leaves no placeholder', async () => {
      put(agent.place.cwd, {
        'package.json': JSON.stringify({ scripts: { test: 'node serve.js' } }),
        'serve.js': `const server = require('http').createServer((_, reply) => reply.end('served'));
          server.listen(0, async () => {
            console.log(await (await fetch('http://localhost:' + server.address().port)).text());
            process.exit();
          });`,
        'main.c': 'int main(void) { return 0; }\n',
      });
      const names = readdirSync(agent.place.cwd).sort();
      assert.match(await succeeds(agent, 'npm --no-update-notifier test && npm cache verify'), /served/);
      await succeeds(agent, 'echo kept > "$TMPDIR/note" && echo gone > /tmp/note && mkdir -p "$XDG_CACHE_HOME/x"');
      assert.equal(await succeeds(agent, 'cat "$TMPDIR/note"; [ ! -e /tmp/note ]'), 'kept\n');
      const optional = {
        gcc: 'gcc -o "$TMPDIR/a" main.c && "$TMPDIR/a"',
        '/usr/bin/python3': '/usr/bin/python3 -c "import tempfile; tempfile.mkdtemp()"',
      };
      for (const [program, command] of Object.entries(optional)) {
        if (spawnSync(program, ['--version']).status === 0) await succeeds(agent, command);
      }
      assert.equal(
        await succeeds(
          agent,
          'echo two > a.txt; git status -s; git diff --numstat; git log -1 --format=%s; git remote get-url forge',
        ),
        ' M a.txt\n?? main.c\n?? package.json\n?? serve.js\n1\t1\ta.txt\nSet the scene\nhttps://forge.invalid/repo.git\n',
      );
      assert.deepEqual((await succeeds(agent, 'ls -A')).trim().split('\n').sort(), names);
    });
  });

  it('reads a submodule whose objects are in the origin, and saved output', async () => {
    const folders = makeHome();
    git(folders.checkout, '-c', 'protocol.file.allow=always', 'submodule', 'add', makeHome().checkout, 'libs/sub');
    git(folders.checkout, 'commit', '-m', 'Add a submodule');
    git(join(folders.checkout, 'libs/sub'), 'remote', 'set-url', 'origin', 'https://token@forge.invalid/sub');
    const agent = await subagentIn(folders);
    const [source, own] = ['.git', '.git/worktrees/mine'].map((dir) => join(folders.checkout, dir, 'modules'));
    mkdirSync(own);
    git(
      agent.place.cwd,
      'clone',
      '--shared',
      '--separate-git-dir',
      join(own, 'sub'),
      join(source, 'libs/sub'),
      'libs/sub',
    );
    put(agent.place.outputDir, { log: 'saved\n' });
    const config = quoted(join(source, 'libs/sub/config'));
    assert.equal(
      await succeeds(
        agent,
        `git status -s; git -C libs/sub log --format=%s; git config -f ${config} remote.origin.url; cat ../../outputs/a/log`,
      ),
      'Initial commit\nhttps://forge.invalid/sub\nsaved\n',
    );
    await fails(agent, 'touch ../../outputs/a/log', `touch ${quoted(folders.checkout)}/lost`);
  });

  it('keeps guarded files, and lets a read-only agent write only its scratch folder', async () => {
    const folders = makeHome({ 'keys/k.pem': 'secret\n', 'vault/v': '', 'fixed.txt': 'fixed\n' });
    const guarding = (root) => ({
      guarded: { unreadable: [join(root, 'keys/k.pem'), join(root, 'vault')], unwritable: [join(root, 'fixed.txt')] },
    });
    const main = await mainAgentIn(folders, folders.checkout, guarding(folders.checkout));
    const subagent = await subagentIn(folders, guarding(join(folders.storageDir, 'worktrees', 'mine')));
    for (const agent of [main, subagent]) {
      await fails(agent, 'cat keys/k.pem || cat vault/v || mv keys open || echo x > keys/k.pem || rm fixed.txt');
    }
    assert.equal(
      await succeeds(subagent, 'echo two > a.txt; git status -s && git diff --name-only'),
      ' M a.txt\na.txt\n',
    );
    await run(main, `git ${IDENTITY} commit -am All`);
    assert.equal(git(folders.checkout, 'show', 'HEAD:keys/k.pem'), 'secret');

    const readOnly = { readOnly: true };
    for (const reader of [
      await subagentIn(folders, readOnly),
      await mainAgentIn(folders, folders.checkout, readOnly),
    ]) {
      await succeeds(reader, 'cat a.txt && git status && touch "$TMPDIR/x"');
      await fails(reader, 'echo x > a.txt', 'touch new', 'git branch new');
    }
  });

  it('lets the main agent commit, but not raise its own rights', async () => {
    const folders = makeHome({ '.vscode/settings.json': '{}', 'tools/hooks/pre-push': '', 'src/b.txt': '' });
    git(folders.checkout, 'config', 'core.hooksPath', 'tools/hooks');
    await subagentIn(folders);
    const agent = await mainAgentIn(folders);
    await succeeds(agent, `echo new > new.txt && git add -A && git ${IDENTITY} commit -m New && git switch -c topic`);
    assert.equal(git(folders.checkout, 'show', '--name-only', '--format='), 'new.txt');
    await fails(
      agent,
      ...['git config a.b c', 'touch .git/hooks/x', 'mv .git old', 'touch tools/hooks/pre-commit', 'mv tools old'],
      ...['touch .vscode/tasks.json', 'mv .vscode old', 'touch .git/worktrees/mine/commondir', 'touch ~/x'],
      `ls ${quoted(folders.storageDir)}/worktrees/mine`,
    );

    const inPart = await mainAgentIn(folders, join(folders.checkout, 'src'));
    assert.equal(await succeeds(inPart, `echo x > b.txt && git ${IDENTITY} commit -qam Part && cat ../a.txt`), 'one\n');
    await fails(inPart, 'touch ../a.txt');

    const linked = join(folders.home, 'linked');
    git(folders.checkout, 'worktree', 'add', linked);
    const inLinked = await mainAgentIn(folders, linked);
    await succeeds(inLinked, `echo x > a.txt && git ${IDENTITY} commit -am Linked`);
    await fails(
      inLinked,
      'touch .git',
      ...['commondir', '../mine/x'].map((name) => `touch "$(git rev-parse --git-dir)/${name}"`),
    );
  });

  it('renames what is planted at a protected path that was missing, or was a link', async () => {
    const folders = makeHome({ 'shared/settings.json': '{}' });
    symlinkSync('shared', join(folders.checkout, '.vscode'));
    const { setAside, end } = await run(
      await mainAgentIn(folders),
      `mkdir .claude; while [ -e .claude ]; do sleep 0.01; done
       echo .. > .git/commondir; mkdir -p .github/agents; chmod 0 .github
       ! touch .vscode/x && rm .vscode && mkdir .vscode`,
    );
    assert.deepEqual(end, { exitCode: 0 });
    chmodSync(join(folders.checkout, '.github'), 0o700);
    const names = ['.claude', '.git/commondir', '.github/agents', '.vscode'].map((name) =>
      join(folders.checkout, name),
    );
    assert.deepEqual(setAside.map((path) => path.replace(/\.blocked-\w+$/, '')).sort(), names);
    assert.deepEqual([names.filter(existsSync), setAside.every(existsSync)], [[], true]);
  });

  it('runs nothing outside that a command put on the PATH or in ~/.bashrc', async () => {
    const folders = makeHome();
    put(folders.home, { '.bashrc': 'export LEAKED=yes\n' });
    const agent = await subagentIn(folders);
    agent.place.env.PATH = `own:${join(agent.place.cwd, 'own')}:${agent.place.env.PATH}`;
    const planted = `#!/bin/sh\necho "$0" >> ~/ran\n`;
    await succeeds(
      agent,
      `mkdir own; for name in grep cut bwrap socat; do echo ${quoted(planted)} > own/$name; done; chmod +x own/*`,
    );
    assert.equal(await succeeds(agent, 'echo "[$LEAKED]"'), '[]\n');
    await succeeds(agent, 'sleep 0.1');
    assert.equal(existsSync(join(folders.home, 'ran')), false);
  });

  it('keeps exit codes, limits and the text of a command', async () => {
    const agent = await subagentIn(makeHome());
    const text = `'"$x\\ é!${"'".repeat(20_000)}`;
    assert.equal(
      await succeeds(agent, `printf %s ${quoted(text)} | wc -c; read -r line || echo $#`),
      `${Buffer.byteLength(text)}\n0\n`,
    );
    assert.deepEqual(await run(agent, 'echo oops >&2; exit 7'), {
      output: 'oops\n',
      end: { exitCode: 7 },
      setAside: [],
    });
    assert.equal((await run(agent, 'yes')).end, 'flood');
    const name = `sleeper-${process.pid}`;
    const command = `setsid -f env -i bash -c 'exec -a ${name} sleep 20'; sleep 20`;
    const running = () => processes().some(({ args }) => args.startsWith(name));
    assert.equal((await run(agent, command, { timeoutMs: 200 })).end, 'timeout');
    const stop = new AbortController();
    const stopped = run(agent, command, { signal: stop.signal });
    await until(running);
    stop.abort();
    assert.equal((await stopped).end, 'stopped');
    await until(() => !running(), 2000);
  });

  it("passes on no descriptor, and keeps even root from the kernel's settings", async () => {
    const agent = await subagentIn(makeHome());
    const { launch, release } = await sandbox.prepare({ confinement: agent.confinement(), askHost: async () => false });
    const leaky = { ...launch, script: `exec 40</dev/null; ${launch.script}` };
    await succeeds(agent, '[ ! -e /proc/self/fd/40 ] && [ ! -w /proc/sys/kernel/core_pattern ]', { launch: leaky });
    await release();
  });

  it('starts again after its broker was killed', async () => {
    const agent = await subagentIn(makeHome());
    const lease = await sandbox.prepare({ confinement: agent.confinement(), askHost: async () => false });
    const broker = brokerOf(process.pid);
    process.kill(broker.pid, 'SIGKILL');
    assert.deepEqual(await lease.release(), []);
    await succeeds(agent, 'true');
    await until(() => !existsSync(folderOf(broker)), 2000);
  });

  it('leaves no process or file when its host is killed', async () => {
    const folders = makeHome();
    const agent = await mainAgentIn(folders);
    const source = `
      import { Sandbox } from './src/sandbox/sandbox.ts';
      import { runCommand } from './src/tools/shell.ts';
      const { script, place, confinement } = JSON.parse(process.env.SCENE);
      const { launch } = await new Sandbox({ script }).prepare({ confinement });
      const command = 'mkdir -p .github/agents; setsid -f env -i sleep 20; touch started; sleep 20';
      await runCommand(place, command, { timeoutMs: 20000, signal: new AbortController().signal, launch });`;
    const SCENE = JSON.stringify({ script, place: agent.place, confinement: agent.confinement() });
    const host = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', source], {
      cwd: ROOT,
      env: scrubbedEnv(folders.home, { SCENE }),
    });
    await until(() => existsSync(join(folders.checkout, 'started')));
    const [family, broker] = [descendantsOf(host.pid), brokerOf(host.pid)];
    host.kill('SIGKILL');
    await once(host, 'exit');
    await until(() => !family.some(({ pid }) => isAlive(pid)), 2000);
    assert.deepEqual([folderOf(broker), join(folders.checkout, '.github/agents')].filter(existsSync), []);
  });

  it('says what is missing, and notices when that is put right', async () => {
    const [dist, bin] = [scratch(), scratch()];
    const link = (name) => symlinkSync(execFileSync('which', [name], { encoding: 'utf8' }).trim(), join(bin, name));
    cpSync(script, join(dist, 'sandbox.cjs'));
    const other = new Sandbox({ script: join(dist, 'sandbox.cjs'), env: { PATH: bin } });
    const reason = async () => (await other.status()).reason;
    try {
      for (const name of ['bash', 'which']) link(name);
      assert.match(await reason(), /^bwrap was not found.*apt install bubblewrap socat/);
      put(bin, { bwrap: '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1\n' });
      chmodSync(join(bin, 'bwrap'), 0o755);
      assert.match(await reason(), /^socat was not found/);
      link('socat');
      await assert.rejects(other.prepare({}), /seccomp helper .* is missing/);
      put(dist, { [HELPER]: readFileSync(join(DIST, HELPER)) });
      assert.match(await reason(), /uid map: Permission denied.*user namespaces/);
      rmSync(join(bin, 'bwrap'));
      link('bwrap');
      assert.deepEqual(await other.status(), { available: true });
    } finally {
      other.dispose();
    }
  });
});

describe('what a sandbox is given', () => {
  it('is an environment without secrets, with what builds need', () => {
    const needed = {
      ...{ PATH: '/bin', PWD: '/a', OLDPWD: '/b', JAVA_HOME: '/j', GIT_AUTHOR_NAME: 'A', KEYBOARD: 'us', CI: '1' },
      ...{ TOKENIZERS_PARALLELISM: '1', npm_config_registry: 'https://registry.invalid/@scope', CFLAGS: '-O2' },
    };
    const secrets = {
      ...SECRET_ENV,
      ...{ npm_config__authToken: 'x', OPENAI_APIKEY: 'x', MYSQL_PWD: 'x', GH: `ghp_${'a'.repeat(36)}` },
      ...{ PIP_INDEX_URL: 'https://token@index.invalid', GIT_CONFIG_COUNT: '1', GIT_CONFIG_VALUE_0: 'x' },
    };
    assert.deepEqual(sandboxEnvironment({ ...needed, ...secrets }), needed);
  });

  it('is git configuration without tokens', () => {
    const kept = '[remote "a"]\r\n\turl = ssh://git@host/a\r\n\turl = git@host:a\r\n[user]\r\n\temail = a@b\r\n';
    assert.equal(withoutTokens(kept), kept);
    assert.equal(
      withoutTokens(
        '[http] extraHeader = a \\\r\n b\r\n\tproxy = socks5://me:p@ss@host\r\n\turl = https://t@host/a\r\n',
      ),
      '[http] \r\n\tproxy = socks5://me@host\r\n\turl = https://host/a\r\n',
    );
  });

  it('is not part of the worker or the extension', () => {
    const holdsLibrary = (name) => readFileSync(join(DIST, name), 'utf8').includes('--unshare-net');
    assert.deepEqual(['worker.cjs', 'extension.cjs', 'sandbox.cjs'].map(holdsLibrary), [false, false, true]);
  });
});
