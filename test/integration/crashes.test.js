import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageRun } from '../../src/host/control.ts';
import { isActive, pendingProposal } from '../../src/runs/run.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { assertAllEnd, startDoomedHost, uniqueSleep } from '../rig/processes.js';
import { put } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const CASES = Number(process.env.OFFSHOOT_CASES ?? 6);
const SEED = Number(process.env.OFFSHOOT_SEED ?? 1);

const SLEEP = uniqueSleep();
const DAEMONS = `${SLEEP} & ($(command -v setsid) ${SLEEP} &); sleep 0.05`;

// Each piece of work puts the words "work on FILE" into its file.
const write = (file_path) => call('Write', { file_path, content: `work on ${file_path}\n` });
const edit = (file_path) => call('Edit', { file_path, old_string: 'old', new_string: `work on ${file_path}` });
const bash = (file) => call('Bash', { command: `${DAEMONS}; echo work on ${file} > ${file}` });
const agent = (prompt, rest) => call('Agent', { description: prompt, prompt, ...rest });

const REPLIES = {
  MAIN: [
    [write('main.txt'), agent('PARENT'), agent('SIBLING'), agent('BACKGROUND', { run_in_background: true })],
    [bash('main-shell.txt')],
  ],
  PARENT: [[write('parent.txt')], [agent('NESTED')], [edit('b.txt')]],
  NESTED: [[write('nested.txt')], [edit('c.txt')]],
  SIBLING: [[write('sibling.txt'), edit('a.txt')], [bash('shell.txt')]],
  BACKGROUND: [[write('ignored.log')], [call('Grep', { pattern: 'old' })]],
};

/** An agent that does not know its task gets no reply, which counts as a rejected request. */
function script({ first, turn }) {
  const calls = REPLIES[first.match(/MAIN|PARENT|NESTED|SIBLING|BACKGROUND/)[0]][turn];
  return calls ? { thinking: 'Let me see.', text: 'Here is my next step.', calls, chunkDelayMs: 1 } : 'Done.';
}

async function open() {
  const rig = await openHost({
    script,
    files: { 'a.txt': 'old\n', 'b.txt': 'old\n', 'c.txt': 'old\n', lock: '', '.gitignore': 'node_modules\n*.log\n' },
    guarded: { 'worktree.setupCommand': { value: 'echo x > lock; echo x > generated; sleep 0.1' } },
  });
  put(rig.folder, Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`node_modules/p${n}/index.js`, ''])));
  return rig;
}

function converse({ options }, kill) {
  const guarded = { ...options.guarded, 'checks.command': { value: DAEMONS } };
  return startDoomedHost({ ...options, guarded, message: 'MAIN', kill }).ended;
}

/** The files that the model has been told were written. */
function written({ model }) {
  const blocks = model.requests.flatMap(({ body }) => body.messages.flatMap(({ content }) => content));
  const succeeded = new Set(blocks.filter(({ is_error }) => !is_error).map(({ tool_use_id }) => tool_use_id));
  const calls = blocks.filter(({ type, id }) => type === 'tool_use' && succeeded.has(id));
  return [...new Set(calls.flatMap(({ input }) => JSON.stringify(input).match(/(?<=work on )[\w.-]+/) ?? []))];
}

/** The files whose work is in the checkout, in a proposal, or in the copy that a run's notice points to. */
function kept(rig) {
  const runs = rig.host.ledger.all();
  const proposals = runs.flatMap((run) => pendingProposal(run) ?? []);
  const proposed = proposals.flatMap(({ files }) => files);
  for (const { path } of proposed) assert.match(path, /\.txt$/, `${path} is no work of an agent's`);
  const copies = runs.map(({ id }) => join(rig.options.storageDir, 'left-out', id)).filter(existsSync);
  const onDisk = [rig.folder, ...copies].flatMap((folder) =>
    readdirSync(folder).flatMap((name) => (/\.(txt|log)$/.test(name) ? readFileSync(join(folder, name), 'utf8') : [])),
  );
  const texts = [...onDisk, ...proposed.map(({ after }) => rig.git('cat-file', 'blob', after.oid))];
  return texts.flatMap((text) => text.match(/(?<=work on )\S+/) ?? []);
}

