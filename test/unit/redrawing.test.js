import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Ledger } from '../../src/runs/ledger.ts';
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

describe('what is redrawn', () => {
  it('is only the runs that work or have a proposal pending', () => {
    const ledger = newLedger();
    const changing = startRun(ledger, 'changing');
    const ids = () => ledger.open().map(({ id }) => id);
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
