// Times what Offshoot adds around the model, in the real editor, at the stand-in. Each figure is a median, and is
// printed in its row's title. Nothing here passes or fails on time.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { useExtension } from '../rig/extension.js';
import { git, put } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const REPEATS = 5;
const source = (seed) =>
  Array.from(
    { length: 64 },
    (_, i) => `export const v${i} = "${createHash('sha1').update(`${seed}:${i}`).digest('hex')}";\n`,
  ).join('');
const fileAt = (i) => `src/d${Math.floor(i / 50)}/m${i}.ts`;

/** `sample` gives named times in milliseconds. */
function measure(name, sample) {
  it(name, async function () {
    this.timeout(280_000);
    const samples = [];
    for (let i = 0; i < REPEATS; i++) {
      await vscode.commands.executeCommand('offshoot.newChat');
      await sleep(500);
      samples.push(await sample(i));
    }
    const median = (key) => samples.map((each) => each[key]).sort((a, b) => a - b)[REPEATS >> 1];
    this.test.title += `: ${Object.keys(samples[0])
      .map((key) => `${key} ${median(key).toFixed(median(key) < 20 ? 1 : 0)}`)
      .join(', ')}`;
  });
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

for (const size of [200, 20_000]) {
  describe(`${size} files`, () => {
    const rig = useExtension();
    const discardAll = async () => {
      for (const { id, hasChanges } of await rig.api.listRuns()) if (hasChanges) await rig.api.discard(id);
    };

    before(async function () {
      this.timeout(280_000);
      rmSync(join(rig.root, 'src'), { recursive: true, force: true });
      for (let i = 0; i < size; i++) put(rig.root, { [fileAt(i)]: source(i) });
      git(rig.root, 'add', '-A');
      git(rig.root, '-c', 'gc.auto=0', 'commit', '-m', 'Fill');
      git(rig.root, 'gc', '-q');
      await sleep(5000);
    });

    for (const count of [1, 8]) {
      measure(`${count} subagents write a file each`, async () => {
        const { requests } = rig.model;
        requests.length = 0;
        rig.model.script = ({ first, turn }) => {
          if (turn > 0) return 'Done.';
          return first.includes('CHILD')
            ? [call('Write', { file_path: 'new.txt', content: 'x' })]
            : Array(count).fill(call('Agent', { prompt: 'CHILD' }));
        };
        await rig.api.chat('Go');
        const [ask, resume] = [requests[0], requests.at(-1)];
        assert.equal(resume.results.filter(({ text }) => text.includes('new.txt')).length, count);
        await discardAll();
        const lastStart = requests.findLast(({ turn }) => turn === 0);
        return { 'last first request': lastStart.at - ask.repliedAt, 'parent resumes': resume.at - ask.repliedAt };
      });
    }

    measure('main agent turns', async (i) => {
      const file_path = fileAt(i);
      const steps = [
        call('Read', { file_path }),
        call('Grep', { pattern: source(i).slice(19, 59) }),
        call('Edit', { file_path, old_string: 'v1 =', new_string: 'w1 =' }),
      ];
      const { requests } = rig.model;
      requests.length = 0;
      rig.model.script = ({ turn }) => (steps[turn] ? [steps[turn]] : 'Done.');
      await rig.api.chat('Go');
      assert.ok(requests.slice(1).every(({ results }) => !results[0].isError));
      return Object.fromEntries(steps.map(({ name }, at) => [name, requests[at + 1].at - requests[at].repliedAt]));
    });

    measure('a review', async () => {
      const uri = vscode.Uri.file(join(rig.root, fileAt(9)));
      const { requests } = rig.model;
      rig.calls(call('ReportFindings', { findings: [] }));
      const untilAsked = async (target) => {
        requests.length = 0;
        const start = performance.now();
        await vscode.commands.executeCommand('offshoot.review', target);
        await until(() => requests.length === 2);
        await sleep(200);
        return requests[0].at - start;
      };
      return {
        'of a file, to its first request': await untilAsked(uri),
        'of changes': await untilAsked({ resourceUri: vscode.Uri.file(rig.root) }),
      };
    });

    for (const count of [1, Math.min(size - 20, 1000)]) {
      measure(`accepting ${count} files that the user has also edited`, async (i) => {
        const files = Array.from({ length: count }, (_, at) => fileAt(20 + at));
        const fill = (end) => put(rig.root, Object.fromEntries(files.map((file) => [file, source(i) + end])));
        fill('');
        rig.calls(...files.map((file_path) => call('Edit', { file_path, old_string: 'v1 =', new_string: 'w1 =' })));
        const { id } = await rig.api.spawnSubagent({ task: 'Go', budget: { maxTokens: 900_000 } });
        fill('mine\n');
        return { accept: await timed(async () => assert.equal((await rig.api.accept(id)).applied.length, count)) };
      });
    }
  });
}