function assertNothingLost(rig) {
  const files = kept(rig);
  assert.deepEqual(
    written(rig).filter((file) => !files.includes(file)),
    [],
    'work was lost',
  );
}

/** Starts again, resumes what was cut, goes on with the chat, and accepts everything. Gives how many runs were cut. */
async function assertRecovers(rig) {
  await rig.reload();
  const { ledger } = rig.host;
  const cut = ledger.all().filter(({ status }) => status !== 'completed');
  for (const { title, ending, output } of cut) {
    assert.ok(ending?.interrupted, `${title} is not shown as interrupted: ${output}`);
    assert.doesNotMatch(output, /could not be made/);
  }
  assertNothingLost(rig);

  const resumed = await Promise.all(cut.map(async ({ id }) => (await messageRun(rig.host, id, {})).done));
  for (const { status, output } of resumed) assert.equal(status, 'completed', output);
  assert.equal(await rig.api.chat('Go on with MAIN.'), 'Done.');
  await until(() => !ledger.open().some(isActive));
  assertNothingLost(rig);

  for (const { id, hasChanges, status, output } of await rig.api.listRuns()) {
    assert.equal(status, 'completed', output);
    if (hasChanges) assert.deepEqual((await rig.api.accept(id)).conflicts, []);
  }
  assertNothingLost(rig);
  await until(() => rig.git('worktree', 'list').split('\n').length === 1, 5000);
  assert.equal(rig.git('branch', '--format=%(refname:short)'), 'main');
  return cut.length;
}

describe('a kill at a random point', function () {
  this.timeout(120_000);
  /** Of a conversation that nothing interrupts. */
  let steps;
  const landed = [];
  afterEach(closeHosts);

  before(async () => {
    const rig = await open();
    ({ steps } = await converse(rig));
    assert.equal(await assertRecovers(rig), 0);
    assert.equal(written(rig).length, 10);
    for (const step of ['delta', 'fork copier', 'fork sandbox', 'run proposed', 'run checked'])
      assert.ok(steps.includes(step), step);
  });

  after(() => {
    const count = (key) => new Set(landed.map((each) => each[key])).size;
    const cut = landed.filter((each) => each.cut > 0).length;
    console.log(`    ${landed.length} kills, ${cut} of which cut runs, after ${count('step')} kinds of step`);
  });

  for (let seed = SEED; seed < SEED + CASES; seed++) {
    const victim = ['host', 'worker', 'group'][seed % 3];
    it(`of the ${victim} loses nothing and leaves nothing (OFFSHOOT_SEED=${seed})`, async function () {
      const dice = createHash('sha256').update(String(seed)).digest();
      // By kind first, so that the rare steps are hit as often as the common ones.
      const kinds = [...new Set(steps)].sort();
      const step = kinds[dice.readUInt16BE(0) % kinds.length];
      const nth = 1 + (dice.readUInt16BE(2) % steps.filter((each) => each === step).length);
      const delayMs = [0, 1 + (dice[4] % 8), dice[4]][dice[5] % 3];
      this.test.title += `: ${delayMs} ms after ${step} ${nth}`;

      const rig = await open();
      const { family } = await converse(rig, { victim, step, nth, delayMs, choice: dice[6] });
      await assertAllEnd({ ...family, words: [...family.words, SLEEP] });
      const cut = await assertRecovers(rig);
      this.test.title += `, cutting ${cut}`;
      landed.push({ step, cut });
      assert.deepEqual([rig.model.rejections, rig.options.warnings], [[], []]);
    });
  }
});
