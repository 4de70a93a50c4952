import assert from 'node:assert/strict';
import childProcess, { spawnSync } from 'node:child_process';
import { mock } from 'node:test';
import fc from 'fast-check';
import { useLauncher } from '../../src/git/launch.ts';
import { mergeBytes } from '../../src/git/merge.ts';
import { scrubbedEnv } from '../rig/environment.js';
import { put, scratch } from '../rig/repository.js';

const CASES = Number(process.env.OFFSHOOT_CASES ?? 300);
const SEED = Number(process.env.OFFSHOOT_SEED ?? 1);

// Few kinds of line, so that there are many ways to align them.
const line = fc.constantFrom('a\n', 'b\n', 'c\n', '}\n', '\n', 'd\r\n', '$Id$\n', '\xe9\n', '=======\n');
const edits = fc.array(fc.tuple(fc.nat(30), fc.nat(2), fc.array(line, { maxLength: 2 })), { maxLength: 3 });
const versions = fc
  .tuple(fc.array(line, { maxLength: 30, size: 'max' }), edits, edits, fc.constantFrom('', 'no end'))
  .map(([base, ours, theirs, end]) => {
    const edited = (list) => list.reduce((lines, [at, count, added]) => lines.toSpliced(at, count, ...added), base);
    const bytes = (list) => Buffer.from(edited(list).join('') + end, 'latin1');
    return { base: bytes([]), ours: bytes(ours), theirs: bytes(theirs) };
  });

describe('many merges at once', () => {
  it('give what git merge-file does, from a few processes', async () => {
    const around = (middle) => {
      const bytes = (first, last) => Buffer.from(`${first}\n${middle}\n2\n${last}\n`);
      return { base: bytes('a', 'b'), ours: bytes('A', 'b'), theirs: bytes('a', 'B') };
    };
    const all = [...fc.sample(versions, { seed: SEED, numRuns: CASES }), around('<<<<<<< mine'), around('\0')];
    const cwd = scratch();
    const expected = all.map((sides) => {
      put(cwd, sides);
      const args = ['merge-file', '-p', 'ours', 'base', 'theirs'];
      const { status, stdout } = spawnSync('git', args, { cwd, env: scrubbedEnv(cwd) });
      return status === 0 ? stdout : undefined;
    });
    useLauncher(undefined);
    const spawn = mock.method(childProcess.ChildProcess.prototype, 'spawn');
    assert.deepEqual(await Promise.all(all.map(mergeBytes)).finally(() => spawn.mock.restore()), expected);
    assert.deepEqual([spawn.mock.callCount(), expected.filter((each) => !each).length > CASES / 50], [5, true]);
  });
});
