import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, rmSync, statfsSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageRun } from '../../src/host/control.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { makeRepository, put, scratch } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const GIGABYTE = 2 ** 30;
const write = (file_path, content = 'kept\n') => call('Write', { file_path, content });
const bash = (command) => call('Bash', { command });
const resultsOf = ({ model }) => model.requests.at(-1).results.map(({ text }) => text);

describe('a limit', () => {
  afterEach(closeHosts);

  it("on a worker's heap ends it with the reason, and keeps its work", async () => {
    const worker = join(scratch(), 'greedy.cjs');
    writeFileSync(
      worker,
      `require(${JSON.stringify(join(import.meta.dirname, '../../dist/worker.cjs'))});
      process.on('message', ({ value }) => {
        if (value?.kind === 'end') for (const held = []; ; ) held.push(new Array(2 ** 21).fill(0.5));
      });`,
    );
    const rig = await openHost({ scripts: { worker }, script: parts({ T: [[write('b.txt')], 'Done.'] }) });
    const { status, output, files } = await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual([status, files], ['failed', ['b.txt']]);
    assert.match(output, /memory limit of 512 MB/);
  });

  it('of 30 minutes applies to a run whose budget names none', async () => {
    const rig = await openHost({ script: () => 'Done.' });
    const { id } = await rig.api.spawnSubagent({ task: 'T', budget: { maxTokens: 50_000 } });
    assert.equal(rig.host.ledger.get(id).budget.timeoutMs, 30 * 60_000);
  });

  for (const sandbox of [true, false]) {
    it(`ends endless output, and no command waits for input, ${sandbox ? 'in' : 'without'} the sandbox`, async () => {
      const calls = ['yes', 'yes | tr -d "\\n" >&2', 'read -r answer', 'read -r answer < /dev/tty'].map(bash);
      const rig = await openHost({ settings: { sandbox }, script: parts({ T: [calls, 'Done.'] }) });
      await rig.api.spawnSubagent({ task: 'T' });
      const [lines, line, stdin, terminal] = resultsOf(rig);
      for (const flood of [lines, line]) {
        assert.match(flood.slice(-100), /the limit is 50 MB/);
        assert.ok(flood.length < 31_000);
      }
      assert.equal(stdin, '[Exit code 1.]');
      assert.match(terminal, /\/dev\/tty: .*Exit code 1/s);
    });
  }
});

describe('a file of 1 GB', () => {
  afterEach(closeHosts);

  /** Its one line is sparse, but starts with enough text not to pass for binary. */
  async function open(script) {
    const rig = await openHost({ script });
    put(rig.folder, { huge: 'one '.repeat(2 ** 18) });
    truncateSync(join(rig.folder, 'huge'), GIGABYTE);
    return rig;
  }

  it('is refused by the file tools, and passed over in a search', async () => {
    const calls = [
      call('Read', { file_path: 'huge', limit: 1 }),
      call('Edit', { file_path: 'huge', old_string: 'one', new_string: 'two' }),
      write('huge'),
      call('Grep', { pattern: 'one', path: 'huge' }),
      call('Grep', { pattern: 'one', multiline: true }),
    ];
    const rig = await open(parts({ Hi: [calls, 'Done.'] }));
    await rig.api.chat('Hi');
    assert.deepEqual(
      resultsOf(rig).map((text) => text.replace(/.*huge is 1024 MB, and the limit is /, '')),
      ['20 MB.', '20 MB.', '20 MB.', '100 MB.', 'a.txt:1:one'],
    );
  });

  it("is left out of a subagent's copy and of its proposal, with a notice of each", async () => {
    const grow = (name) => `dd if=/dev/null of=${name} bs=1 seek=${GIGABYTE} 2>/dev/null`;
    const rig = await open(parts({ T: [[bash(`ls; ${grow('made')}; ${grow('a.txt')}`), write('b.txt')], 'Done.'] }));
    const { files, notices } = await rig.api.spawnSubagent({ task: 'T' });
    assert.deepEqual([files, resultsOf(rig)[0]], [['b.txt'], 'a.txt']);
    assert.match(notices[0], /leaves out untracked files over 50 MB: huge/);
    const [, copies] = /over 100 MB: made, a\.txt\. There is a copy in (.*)\.$/.exec(notices[1]);
    assert.equal(statSync(join(copies, 'made')).size, GIGABYTE);
  });

  it('is told of when it is made in the worktree of a pending proposal', async () => {
    const rig = await open(parts({ T: [[write('b.txt')], 'Done.'] }));
    const { id, worktreePath } = await rig.api.spawnSubagent({ task: 'T' });
    execFileSync('dd', ['if=/dev/null', `of=${worktreePath}/later`, 'bs=1', `seek=${GIGABYTE}`], { stdio: 'ignore' });
    assert.deepEqual((await rig.api.accept(id)).applied, ['b.txt']);
    assert.match(rig.options.warnings.join(), /over 100 MB: later\. There is a copy in/);
  });

  it('is not read in order to merge a proposal into it', async () => {
    const rig = await open(parts({ T: [[write('huge')], 'Done.'] }));
    const { id } = await rig.api.spawnSubagent({ task: 'T' });
    await assert.rejects(rig.api.accept(id), /huge is 1024 MB, and the limit is 100 MB/);
  });
});

