import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { closeHosts, openHost } from '../rig/host.js';
import { isAlive } from '../rig/processes.js';
import { git, put, scratch } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const write = call('Write', { file_path: 'b.txt', content: 'kept\n' });
const delegate = [call('Agent', { description: 'Work', prompt: 'CHILD' })];
const echo = ({ results }) => results.map(({ text }) => text).join('\n');
const soon = { 'retry-after-ms': '1' };

/** A command that never ends, with a child that detaches itself. `pids` gives worker, shell and children. */
function endlessCommand() {
  const file = join(scratch(), 'pids');
  const command = `echo started; sleep 300 & one=$!; $(command -v setsid) sleep 300 & echo $PPID $$ $one $! > ${file}.tmp; mv ${file}.tmp ${file}; wait`;
  const pids = () => until(() => existsSync(file) && readFileSync(file, 'utf8').trim().split(' ').map(Number));
  return { call: call('Bash', { command }), pids };
}

async function assertGoesOn(rig) {
  rig.model.script = () => 'Still here.';
  assert.equal(await rig.api.chat('Are you there?'), 'Still here.');
  assert.equal(rig.view().running, false);
}

describe('a failure of the service', () => {
  afterEach(closeHosts);

  for (const [name, key, message] of [
    ['no key', undefined, /No API key is set/],
    ['a bad key', 'sk-wrong-key', /did not accept the API key/],
  ]) {
    it(`${name} says so, and the message is answered once there is one`, async () => {
      const rig = await openHost({ key, script: ({ last }) => last });
      await assert.rejects(rig.api.chat('My question'), message);
      assert.equal(rig.view().items.at(-1).ending.fix, 'key');
      assert.match((await rig.api.spawnSubagent({ task: 'T' })).output, message);
      rig.options.key = DUMMY_KEY;
      assert.match((await rig.host.mainAgent.ask(rig.host.chats.current)).reply, /My question$/);
    });
  }

  const passing = [
    ['429', { status: 429, headers: soon }, /rate limit \(429\)/],
    ['529', { status: 529 }, /overloaded \(529\)/],
    ['500', { status: 500, headers: soon }, /had an error \(500\)/],
    ['an error event in mid-stream', 'error-event', /overloaded/],
    ['a reset in mid-stream', 'reset', /connection to 127.0.0.1:\d+ failed/],
    ['a stream that just ends', 'no-stop', /cut off/],
    ['a refused connection', 'refuse', /connection to .* failed/],
  ];
  for (const [name, fault, message] of passing) {
    it(`${name} is shown and retried, and nothing is said or run twice`, async () => {
      const good = { text: 'Adding a line now.', calls: [call('Bash', { command: 'echo x >> log' })] };
      const replies = [{ ...good, fault }, good, 'Done.'];
      const rig = await openHost({ script: () => replies.shift() });
      const retries = [];
      rig.host.chats.current.transcript.listeners.add(
        (event) => event.type === 'retrying' && retries.push(event.reason),
      );
      assert.equal(await rig.api.chat('Hi'), 'Done.');
      assert.equal(retries.length, 1);
      assert.match(retries[0], message);
      assert.deepEqual(
        rig.view().items.flatMap(({ kind, text }) => (kind === 'text' ? text : [])),
        [good.text, 'Done.'],
      );
      assert.equal(rig.read('log'), 'x\n');
    });
  }

  const lasting = [
    ['429 that lasts', { status: 429, headers: soon }, 6, /rate limit \(429\)\. Gave up after 6 tries/],
    ['529 that lasts', { status: 529, headers: soon }, 6, /overloaded \(529\)\. Gave up/],
    ['a pause of an hour', { status: 429, headers: { 'retry-after': '3600' } }, 1, /pause of 60 minutes/],
    ['a spend cap', { status: 429, errorCode: 'enforced_spend_limit_reached' }, 1, /spend limit/],
    ['a prompt that is too long', { status: 400, message: 'prompt is too long' }, 1, /too long for the model/],
    [
      'an error that quotes the key',
      { status: 403, message: `No access for ${DUMMY_KEY}` },
      1,
      /\(403\): No access for \[key\]$/,
    ],
  ];
  for (const [name, fault, tries, message] of lasting) {
    it(`${name} ends the turn with the reason`, async () => {
      const rig = await openHost({ script: () => ({ fault }) });
      await assert.rejects(rig.api.chat('Hi'), message);
      assert.equal(rig.model.requests.length, tries);
      await assertGoesOn(rig);
    });
  }

  it('fails a subagent without losing its changes', async () => {
    const rig = await openHost({
      script: parts({ Hi: [delegate, echo], CHILD: [[write], { fault: { status: 529, headers: soon } }] }),
    });
    assert.match(await rig.api.chat('Hi'), /overloaded.*failed.*b\.txt/s);
    await assertGoesOn(rig);
  });
});

