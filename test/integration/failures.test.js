import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageRun } from '../../src/host/control.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { assertAllEnd, isAlive, processesOf, startDoomedHost, uniqueSleep } from '../rig/processes.js';
import { git, makeRepository, put, scratch } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const write = call('Write', { file_path: 'b.txt', content: 'kept\n' });
const delegate = [call('Agent', { description: 'Work', prompt: 'CHILD' })];
const echo = ({ results }) => results.map(({ text }) => text).join('\n');
const soon = { 'retry-after-ms': '1' };

/** A command that never ends, with a child that detaches itself. `started` gives the family of its processes. */
function endlessCommand() {
  const sleep = uniqueSleep();
  const family = { words: [sleep] };
  const sleepers = () => processesOf(family).filter(({ command }) => command === sleep);
  return {
    call: call('Bash', { command: `echo started; ${sleep} & $(command -v setsid) ${sleep} & wait` }),
    started: () => until(() => sleepers().length === 2 && family),
  };
}

async function assertResumes(rig, id) {
  assert.ok(rig.host.ledger.get(id).ending.interrupted);
  rig.model.script = () => 'Finished.';
  assert.equal((await (await messageRun(rig.host, id, {})).done).status, 'completed');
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
      assert.match((await rig.host.mainAgent.retry(rig.host.chats.current)).reply, /My question$/);
    });
  }

  it("is reported when a gateway's message is not text", async () => {
    const rig = await openHost({ script: () => ({ fault: { status: 400, message: { detail: 'No such team' } } }) });
    await assert.rejects(rig.api.chat('Hi'), /refused the request \(400\).*No such team/);
  });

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
});

for (const sandbox of [true, false])
  describe(`an interruption of a command ${sandbox ? 'in' : 'without'} the sandbox`, () => {
    const settings = { sandbox };
    afterEach(closeHosts);

    it('by Stop in mid-tool ends the command and all it started', async () => {
      const endless = endlessCommand();
      const rig = await openHost({ settings, script: () => [endless.call, write] });
      const reply = rig.api.chat('Hi');
      const family = await endless.started();
      rig.host.chats.current.stop();
      await reply;
      await assertAllEnd(family);
      const [command, edit, { ending }] = rig.view().items.slice(-3);
      // The shell may live just long enough to remark on a child's death.
      assert.match(command.result, /^started\n(.*Killed.*\n)*\[Stopped before it finished\.\]$/);
      assert.deepEqual([edit.result, ending.status], ['Not run: the turn was stopped.', 'cancelled']);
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
        const rig = await openHost({
          settings,
          script: parts({ Hi: [delegate, echo], CHILD: [[write, endless.call]] }),
        });
        const reply = rig.api.chat('Hi');
        const family = await endless.started();
        const [{ pid }] = rig.host.ledger.all();
        await interrupt(rig, pid);
        await reply;
        await assertAllEnd(family);
        const [run] = await rig.api.listRuns();
        assert.deepEqual([run.status, run.files], [status, ['b.txt']]);
        assert.match(run.output, message);
        assert.match(rig.view().items.find(({ name }) => name === 'Agent').result, message);
        assert.ok(!isAlive(pid));
        await assertGoesOn(rig);
        if (name !== 'Stop in a subagent') await assertResumes(rig, run.id);
      });
    }

    it('by a killed host ends its workers and shells, and the next start recovers their work', async () => {
      const [own, childs] = [endlessCommand(), endlessCommand()];
      const rig = await openHost({
        settings,
        script: parts({ Hi: [[...delegate, own.call]], CHILD: [[write, childs.call]] }),
      });
      const doomed = startDoomedHost({ ...rig.options, message: 'Hi' });
      const families = [];
      try {
        families.push(await own.started(), await childs.started());
        await rig.reload();
        assert.equal(rig.host.ledger.all()[0].status, 'running', "another window's run is left alone");
        await assert.rejects(rig.api.chat('Me too'), /Another window/);
        await rig.host.close();
      } finally {
        doomed.kill();
      }
      await Promise.all([...families, (await doomed.ended).family].map(assertAllEnd));
      await rig.reload();
      const [run] = await rig.api.listRuns();
      assert.deepEqual([run.status, run.files], ['cancelled', ['b.txt']]);
      await assertGoesOn(rig);
      assert.match(rig.model.requests.at(-1).last, /"Work" has ended.*b\.txt/s);
      await rig.api.accept(run.id);
      assert.equal(rig.read('b.txt'), 'kept\n');
    });
  });

describe("a subagent's own subagent", () => {
  afterEach(closeHosts);

  it('is interrupted too when the process above it is killed', async () => {
    const rig = await openHost({
      script: parts({ Hi: [delegate], CHILD: [[write], { text: 'Now', fault: 'silent' }] }),
    });
    const done = rig.api.spawnSubagent({ task: 'Hi' });
    await until(() => rig.requestsOf('CHILD').length === 2);
    const [parent, child] = rig.host.ledger.all();
    process.kill(parent.pid, 'SIGKILL');
    await done;
    await assertResumes(rig, child.id);
  });

  it('does not have its work taken for that of the set-up command', async () => {
    const setUp = 'touch begun; until [ -e go ]; do sleep 0.02; done';
    const rig = await openHost({
      guarded: { 'worktree.setupCommand': { value: setUp } },
      script: parts({
        Hi: [[...delegate, call('Bash', { command: 'ls' })], 'Done.'],
        CHILD: [[write], () => begun().then(() => 'Done.')],
      }),
    });
    const worktree = () => rig.host.ledger.all()[0].placement.worktreePath;
    const begun = () => until(() => existsSync(join(worktree(), 'begun')));
    const done = rig.api.spawnSubagent({ task: 'Hi' });
    await until(() => rig.host.ledger.all()[1]?.ending);
    await until(() => existsSync(join(worktree(), 'b.txt')), 1000).catch(() => {});
    put(worktree(), { go: '' });
    assert.deepEqual((await done).files, ['b.txt']);
  });
});

