import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { writeInSlices } from '../../src/files/store.ts';
import { put, scratch } from '../rig/repository.js';

describe('a large write', () => {
  it('that meets a change of the user in mid-way is taken back, keeping all that the user saved meanwhile', async () => {
    const folder = scratch();
    const names = Array.from({ length: 2000 }, (_, at) => String(at).padStart(4, '0'));
    put(folder, Object.fromEntries(names.map((name) => [name, 'old'])));
    const [before, after] = ['old', 'new'].map((text) => ({ kind: 'file', bytes: Buffer.from(text) }));
    const read = (name) => readFileSync(join(folder, name), 'utf8');
    const writing = writeInSlices(names.map((name) => ({ path: join(folder, name), before, after })));
    while (read('0000') === 'old') await nextTick();
    for (const name of ['0000', '1999']) writeFileSync(join(folder, name), 'mine');
    assert.equal(await writing, false);
    assert.deepEqual(
      readdirSync(folder).filter((name) => read(name) !== 'old'),
      ['0000', '1999'],
    );
    assert.deepEqual([read('0000'), read('1999')], ['mine', 'mine']);
  });
});