describe('an interruption', () => {
  afterEach(closeHosts);

  it('by Stop in mid-reply keeps what was said', async () => {
    const rig = await openHost({ script: () => ({ text: 'First I would like to say a good deal.', fault: 'silent' }) });
    const reply = rig.api.chat('Hi');
    const said = await until(() => rig.view().draft.text);
    rig.host.chats.current.stop();
    assert.ok((await reply).startsWith(said.trim()));
    await assertGoesOn(rig);
  });

  it('by Stop in mid-tool ends the command and all it started', async () => {
    const endless = endlessCommand();
    const rig = await openHost({ script: () => [endless.call, write] });
    const reply = rig.api.chat('Hi');
    const [, ...pids] = await endless.pids();
    rig.host.chats.current.stop();
    await reply;
    await until(() => !pids.some(isAlive), 2000);
    const [command, edit, { ending }] = rig.view().items.slice(-3);
    assert.deepEqual(
      [command.result, edit.result, ending.status],
      ['started\n[Stopped before it finished.]', 'Not run: the turn was stopped.', 'cancelled'],
    );
    await assertGoesOn(rig);
  });

  it('by Stop withdraws an open approval', async () => {
    const rig = await openHost({ manual: true, script: () => [write] });
    const reply = rig.api.chat('Hi');
    const { id } = await until(() => rig.asked[0]);
    rig.host.chats.current.stop();
    await reply;
    rig.host.approvals.answer(id, { allowed: true });
    assert.deepEqual([rig.host.approvals.pending, existsSync(join(rig.folder, 'b.txt'))], [[], false]);
    await assertGoesOn(rig);
  });

  const ways = {
    'Stop in a subagent': [(rig) => rig.host.chats.current.stop(), 'cancelled', /stopped before it finished/],
    'a killed worker': [
      (_, worker) => process.kill(worker, 'SIGKILL'),
      'failed',
      /process was killed or crashed \(SIGKILL\)/,
    ],
    'a reload': [(rig) => rig.reload(), 'cancelled', /window closed or reloaded/],
  };
  for (const [name, [interrupt, status, message]] of Object.entries(ways)) {
    it(`by ${name} leaves a proposal and no process`, async () => {
      const endless = endlessCommand();
      const rig = await openHost({ script: parts({ Hi: [delegate, echo], CHILD: [[write, endless.call]] }) });
      const reply = rig.api.chat('Hi');
      const pids = await endless.pids();
      await interrupt(rig, pids[0]);
      await reply;
      await until(() => !pids.some(isAlive), 2000);
      const [run] = await rig.api.listRuns();
      assert.deepEqual([run.status, run.files], [status, ['b.txt']]);
      assert.match(run.output, message);
      assert.match(rig.view().items.find(({ name }) => name === 'Agent').result, message);
      await assertGoesOn(rig);
    });
  }

  it('by a killed host ends its workers and shells, and the next start recovers their work', async () => {
    const [own, childs] = [endlessCommand(), endlessCommand()];
    const rig = await openHost({ script: parts({ Hi: [[...delegate, own.call]], CHILD: [[write, childs.call]] }) });
    const argument = JSON.stringify({ ...rig.options, message: 'Hi' });
    const doomed = spawn(
      process.execPath,
      ['--import=tsx', join(import.meta.dirname, '../rig/doomed-host.js'), argument],
      { stdio: 'inherit' },
    );
    try {
      const pids = [...(await own.pids()), ...(await childs.pids())];
      await rig.reload();
      assert.equal(rig.host.ledger.all()[0].status, 'running', "another window's run is left alone");
      await assert.rejects(rig.api.chat('Me too'), /Another window/);
      doomed.kill('SIGKILL');
      await once(doomed, 'exit');
      await until(() => !pids.some(isAlive), 2000);
    } finally {
      doomed.kill('SIGKILL');
    }
    await rig.reload();
    const [run] = await rig.api.listRuns();
    assert.deepEqual([run.status, run.files], ['cancelled', ['b.txt']]);
    await assertGoesOn(rig);
    assert.match(rig.model.requests.at(-1).last, /"Work" has ended.*b\.txt/s);
    await rig.api.accept(run.id);
    assert.equal(rig.read('b.txt'), 'kept\n');
  });
});

describe('a folder without history', () => {
  afterEach(closeHosts);

  it('that is no repository refuses a writer, with the way out, and serves a reader', async () => {
    const folder = scratch();
    put(folder, { 'a.txt': 'one\n' });
    const rig = await openHost({
      folder,
      script: parts({ Hi: [delegate, echo], READER: [[call('Read', { file_path: 'a.txt' }), write], echo] }),
    });
    assert.match(await rig.api.chat('Hi'), /is not a git repository.*git init/);
    assert.match(
      (await rig.api.spawnSubagent({ task: 'READER', agent: 'explorer' })).output,
      /^1\tone\nWrite is not available/,
    );
    assert.ok(!existsSync(join(folder, '.git')));
    await assertGoesOn(rig);
  });

  it('that has no commits works, says so, and still has none', async () => {
    const folder = scratch();
    git(folder, 'init');
    put(folder, { 'a.txt': 'one\n' });
    const edit = call('Edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' });
    const rig = await openHost({ folder, script: parts({ Hi: [delegate, echo], CHILD: [[edit], 'Done.'] }) });
    assert.match(await rig.api.chat('Hi'), /has no commits yet/);
    await rig.api.accept((await rig.api.listRuns())[0].id);
    assert.deepEqual(
      [rig.read('a.txt'), rig.git('status', '--porcelain'), rig.git('branch')],
      ['two\n', '?? a.txt', ''],
    );
    await assertGoesOn(rig);
  });

  it('is not needed for a chat', async () => {
    const rig = await openHost({
      folders: [],
      script: parts({ Hi: [[...delegate, write, call('Bash', { command: 'ls' })], echo] }),
    });
    assert.equal((await rig.api.chat('Hi')).match(/No folder is open/g).length, 3);
  });
});
