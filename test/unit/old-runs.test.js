import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { followOpenRuns } from '../../src/editor/open-runs.ts';
import { Findings } from '../../src/reviews/findings.ts';
import { Ledger } from '../../src/subagents/ledger.ts';
import { Cards } from '../../src/webview/cards.ts';
import { scratch } from '../rig/repository.js';

const proposal = { base: 'a', head: 'b', tree: 'c', branch: 'd', files: [] };
const newLedger = () => new Ledger(join(scratch(), 'runs.jsonl'), assert.fail);

/** Gives the way to record more of it. */
function startRun(ledger, id) {
  const record = (type, rest) => ledger.record({ type, id, ...rest });
  record('created');
  record('queued', { window: 'w', origin: {}, budget: {} });
  return record;
}

const ENDED = { at: 1, ending: { status: 'completed' }, output: '', usage: { tokens: 0 }, notices: [] };

describe('a finding whose fix has left the ledger', () => {
  const finding = { id: 'f', reviewId: 'r', agent: 'a', folder: '/', path: '/p', line: 1, endLine: 1, questions: [] };
  const words = { code: '', above: '', below: '', severity: 'low', title: 'T', reason: 'R' };

  async function isOpenAfter(...steps) {
    const file = join(scratch(), 'findings.jsonl');
    const ledger = newLedger();
    const record = startRun(ledger, 'fix');
    new Findings(file, ledger, assert.fail).add({ ...finding, ...words, fixRunId: 'fix' });
    for (const step of [['proposed', { proposal }], ['ended', ENDED], ...steps]) {
      record(...step);
      await nextTick();
    }
    const later = new Findings(file, newLedger(), assert.fail);
    later.catchUp();
    return later.open().length === 1;
  }

  it('stays closed if the fix was accepted, and open if it was discarded or undone', async () => {
    const accepted = ['settled', { at: 2, fate: 'accepted' }];
    assert.equal(await isOpenAfter(accepted), false);
    assert.equal(await isOpenAfter(['settled', { at: 2, fate: 'discarded' }]), true);
    assert.equal(await isOpenAfter(accepted, ['undone', { proposal }]), true);
  });
});

describe('what is redrawn', () => {
  it('is only the runs that work or have a proposal pending', () => {
    const ledger = newLedger();
    const changing = startRun(ledger, 'changing');
    const openRuns = followOpenRuns(ledger);
    const ids = () => openRuns().map(({ id }) => id);
    const reading = startRun(ledger, 'reading');
    assert.deepEqual(ids(), ['changing', 'reading']);
    changing('proposed', { proposal });
    for (const record of [changing, reading]) record('ended', ENDED);
    assert.deepEqual(ids(), ['changing']);
    changing('settled', { at: 2, fate: 'discarded' });
    assert.deepEqual(ids(), []);
    changing('restored');
    assert.deepEqual(ids(), ['changing']);
  });

  it('has each card in its place and order, until its run is gone', () => {
    const cards = new Cards();
    const [team, first, second] = [
      { id: 't', anchor: 't' },
      { id: 'a', teamId: 't' },
      { id: 'b', teamId: 't' },
    ];
    const later = { ...first, status: 'completed' };
    for (const card of [team, first, second, later]) cards.set(card);
    assert.deepEqual([cards.at('t'), cards.membersOf(team)], [[team], [later, second]]);
    for (const id of ['t', 'a', 'unknown']) cards.delete(id);
    assert.deepEqual([cards.at('t'), cards.membersOf(team)], [[], [second]]);
  });
});