// Mounting takes a namespace of its own, so these tests run in a second Mocha, which the last one here starts.
if (process.env.OFFSHOOT_MAY_MOUNT) {
  describe('a full disk', () => {
    const disks = [];
    afterEach(closeHosts);
    after(() => execFileSync('umount', ['--lazy', ...disks]));

    /** The repository and the storage share a small disk, unless the storage is `elsewhere`. */
    async function open(script, { elsewhere } = {}) {
      const disk = scratch();
      execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', disk]);
      disks.push(disk);
      const [folder, ballast] = [join(disk, 'project'), join(disk, 'ballast')];
      cpSync(makeRepository({ 'a.txt': 'one\n' }), folder, { recursive: true });
      const rig = await openHost({
        folder,
        script,
        ...(!elsewhere && { storageDir: join(disk, 'storage/workspace') }),
      });
      return Object.assign(rig, {
        fill(spareBytes = 0) {
          const { bavail, bsize } = statfsSync(disk);
          writeFileSync(ballast, Buffer.alloc(bavail * bsize - spareBytes));
        },
        free: () => rmSync(ballast),
      });
    }

    async function assertResumes(rig, id, files) {
      assert.ok(rig.host.ledger.get(id).ending.interrupted);
      rig.model.script = () => 'Finished.';
      const resumed = await (await messageRun(rig.host, id, {})).done;
      assert.deepEqual([resumed.status, resumed.files], ['completed', files]);
      assert.equal(await rig.api.chat('Hi'), 'Finished.');
    }

    it('before a run fails it with the reason, and it can be resumed', async () => {
      const rig = await open(() => 'Done.');
      rig.fill();
      const { id, status, output } = await rig.api.spawnSubagent({ task: 'T' });
      assert.equal(status, 'failed');
      assert.match(output, /space left/i);
      rig.free();
      await assertResumes(rig, id, []);
    });

    it('during a run and its proposal spoils no file, and all is saved once there is room', async () => {
      const fillAndWrite = () => {
        rig.fill();
        return [call('Edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' }), bash('seq 100000')];
      };
      const report = 'A long report. '.repeat(2500);
      const rig = await open(
        parts({
          Hi: [[call('Agent', { prompt: 'CHILD' })], 'It failed.'],
          CHILD: [[write('b.txt'), bash('ls')], fillAndWrite, report],
        }),
      );
      await rig.api.chat('Hi');
      assert.match(rig.requestsOf('CHILD').at(-1).results[0].text, /no space left/);
      assert.match(resultsOf(rig)[0], /^A long report.*could not be made into a proposal.*space left/s);
      assert.match(rig.options.warnings[0], /cannot save its history, and will keep trying/);
      rig.free();
      const transcripts = join(rig.options.storageDir, 'transcripts');
      const hasEnded = (name) => /"turn_ended".*\n+$/.test(readFileSync(join(transcripts, name), 'utf8'));
      await until(
        () =>
          readdirSync(transcripts).every(hasEnded) &&
          readFileSync(join(transcripts, '../runs.jsonl'), 'utf8').includes('"unheard"'),
      );
      const shown = rig.view().items;
      await rig.reload();
      assert.deepEqual(rig.view().items, shown);
      const [{ id, files }] = await rig.api.listRuns();
      assert.deepEqual(files, ['b.txt']);
      await assertResumes(rig, id, ['b.txt']);
    });

    it('when a run first needs all its files ends it, and keeps those that it wrote', async () => {
      const fillAndList = () => {
        rig.fill();
        return [bash('ls')];
      };
      const rig = await open(parts({ T: [[write('b.txt')], fillAndList] }));
      const { id, output } = await rig.api.spawnSubagent({ task: 'T' });
      assert.match(output, /space left/i);
      rig.free();
      await assertResumes(rig, id, ['b.txt']);
    });

    for (const elsewhere of [false, true]) {
      it(`during an accept, ${elsewhere ? 'under the checkout alone' : 'under the storage too'}, writes all or nothing`, async () => {
        const replies = [[bash('echo two > a.txt; seq 5000 > b.txt; seq 5000 > c.txt')], 'Done.'];
        const rig = await open(parts({ T: replies }), { elsewhere });
        const { id } = await rig.api.spawnSubagent({ task: 'T' });
        let refusals = 0;
        for (; ; refusals++) {
          rig.fill(refusals * 8192);
          const error = await rig.api.accept(id).then(
            () => {},
            (thrown) => thrown,
          );
          rig.free();
          if (!error) break;
          assert.match(error.message, /space/i);
          assert.equal(rig.git('status', '--porcelain'), '');
        }
        assert.ok(refusals > 2);
        assert.equal(rig.git('status', '--porcelain'), 'M a.txt\n?? b.txt\n?? c.txt');
      });
    }
  });
} else {
  it('a full disk loses nothing', function () {
    if (process.platform !== 'linux') this.skip();
    this.timeout(120_000);
    const root = join(import.meta.dirname, '../..');
    const mocha = [join(root, 'node_modules/mocha/bin/mocha.js'), '--exit', '--grep=a full disk', import.meta.filename];
    const { status, stdout, stderr } = spawnSync('unshare', ['-rm', process.execPath, ...mocha], {
      cwd: root,
      env: { ...process.env, OFFSHOOT_MAY_MOUNT: '1' },
    });
    assert.equal(status, 0, `${stdout}${stderr}`);
  });
}
