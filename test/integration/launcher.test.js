import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { useLauncher } from '../../src/git/launch.ts';
import { git, runGit } from '../../src/git/run.ts';
import { LAUNCHER } from '../rig/host.js';
import { assertAllEnd, isAlive, processesOf, uniqueSleep } from '../rig/processes.js';
import { makeRepository, scratch } from '../rig/repository.js';
import { until } from '../rig/script.js';

describe('the git launcher', () => {
  const checkout = { root: makeRepository({ 'a.txt': 'one\n' }) };
  const shell = (script, options) => git(checkout, ['sh'], { ...options, config: { 'alias.sh': `!${script}` } });
  const starter = async () => Number(await shell('ps -o ppid= -p $PPID; :'));

  async function launcher() {
    useLauncher(LAUNCHER);
    await until(async () => (await starter()) !== process.pid);
    return starter();
  }

  /** A command that has begun, and goes on for as long as git does. */
  async function begin(options) {
    const mark = join(scratch(), 'git');
    const done = shell(
      `echo $PPID > ${mark}; exec >&- 2>&-; for i in $(seq 100); do kill -0 $PPID || break; sleep 0.1; done`,
      options,
    );
    done.catch(() => {});
    await until(() => existsSync(mark) && readFileSync(mark, 'utf8'));
    return { done, pid: Number(readFileSync(mark, 'utf8')) };
  }

  after(() => useLauncher(undefined));

  it('takes over from the host, passes any bytes and failures through, and ends when it is not wanted', async () => {
    const pid = await launcher();
    const input = Buffer.from(Array.from({ length: 3_000_000 }, (_, i) => i % 256));
    const oid = await git(checkout, ['hash-object', '-w', '--stdin'], { input });
    assert.ok((await runGit(checkout, ['cat-file', 'blob', oid])).stdout.equals(input));
    await assert.rejects(git(checkout, ['cat-file', 'blob', 'none']), /git cat-file failed: .*none/);
    useLauncher(undefined);
    await until(() => !isAlive(pid));
  });

  it('stops a command on its signal', async () => {
    await launcher();
    const controller = new AbortController();
    const { done, pid } = await begin({ signal: controller.signal });
    controller.abort();
    await assert.rejects(done);
    await until(() => !isAlive(pid));
  });

  it('stops what can be stopped, such as a checkout, when its host is gone', async () => {
    const child = fork(LAUNCHER, { execArgv: [], serialization: 'advanced' });
    await once(child, 'message');
    const words = [uniqueSleep()];
    const config = { 'alias.sh': `!exec ${words[0]}` };
    const env = { PATH: process.env.PATH };
    const command = { binary: 'git', cwd: checkout.root, args: ['sh'], config, env, envConfig: [] };
    child.send({ id: 1, command, isStoppable: true });
    await until(() => processesOf({ words }).some((each) => each.command === words[0]));
    child.disconnect();
    await assertAllEnd({ words }).finally(() => {
      for (const { pid } of processesOf({ words })) process.kill(pid);
    });
  });

  it('fails what a killed one had in hand, and starts another', async () => {
    const first = await launcher();
    const { done, pid } = await begin({ accept: () => true });
    process.kill(first, 'SIGKILL');
    await assert.rejects(done, /was killed/);
    process.kill(pid);
    await until(async () => ![first, process.pid].includes(await starter()));
  });

  it('is done without if it cannot start', async () => {
    useLauncher(join(scratch(), 'missing.cjs'));
    for (let i = 0; i < 20; i++) assert.equal(await starter(), process.pid);
  });
});
