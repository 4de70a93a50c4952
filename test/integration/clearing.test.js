import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mock } from 'node:test';
import { readDraft, saveDraft } from '../../src/editor/drafts.ts';
import { clearWork, finishedWork } from '../../src/host/clearing.ts';
import { messageRun } from '../../src/host/control.ts';
import { createHost } from '../../src/host/host.ts';
import { checkpointsDirOf, sweepCheckpoints } from '../../src/host/rewind.ts';
import { rootCaller } from '../../src/runs/caller.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { diskPlatform } from '../rig/platform.js';
import { scratchStorage } from '../rig/repository.js';
import { gate, parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const DAY_MS = 24 * 3_600_000;
const write = (file_path) => call('Write', { file_path, content: 'x\n' });
/** Each task is the name of a file to write. */
const writer = ({ first, turn }) => (turn ? 'Done.' : [write(/\w+\.txt/.exec(first)[0])]);

const clear = async ({ host }) => clearWork(host, await finishedWork(host));
const titles = ({ host }) => host.ledger.all().map(({ title }) => title);
const refs = (rig) => rig.git('for-each-ref', '--format=%(refname)', 'refs/offshoot').match(/\S+/g) ?? [];

/** The stored files that are named for `word` or hold it, but for notes and the record that it was cleared. */
function tracesOf({ options: { storageDir } }, word) {
  return readdirSync(storageDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !path.startsWith(join(storageDir, 'memory')))
    .filter((path) => (path + readFileSync(path, 'utf8').replace(/^{"type":"cleared".*/gm, '')).includes(word));
}

/** A host that closes waits for its sweep. */
async function sweptAtStart(rig) {
  await rig.reload();
  await rig.reload();
}

describe('finished runs', () => {
  afterEach(async () => {
    mock.timers.reset();
    await closeHosts();
  });

  it('are cleared with all that was stored for them, in every window, and what is undecided stays', async () => {
    const rig = await openHost({ script: writer, files: { '.gitignore': 'ignored.txt\n' } });
    const [taken, dropped, ignored, base] = await Promise.all(
      ['taken.txt', 'dropped.txt', 'ignored.txt', 'base.txt'].map((task) => rig.api.spawnSubagent({ task })),
    );
    const grown = await rig.api.spawnSubagent({ task: 'grown.txt', from: base.id });
    const team = await rig.api.pipeline([{ task: 'one.txt' }, { task: 'two.txt' }]);
    for (const { id } of [taken, base]) await rig.api.accept(id);
    await rig.api.discard(dropped.id);
    const other = createHost(diskPlatform(rig.options));
    await other.ready;
    for (const { id } of [taken, dropped, ignored]) assert.ok(tracesOf(rig, id).length > 1);

    await clear(rig);
    const kept = ['base.txt', 'grown.txt', '1. one.txt', '2. two.txt'];
    assert.deepEqual(titles(rig), kept);
    for (const { id } of [taken, dropped, ignored]) assert.deepEqual(tracesOf(rig, id), []);
    assert.equal(refs(rig).length, kept.length * 2);
    other.ledger.catchUp();
    assert.deepEqual(titles({ host: other }), kept);
    await other.close();
    await assert.rejects(rig.api.undoAccept(taken.id), /There is no run/);

    await rig.reload();
    assert.deepEqual(titles(rig), kept);
    for (const { id } of [grown, team.members.at(-1)]) await rig.api.accept(id);
    await clear(rig);
    assert.deepEqual([await rig.api.listRuns(), rig.host.ledger.teams(), refs(rig)], [[], [], []]);
    assert.equal(
      rig
        .git('status', '--short')
        .match(/\w+\.txt/g)
        .join(),
      'base.txt,grown.txt,one.txt,taken.txt,two.txt',
    );
    assert.deepEqual(rig.options.warnings, []);
  });

  it('stay until their report has reached the chat', async () => {
    const [asked, held] = [gate(), gate()];
    const rig = await openHost({
      script: parts({
        CHILD: [() => asked.then(() => 'Found it.')],
        Go: [
          [call('Agent', { prompt: 'CHILD', run_in_background: true })],
          () => asked.open() ?? held.then(() => 'Started.'),
          'Heard.',
        ],
      }),
    });
    const { transcript } = rig.host.chats.current;
    const turn = rig.api.chat('Go');
    await until(() => rig.host.ledger.all()[0]?.endedAt);
    const wasHeard = transcript.delivered.has(`${rig.host.ledger.all()[0].id}:1`);
    await clear(rig);
    assert.deepEqual([wasHeard, titles(rig)], [false, ['CHILD']]);
    held.open();
    assert.equal(await turn, 'Started.\n\nHeard.');
    await clear(rig);
    assert.deepEqual(titles(rig), []);
  });

  it('are swept at the next start if the window ended while clearing them', async () => {
    const rig = await openHost({ script: writer });
    const { id } = await rig.api.spawnSubagent({ task: 'b.txt' });
    await rig.api.accept(id);
    // A follow-up that is stopped at once has no place, but the first round's refs are still its own.
    await (await messageRun(rig.host, id, { text: 'More', signal: AbortSignal.abort() })).done;
    assert.equal(rig.host.ledger.get(id).placement, undefined);
    rig.host.ledger.record({ type: 'cleared', ids: [id] });
    await sweptAtStart(rig);
    assert.deepEqual([titles(rig), refs(rig), tracesOf(rig, id)], [[], [], []]);
  });

  it('lose their refs after 30 days in a window that stays open, and are kept unless a limit is set', async () => {
    const rig = await openHost({ script: writer });
    const [settled] = await Promise.all(['settled.txt', 'pending.txt'].map((task) => rig.api.spawnSubagent({ task })));
    await rig.api.accept(settled.id);
    mock.timers.enable({ apis: ['Date', 'setInterval'], now: Date.now() + 29 * DAY_MS });
    const pass = (ms) => {
      mock.timers.setTime(Date.now() + ms);
      mock.timers.tick(1);
    };
    await sweptAtStart(rig);
    assert.equal(refs(rig).length, 4);
    pass(2 * DAY_MS);
    await until(() => !rig.host.ledger.get(settled.id).refsIn);
    assert.equal(refs(rig).length, 2);
    await assert.rejects(rig.api.undoAccept(settled.id), /no accept to undo/);
    assert.deepEqual(titles(rig), ['settled.txt', 'pending.txt']);

    rig.options.settings.keepRunsMs = 32 * DAY_MS;
    await sweptAtStart(rig);
    assert.equal(titles(rig).length, 2);
    pass(2 * DAY_MS);
    await until(() => !existsSync(rig.host.transcripts.fileOf(settled.id)));
    assert.deepEqual(titles(rig), ['pending.txt']);
  });

  describe('beside a second window', () => {
    let rig;
    let other;
    beforeEach(async () => {
      rig = await openHost({ script: writer });
      other = createHost(diskPlatform(rig.options));
      await other.ready;
    });
    afterEach(() => other.close());

    it('do not expire once they have been restored in the other', async () => {
      const { id } = await rig.api.spawnSubagent({ task: 'b.txt' });
      await rig.api.discard(id);
      other.ledger.catchUp();
      await rig.host.proposals.restore(id);
      mock.timers.enable({ apis: ['Date'], now: Date.now() + 31 * DAY_MS });
      await other.proposals.expire();
      assert.equal(refs(rig).length, 2);
      assert.deepEqual((await rig.api.accept(id)).applied, ['b.txt']);
    });

    it('stay if they ended in the other, with a report that is still to be heard', async () => {
      const caller = rootCaller(rig.host.platform.settings(), { conversationId: 'away', mail: 'wake' });
      mock.method(rig.host.mainAgent, 'deliver', () => {});
      await rig.host.supervisor.spawn({ task: 'b.txt', agent: 'explorer' }, caller);
      assert.equal((await finishedWork(other)).length, 0);
    });

    it('conflict with nothing once the other has cleared them', async () => {
      const { id } = await rig.api.spawnSubagent({ task: 'b.txt' });
      other.ledger.catchUp();
      assert.equal((await other.conflicts.sync()).paths.size, 1);
      await rig.api.discard(id);
      await clear(rig);
      other.ledger.catchUp();
      assert.equal((await other.conflicts.sync()).paths.size, 0);
    });

    it('leave no trace of what the other wrote last', async () => {
      const { id } = await rig.api.spawnSubagent({ task: 'b.txt' });
      await rig.api.discard(id);
      other.ledger.record({ type: 'commented', id, comments: [] });
      await clear(rig);
      other.ledger.record({ type: 'cleared', ids: [] });
      assert.deepEqual(tracesOf(rig, id), []);
    });
  });

  it('are neither cleared nor expired while an accept is being undone', async () => {
    const rig = await openHost({ script: writer });
    const { id } = await rig.api.spawnSubagent({ task: 'b.txt' });
    for (const sweep of [() => clear(rig), () => rig.host.proposals.expire()]) {
      await rig.api.accept(id);
      mock.timers.enable({ apis: ['Date'], now: Date.now() + 31 * DAY_MS });
      await Promise.all([rig.host.accepts.undo(id), sweep()]);
      mock.timers.reset();
      assert.deepEqual([titles(rig), refs(rig).length], [['b.txt'], 2]);
    }
    assert.deepEqual((await rig.api.accept(id)).applied, ['b.txt']);
  });

  it('expire although the refs of another are locked', async () => {
    const rig = await openHost({ script: writer });
    const runs = await Promise.all(['b.txt', 'c.txt'].map((task) => rig.api.spawnSubagent({ task })));
    for (const { id } of runs) await rig.api.discard(id);
    writeFileSync(join(rig.folder, '.git/refs/offshoot', runs[0].id, 'head.lock'), '');
    mock.timers.enable({ apis: ['Date'], now: Date.now() + 31 * DAY_MS });
    await rig.host.proposals.expire();
    assert.deepEqual(
      runs.map(({ id }) => !!rig.host.ledger.get(id).refsIn),
      [true, false],
    );
  });
});

describe('an unsent draft', () => {
  it('is kept for 30 days from when it was last typed in', async () => {
    const platform = { storageDir: scratchStorage() };
    for (const id of ['typed', 'left']) {
      saveDraft(platform, id, { text: 'Old' });
      utimesSync(checkpointsDirOf(platform, id), 0, 0);
    }
    saveDraft(platform, 'typed', { text: 'New' });
    await sweepCheckpoints(platform);
    assert.deepEqual([readDraft(platform, 'typed').text, readDraft(platform, 'left').text], ['New', '']);
  });
});
