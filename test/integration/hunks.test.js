import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { messageRun } from '../../src/host/control.ts';
import { redoOnLatest } from '../../src/host/redo.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { put } from '../rig/repository.js';
import { call } from '../stand-in/index.js';

const words = (text) => `${text.replaceAll(' ', '\n')}\n`;
const BASE = words('a b c d e f g h i');

/** A host in which `propose` has a subagent write whole files. */
async function open(files = { 'f.txt': BASE }) {
  const rig = await openHost({ files, script: () => '' });
  const writes = (proposed) =>
    Object.entries(proposed).map(([file_path, content]) => call('Write', { file_path, content }));
  return Object.assign(rig, {
    writes,
    propose(proposed, rest) {
      rig.model.script = ({ turn }) => (turn ? 'Done.' : writes(proposed));
      return rig.api.spawnSubagent({ task: 'THE-TASK', ...rest });
    },
    hunk: async (id, index) => (await rig.host.decisions.hunks(id, 'f.txt'))[index],
  });
}

describe('deciding hunk by hunk', () => {
  afterEach(closeHosts);

  it('shrinks the proposal, across a reload, and never applies a stale click', async () => {
    const rig = await open();
    const { id, worktreePath } = await rig.propose({ 'f.txt': words('A b c E1 E2 f g i'), 'new.txt': 'x\n' });
    const shown = await rig.host.decisions.hunks(id, 'f.txt');
    assert.deepEqual(
      shown.map(({ start, end }) => [start, end]),
      [
        [0, 1],
        [3, 5],
        [7, 7],
      ],
    );
    await rig.host.decisions.acceptHunk(shown[1]);
    await assert.rejects(rig.host.decisions.rejectHunk(shown[0]), /has changed since/);
    await rig.reload();
    await rig.host.decisions.rejectHunk(await rig.hunk(id, 0));
    assert.deepEqual(
      [rig.read('f.txt'), readFileSync(join(worktreePath, 'f.txt'), 'utf8')],
      [words('a b c E1 E2 f g h i'), words('a b c E1 E2 f g i')],
    );
    await rig.host.decisions.rejectFiles(id, ['new.txt']);
    await rig.host.decisions.acceptHunk(await rig.hunk(id, 0));
    assert.deepEqual(
      [rig.read('f.txt'), existsSync(join(rig.folder, 'new.txt')), existsSync(worktreePath)],
      [words('a b c E1 E2 f g i'), false, false],
    );
    rig.model.script = ({ last }) => last;
    assert.match((await (await messageRun(rig.host, id, { text: 'More' })).done).output, /partly accepted/);
  });

  it('takes a clean hunk of a file in which another conflicts', async () => {
    const rig = await open();
    const { id } = await rig.propose({ 'f.txt': words('A b c d e f g h I') });
    put(rig.folder, { 'f.txt': words('mine b c d e f g h i') });
    assert.deepEqual((await rig.host.decisions.acceptHunk(await rig.hunk(id, 0))).conflicts, ['f.txt']);
    await rig.host.decisions.acceptHunk(await rig.hunk(id, 1));
    assert.equal(rig.read('f.txt'), words('mine b c d e f g h I'));
  });

  it("gives exactly the chosen changes and all of the user's, in any order and with any line ending", async function () {
    this.timeout(120_000);
    const rig = await open();
    const slot = fc.record({
      by: fc.constantFrom('accept', 'reject', 'user', 'nobody'),
      lines: fc.integer({ min: 0, max: 2 }),
      order: fc.nat(99),
    });
    await fc.assert(
      fc.asyncProperty(
        fc.array(slot, { minLength: 3, maxLength: 5 }),
        fc.constantFrom('\n', '\r\n'),
        async (slots, eol) => {
          fc.pre(slots.some(({ by }) => by === 'accept' || by === 'reject'));
          const text = (changed) =>
            slots
              .flatMap((each, i) => [
                `keep${i}`,
                ...(changed(each) ? Array.from({ length: each.lines }, (_, n) => `new${i}.${n}`) : [`old${i}`]),
                `end${i}`,
              ])
              .join(eol);
          const proposes = ({ by }) => by === 'accept' || by === 'reject';
          put(rig.folder, { 'f.txt': text(() => false) });
          const { id } = await rig.propose({ 'f.txt': text(proposes) });
          const done = new Set();
          for (const each of slots.toSorted((a, b) => a.order - b.order)) {
            const index = slots.filter((other) => proposes(other) && !done.has(other)).indexOf(each);
            done.add(each);
            const expected = text((other) => done.has(other) && ['accept', 'user'].includes(other.by));
            if (each.by === 'user') put(rig.folder, { 'f.txt': expected });
            if (proposes(each)) await rig.host.decisions[`${each.by}Hunk`](await rig.hunk(id, index));
            assert.equal(rig.read('f.txt'), expected);
          }
          assert.equal((await rig.api.listRuns()).at(-1).hasChanges, false);
        },
      ),
      { seed: 20270102, numRuns: 10, endOnFailure: true },
    );
  });

  it('keeps the line endings of a file that git holds with CRLF', async () => {
    const crlf = (text) => words(text).replaceAll('\n', '\r\n');
    const rig = await open({ 'f.txt': crlf('a b c d e') });
    rig.git('config', 'core.autocrlf', 'input');
    const { id } = await rig.propose({ 'f.txt': words('A b C d E') });
    await rig.host.decisions.acceptHunk(await rig.hunk(id, 1));
    assert.deepEqual([rig.read('f.txt'), (await rig.host.decisions.hunks(id, 'f.txt')).length], [crlf('a b C d e'), 2]);
  });

  it('does not let build output in when the rule that ignored it is rejected', async () => {
    const rig = await open();
    const { id } = await rig.propose({ '.gitignore': 'dist\n', 'dist/a.js': 'x\n', 'f.txt': 'new\n' });
    await rig.host.decisions.rejectFiles(id, ['.gitignore']);
    assert.deepEqual((await rig.api.accept(id)).applied, ['f.txt']);
  });

  const chains = {
    'rejecting a later edit keeps the accepted one': [
      'A b c d e f g h i',
      'AA b c d e f g h I',
      'first:all later:reject0 later:all',
      'A b c d e f g h I',
    ],
    'a later edit of an accepted hunk is no conflict': [
      'A b c d E f g h i',
      'AA b c d E f g h I',
      'first:accept0 later:accept0 later:all',
      'AA b c d E f g h I',
    ],
    'all that the later one shows is applied': [
      'A b c d E f g h i',
      'A b c d E f g h I',
      'first:reject0 first:all later:all',
      'A b c d E f g h I',
    ],
  };
  for (const [name, [first, later, steps, expected]] of Object.entries(chains)) {
    it(`of a run and one that started from it: ${name}`, async () => {
      const rig = await open();
      const ids = { first: (await rig.propose({ 'f.txt': words(first) })).id };
      ids.later = (await rig.propose({ 'f.txt': words(later) }, { from: ids.first })).id;
      for (const [, which, action, index] of steps.matchAll(/(\w+):(all|accept|reject)(\d?)/g)) {
        const outcome =
          action === 'all'
            ? await rig.api.accept(ids[which])
            : await rig.host.decisions[`${action}Hunk`](await rig.hunk(ids[which], Number(index)));
        assert.deepEqual(outcome?.conflicts ?? [], []);
      }
      assert.equal(rig.read('f.txt'), words(expected));
    });
  }

  it('does not undo what was added to the earlier run after the later one started', async () => {
    const rig = await open();
    const first = await rig.propose({ 'f.txt': words('A b c d e f g h i') });
    const later = await rig.propose({ 'f.txt': words('A b c d e f g h I') }, { from: first.id });
    put(first.worktreePath, { 'f.txt': words('A b c d E f g h i') });
    for (const { id } of [first, later]) await rig.api.accept(id);
    assert.equal(rig.read('f.txt'), words('A b c d E f g h I'));
  });

  it('can restore a discarded proposal, even after a garbage collection', async () => {
    const rig = await open();
    const { id, branch } = await rig.propose({ 'f.txt': 'new\n', 'n.txt': 'n\n' });
    await rig.host.decisions.rejectFiles(id, ['n.txt']);
    await rig.host.decisions.rejectHunk(await rig.hunk(id, 0));
    rig.git('gc', '--prune=now');
    await rig.reload();
    await rig.host.proposals.restore(id);
    assert.equal((await rig.api.listRuns())[0].branch, branch);
    await rig.api.accept(id);
    assert.deepEqual([rig.read('f.txt'), rig.read('n.txt')], ['new\n', 'n\n']);
    await assert.rejects(rig.host.proposals.restore(id), /no discarded changes/);
  });
});

