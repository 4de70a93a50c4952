import assert from 'node:assert/strict';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { Journal } from '../../src/session/journal.ts';
import { scratch } from '../rig/repository.js';

function open(file) {
  const [seen, warnings] = [[], []];
  const journal = new Journal({
    file,
    kind: 'test',
    schema: z.object({ n: z.number() }),
    apply: ({ n }) => seen.push(n),
    warn: (text) => warnings.push(text),
  });
  journal.catchUp();
  return { seen, warnings, add: (n) => journal.append({ n }), catchUp: () => journal.catchUp() };
}

describe('a journal', () => {
  let file;
  beforeEach(() => {
    file = join(scratch(), 'folder', 'test.jsonl');
  });

  it('keeps its order when a listener reads on in mid-load', async () => {
    open(file).add(0);
    const numbers = Array.from({ length: 5000 }, (_, at) => at + 1);
    appendFileSync(file, numbers.map((n) => `${JSON.stringify({ n, filler: 'x'.repeat(100) })}\n`).join(''));
    const seen = [];
    const apply = ({ n }) => seen.push(n) === 10 && journal.catchUp();
    const journal = new Journal({ file, kind: 'test', schema: z.object({ n: z.number() }), apply, warn: assert.fail });
    await journal.load();
    assert.deepEqual(seen, [0, ...numbers]);
  });

  it('loads in slices to the same events, past a line longer than a slice and with a write in between', async () => {
    const writer = open(file);
    writer.add(0);
    const numbers = Array.from({ length: 5000 }, (_, at) => at + 1);
    const lineOf = (n) => `${JSON.stringify({ n, filler: 'é'.repeat(n === 2500 ? 400_000 : 50) })}\n`;
    appendFileSync(file, numbers.map(lineOf).join(''));
    const seen = [];
    const reader = () =>
      new Journal({
        file,
        kind: 'test',
        schema: z.object({ n: z.number() }),
        apply: ({ n }) => seen.push(n),
        warn: assert.fail,
      });
    await reader().load();
    assert.deepEqual(seen.splice(0), [0, ...numbers]);
    const journal = reader();
    const loading = journal.load();
    assert.ok(seen.length < 5000);
    journal.append({ n: -1 });
    await loading;
    assert.deepEqual(seen, [0, ...numbers, -1]);
  });

  it('gives two writers and a later reader the same events', () => {
    const [a, b] = [open(file), open(file)];
    for (const [writer, n] of [
      [a, 1],
      [b, 1],
      [b, 2],
      [a, 3],
    ])
      writer.add(n);
    b.catchUp();
    for (const reader of [a, b, open(file)]) assert.deepEqual([reader.seen, reader.warnings], [[1, 1, 2, 3], []]);
  });

  it('goes on after a torn last line', () => {
    open(file).add(1);
    appendFileSync(file, '{"n":');
    open(file).add(2);
    const { seen, warnings } = open(file);
    assert.deepEqual([seen, warnings.length], [[1, 2], 1]);
  });

  it('keeps what it could not write, and writes it later', () => {
    writeFileSync(dirname(file), 'in the way');
    const journal = open(file);
    journal.add(1);
    journal.add(2);
    assert.deepEqual([journal.seen, journal.warnings.length], [[1, 2], 1]);
    rmSync(dirname(file));
    journal.add(3);
    assert.deepEqual(open(file).seen, [1, 2, 3]);
  });

  it('refuses a newer version, and leaves it untouched', () => {
    const early = open(file);
    open(file).add(1);
    const newer = readFileSync(file, 'utf8').replace('"version":1', '"version":2');
    writeFileSync(file, newer);
    assert.throws(() => open(file), /newer Offshoot/);
    assert.throws(() => early.add(2), /newer Offshoot/);
    assert.equal(readFileSync(file, 'utf8'), newer);
  });
});