describe('the start after a crash', () => {
  afterEach(closeHosts);

  /** The host and its git are killed at `step` of one subagent's work. */
  async function crashAt(step, replies, options) {
    const rig = await openHost({ script: parts({ Hi: [delegate], CHILD: replies }), ...options });
    const kill = { victim: 'group', step, nth: 1 };
    assert.equal((await startDoomedHost({ ...rig.options, message: 'Hi', kill }).ended).steps.at(-1), step);
    rig.host.ledger.catchUp();
    return { rig, run: rig.host.ledger.all()[0] };
  }

  it('knows the task of a run that had not begun', async () => {
    const { rig, run } = await crashAt('run created', []);
    await rig.reload();
    await assertResumes(rig, run.id);
    assert.match(rig.model.requests.at(-1).first, /CHILD/);
  });

  it('keeps a git-ignored file that was written', async () => {
    const { rig } = await crashAt('tool_result Write', [[write]], { files: { '.gitignore': 'b.txt' } });
    await rig.reload();
    const [{ notices }] = await rig.api.listRuns();
    assert.deepEqual(readdirSync(/There is a copy in (.*)\.$/.exec(notices[0])[1]), ['b.txt']);
  });

  it("proposes nothing of a set-up command's that was cut short", async () => {
    const guarded = { 'worktree.setupCommand': { value: 'sleep 300' } };
    const { rig, run } = await crashAt('bash', [[write, call('Bash', { command: 'ls' })]], { guarded });
    put(run.placement.worktreePath, { 'a.txt': 'by set-up', 'b.txt': 'by set-up', made: '' });
    await rig.reload();
    await rig.api.accept(run.id);
    assert.deepEqual([rig.git('status', '--porcelain'), rig.read('b.txt')], ['?? b.txt', 'kept\n']);
  });

  it("is not stopped by torn last lines, git's locks or a half-written file", async () => {
    const { rig, run } = await crashAt('tool_result Write', [[write]]);
    const { storageDir } = rig.options;
    const transcripts = readdirSync(join(storageDir, 'transcripts')).map((name) => `transcripts/${name}`);
    for (const name of ['runs.jsonl', 'chats.jsonl', ...transcripts])
      appendFileSync(join(storageDir, name), '{"type":"re');
    put(run.placement.worktreePath, { '.offshoot-0123456789ab.tmp': 'ha' });
    const locks = [
      `worktrees/offshoot-${run.id}/index`,
      `refs/offshoot/${run.id}/head`,
      `refs/heads/offshoot/work-${run.id}`,
    ];
    for (const name of locks) put(rig.folder, { [`.git/${name}.lock`]: '' });
    await rig.reload();
    const [{ files, branch }] = await rig.api.listRuns();
    assert.deepEqual([files, branch], [['b.txt'], `offshoot/work-${run.id}`]);
    await assertResumes(rig, run.id);
    await rig.reload();
    assert.equal((await rig.api.listRuns())[0].status, 'completed');
    await assertGoesOn(rig);
  });

  it('ends a run once, though two windows open together', async () => {
    const { rig, run } = await crashAt('tool_result Write', [[write]]);
    const { folder, options } = rig;
    await Promise.all([rig.reload(), openHost({ folder, storageDir: options.storageDir })]);
    const { owed, proposal } = rig.host.ledger.get(run.id);
    assert.deepEqual([owed.map(({ status }) => status), proposal.files.length], [['cancelled'], 1]);
  });
});

describe('two windows on one repository', () => {
  afterEach(closeHosts);

  const script = ({ first, turn }) => {
    if (turn > 0) return 'Done.';
    const [, name] = /CHILD (\S+)/.exec(first) ?? [];
    if (name) return [call('Write', { file_path: name, content: name })];
    return [1, 2, 3, 4].map((n) => call('Agent', { prompt: `CHILD theirs-${n}` }));
  };

  for (const storage of ['the same', 'different']) {
    it(`with ${storage} storage work at once, and every proposal can be accepted`, async () => {
      const folder = makeRepository({ 'a.txt': 'one\n' });
      const theirs = await openHost({ folder, script });
      const mine = await openHost({
        folder,
        script,
        ...(storage === 'the same' && { storageDir: theirs.options.storageDir }),
      });
      const { ended } = startDoomedHost({ ...theirs.options, message: 'Hi' });
      await until(() => theirs.model.requests.length > 0);
      await Promise.all([ended, ...[1, 2, 3, 4].map((n) => mine.api.spawnSubagent({ task: `CHILD mine-${n}` }))]);
      for (const { api } of [mine, theirs]) {
        for (const { id, status, output, hasChanges } of await api.listRuns()) {
          assert.equal(status, 'completed', output);
          if (hasChanges) await api.accept(id);
        }
      }
      assert.equal(mine.git('status', '--porcelain').match(/mine|theirs/g).length, 8);
      assert.deepEqual([mine.git('branch'), mine.options.warnings, theirs.options.warnings], ['* main', [], []]);
    });
  }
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
