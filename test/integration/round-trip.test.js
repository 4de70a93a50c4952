import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { findRepository } from '../../src/git/repository.ts';
import { createHost } from '../../src/host/host.ts';
import { diskPlatform } from '../rig/platform.js';
import { proposeDirectly } from '../rig/proposer.js';
import { makeRepository, put, scratch, scratchStorage } from '../rig/repository.js';

const CASES = Number(process.env.OFFSHOOT_CASES ?? 12);
const SEED = Number(process.env.OFFSHOOT_SEED ?? 4);
const CASES_PER_REPOSITORY = 50;
const NAMES = ['f.txt', 'd/g.txt'];
// Repeated lines give a diff more than one way to go.
const START = 'a\nb\n}\n\nc\nd\ne\n}\n\nf\ng\nh\ni\n}\n';

const linesOf = (text) => text.match(/.*\n/g) ?? [];
const edit = fc.record({ file: fc.constantFrom(...NAMES), at: fc.nat(40), remove: fc.nat(2), add: fc.nat(2) });
const edits = fc.array(edit, { minLength: 2, maxLength: 5 });
const step = (kind, weight, fields) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), which: fc.nat(5), ...fields }),
});
const steps = fc.array(
  fc.oneof(
    step('type', 6, { edit }),
    step('acceptHunk', 5, { index: fc.nat(5) }),
    step('undo', 5),
    step('acceptFile', 2),
    step('acceptAll', 2),
    step('rejectHunk', 1, { index: fc.nat(5) }),
    step('revise', 1, { edit }),
    step('propose', 1, { edits }),
  ),
  { minLength: 4, maxLength: 10 },
);

const oracleDir = scratch();
/** Git's own merge, or nothing if it conflicts. */
function gitMerge(base, theirs, ours) {
  put(oracleDir, { base, theirs, ours });
  const { status, stdout } = spawnSync('git', ['merge-file', '-p', 'ours', 'base', 'theirs'], {
    cwd: oracleDir,
    encoding: 'utf8',
  });
  return status === 0 ? stdout : undefined;
}