describe('a conflict', () => {
  afterEach(closeHosts);

  it("is known before Accept, with the user's text and between proposals", async () => {
    const rig = await open();
    const { conflicts, ledger } = rig.host;
    const one = await rig.propose({ 'f.txt': words('ONE b c d e f g h i') }, { title: 'one' });
    await rig.propose({ 'f.txt': words('TWO b c d e f g h i') }, { title: 'two' });
    await rig.propose({ 'f.txt': words('a b c d e f g h THREE') }, { title: 'three' });
    const later = await rig.propose({ 'f.txt': words('LATER b c d e f g h i') }, { title: 'later', from: one.id });
    const state = async () => {
      for (const path of (await conflicts.sync()).paths) await conflicts.check(path);
      return ledger.all().map((run) =>
        conflicts
          .of(run)
          .map(({ withUser, withRuns }) => (withUser ? 'user' : withRuns.map(({ title }) => title)))
          .join(),
      );
    };
    assert.deepEqual(await state(), ['two', 'one,later', '', 'two']);
    await rig.api.accept(one.id);
    assert.deepEqual(await state(), ['', 'user', '', '']);
    await rig.api.discard(later.id);
    put(rig.folder, { 'f.txt': words('a b c d e f g h mine') });
    assert.deepEqual(await state(), ['', '', 'user', '']);
  });

  it('can be redone on the latest text, and the old proposal stays until that has worked', async () => {
    const rig = await open();
    const { id } = await rig.propose({ 'f.txt': words('A b c d e f g h i') });
    put(rig.folder, { 'f.txt': words('mine b c') });
    const pending = async () => (await rig.api.listRuns()).filter(({ hasChanges }) => hasChanges).map((run) => run.id);
    rig.model.script = () => ({ fault: { status: 403 } });
    await (await redoOnLatest(rig.host, id)).done;
    assert.deepEqual(await pending(), [id]);
    rig.model.script = ({ turn }) =>
      turn ? 'Done.' : [call('Edit', { file_path: 'f.txt', old_string: 'mine', new_string: 'MINE' })];
    const redone = await (await redoOnLatest(rig.host, id)).done;
    assert.match(rig.model.requests.at(-1).first, /THE-TASK.*-a\n\+A/s);
    assert.deepEqual(await pending(), [redone.id]);
    await rig.api.accept(redone.id);
    assert.equal(rig.read('f.txt'), words('MINE b c'));
  });
});
