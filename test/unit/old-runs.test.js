import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { Findings } from '../../src/reviews/findings.ts';
import { Ledger } from '../../src/subagents/ledger.ts';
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