/** One case. It keeps its own account of each proposal's two sides, and of every line that the user typed. */
async function play({ host, repository }, first, script, seen) {
  const { accepts, decisions, proposals } = host;
  const read = () => Object.fromEntries(NAMES.map((name) => [name, readFileSync(join(repository.root, name), 'utf8')]));
  const typed = new Set();
  /** Lines that an agent saw and took out, which its accept may take from the user. */
  const givenUp = new Set();
  const models = [];
  let serial = 0;
  const change = (files, { file, at, remove, add }, author) => {
    const lines = linesOf(files[file]);
    const fresh = Array.from({ length: add || 1 - Math.min(remove, 1) }, () => `${author}${++serial}\n`);
    for (const line of lines.splice(at % (lines.length + 1), remove, ...fresh)) {
      if (author === 'user') typed.delete(line);
      else givenUp.add(line);
    }
    if (author === 'user') for (const line of fresh) typed.add(line);
    return { ...files, [file]: lines.join('') };
  };
  const propose = async (list) => {
    const base = read();
    const head = list.reduce((files, each) => change(files, each, 'agent'), base);
    models.push({ base, head, history: [], run: await proposeDirectly(host, repository, head) });
  };
  /** Holds an operation to git's merge of `from` → `to` into the present files. True if it went through. */
  const expectMerge = async (from, to, operate) => {
    const before = read();
    const merged = NAMES.map((name) => [
      name,
      from[name] === to[name] ? before[name] : gitMerge(from[name], to[name], before[name]),
    ]);
    const conflicts = merged.filter(([, text]) => text === undefined).map(([name]) => name);
    assert.deepEqual((await operate()).conflicts.toSorted(), conflicts.toSorted());
    assert.deepEqual(read(), conflicts.length > 0 ? before : Object.fromEntries(merged));
    seen[
      conflicts.length > 0
        ? 'conflicts'
        : NAMES.some((name) => from[name] !== to[name] && from[name] !== before[name])
          ? 'merges'
          : 'plain'
    ]++;
    return conflicts.length === 0;
  };
  const accept = async (model, base, operate) => {
    const before = read();
    if (!(await expectMerge(model.base, base, operate))) return;
    model.history.push({ base: model.base, before, after: read() });
    model.base = base;
  };

  put(repository.root, Object.fromEntries(NAMES.map((name) => [name, START])));
  await propose(first);
  for (const { kind, which, ...given } of script) {
    const model = models[which % models.length];
    const { id, fate } = model.run;
    const open = fate ? [] : NAMES.filter((name) => model.base[name] !== model.head[name]);
    const path = open[which % open.length];
    if (kind === 'type') put(repository.root, change(read(), given.edit, 'user'));
    else if (kind === 'propose') await propose(given.edits);
    else if (kind === 'undo' && model.history.length > 0 && model.run.proposal) {
      const { base, before, after } = model.history.at(-1);
      const mine = [...typed].filter((line) => Object.values(read()).some((text) => linesOf(text).includes(line)));
      if (await expectMerge(after, before, () => accepts.undo(id))) {
        model.base = base;
        model.history.pop();
        seen.undos++;
      }
      const present = Object.values(read()).flatMap(linesOf);
      const brought = (line) =>
        !Object.values(before).flatMap(linesOf).includes(line) && Object.values(after).flatMap(linesOf).includes(line);
      assert.deepEqual(
        mine.filter((line) => !present.includes(line) && !brought(line)),
        [],
      );
    } else if (!path) continue;
    else if (kind === 'acceptAll') await accept(model, model.head, () => accepts.accept(id));
    else if (kind === 'acceptFile')
      await accept(model, { ...model.base, [path]: model.head[path] }, () => accepts.accept(id, [path]));
    else if (kind === 'revise') {
      model.head = change(model.head, given.edit, 'agent');
      put(model.run.placement.worktreePath, model.head);
      await proposals.refreshed(id);
    } else if (kind.endsWith('Hunk')) {
      const hunks = await decisions.hunks(id, path);
      const hunk = hunks[given.index % hunks.length];
      const earlier = hunks[hunk.index - 1] ?? { end: 0, baseEnd: 0 };
      const baseStart = hunk.start - earlier.end + earlier.baseEnd;
      const [base, head] = [linesOf(model.base[path]), linesOf(model.head[path])];
      if (kind === 'acceptHunk') {
        const text = base.toSpliced(baseStart, hunk.baseEnd - baseStart, ...head.slice(hunk.start, hunk.end)).join('');
        await accept(model, { ...model.base, [path]: text }, () => decisions.acceptHunk(hunk));
      } else {
        const before = read();
        await decisions.rejectHunk(hunk);
        assert.deepEqual(read(), before);
        const text = head.toSpliced(hunk.start, hunk.end - hunk.start, ...base.slice(baseStart, hunk.baseEnd)).join('');
        model.head = { ...model.head, [path]: text };
      }
    }
    const present = Object.values(read()).flatMap(linesOf);
    assert.deepEqual(
      [...typed].filter((line) => !givenUp.has(line) && !present.includes(line)),
      [],
      'lines that the user typed are gone',
    );
  }
}

describe('the round trip', () => {
  it(`loses no text of the user's and merges as git does, in ${CASES} interleavings of edits, accepts and undos`, async function () {
    this.timeout(CASES * 5000);
    const seen = { plain: 0, merges: 0, conflicts: 0, undos: 0 };
    let [rig, played] = [undefined, 0];
    await fc.assert(
      fc.asyncProperty(edits, steps, async (first, script) => {
        if (played++ % CASES_PER_REPOSITORY === 0) {
          await rig?.host.close();
          const folder = makeRepository({ 'f.txt': START });
          rig = {
            host: createHost(diskPlatform({ storageDir: scratchStorage(), folders: [folder] })),
            repository: await findRepository(folder),
          };
          await rig.host.ready;
        }
        await play(rig, first, script, seen);
      }),
      { seed: SEED, numRuns: CASES },
    );
    await rig.host.close();
    console.log(`      ${JSON.stringify(seen)}`);
    assert.ok(
      Object.values(seen).every((count) => count >= CASES / 20),
      'the cases reach every kind of outcome',
    );
  });
});
