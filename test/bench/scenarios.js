// Times what Offshoot adds around the model, in the real editor, at the stand-in. scripts/bench.js runs each group in
// a window of its own, and prints the figures. A first time is one sample, and the rest are medians. Nothing here
// passes or fails on time.
import assert from 'node:assert/strict';
import { ChildProcess, execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { configure, useExtension } from '../rig/extension.js';
import { git, put } from '../rig/repository.js';
import { gate, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const extension = vscode.extensions.getExtension('offshoot.offshoot');
const { size, repeats, repository } = JSON.parse(readFileSync(join(extension.extensionPath, 'bench.json'), 'utf8'));
/** Between samples, as a user would leave: spare workers and worktrees are made then. */
const PAUSE_MS = 4000;
/** Calls of each tool in one conversation, as the peers' harness makes. */
const ROUNDS = 8;

const source = (seed) =>
  Array.from(
    { length: 64 },
    (_, i) => `export const v${i} = "${createHash('sha1').update(`${seed}:${i}`).digest('hex')}";\n`,
  ).join('');
const fileAt = (i) => `src/d${Math.floor(i / 50)}/m${i}.ts`;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const kilobytes = ({ body }) => Buffer.byteLength(JSON.stringify(body)) / 1000;
const WRITE = call('Write', { file_path: 'new.txt', content: 'x' });

const figures = {};
after(() => writeFileSync(join(extension.extensionPath, 'figures.json'), JSON.stringify(figures)));

/** Gives how long `work` took. The stand-in and the editor's own extensions share the host, so their blocks count too. */
async function timed(work, row = 'Longest block of the extension host') {
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  await sleep(5);
  const start = performance.now();
  await work();
  const took = performance.now() - start;
  await sleep(5);
  delays.disable();
  figures[row] = Math.max(figures[row] ?? 0, delays.max / 1e6);
  return took;
}

/** `sample` gives figures by the names of their rows. With `first`, the first sample has rows of its own. */
function measure(name, sample, { first = false, pauseMs = PAUSE_MS } = {}) {
  it(name, async function () {
    this.timeout(280_000);
    const samples = [];
    for (let i = 0; i < repeats + Number(first); i++) {
      await vscode.commands.executeCommand('offshoot.newChat');
      await timed(() => sleep(pauseMs));
      samples.push(await sample(i));
    }
    for (const key of Object.keys(samples[0])) {
      const values = samples.map((each) => each[key]);
      if (first) figures[`${name}: ${key}, first time in a window`] = values.shift();
      figures[`${name}: ${key}`] = median(values);
    }
  });
}

/** The PSS of all the workers, spares included, in MiB. */
function workersMemory() {
  const rows = String(execFileSync('ps', ['--ppid', String(process.pid), '-ww', '-o', 'pid=,args='])).split('\n');
  const pssOf = (row) =>
    /^Pss: +(\d+)/m.exec(readFileSync(`/proc/${Number.parseInt(row, 10)}/smaps_rollup`, 'utf8'))[1];
  return rows.filter((row) => row.includes('worker.cjs')).reduce((sum, row) => sum + pssOf(row) / 1024, 0);
}

before(async function () {
  this.timeout(280_000);
  const root = vscode.workspace.workspaceFolders[0].uri.fsPath;
  put(root, { '.gitignore': 'node_modules/\n.env\n' });
  for (let i = 0; i < size; i++) put(root, { [fileAt(i)]: source(i) });
  if (repository) {
    git(root, 'fetch', '--depth=1', repository, 'HEAD');
    git(root, 'read-tree', '--prefix=real/', '-u', 'FETCH_HEAD');
  }
  // Git reads a file again for as long as it is as new as the index.
  await sleep(1000);
  git(root, 'add', '-A');
  git(root, '-c', 'gc.auto=0', 'commit', '-m', 'Fill');
  git(root, 'gc', '-q');
  await sleep(5000);

  assert.ok(!extension.isActive);
  const { spawn } = ChildProcess.prototype;
  let started = 0;
  ChildProcess.prototype.spawn = function (...args) {
    started += Number(new Error().stack.includes(extension.extensionPath));
    return spawn.apply(this, args);
  };
  const start = performance.now();
  await extension.activate();
  figures.Activation = performance.now() - start;
  await sleep(2000);
  ChildProcess.prototype.spawn = spawn;
  figures['Activation: processes started'] = started;
});

/** Has the main agent start `count` subagents that make one call each, and checks that each report has `expected`. */
async function fanOut(rig, { count, work, expected, beforeEnding }) {
  const { requests } = rig.model;
  requests.length = 0;
  rig.model.script = async ({ first, turn, results }) => {
    if (!first.includes('CHILD')) return turn > 0 ? 'Done.' : Array(count).fill(call('Agent', { prompt: 'CHILD' }));
    if (turn === 0) return [work];
    await beforeEnding?.();
    return results[0].text;
  };
  await timed(() => rig.api.chat('Go'));
  const [ask, resume] = [requests[0], requests.at(-1)];
  assert.equal(resume.results.filter(({ text }) => text.includes(expected)).length, count);
  // Not through `listRuns`, which would check each proposal's worktree out.
  for (const { text } of resume.results) await rig.api.discard(/Run (\w+) \(/.exec(text)[1]);
  const lastStart = requests.findLast(({ turn }) => turn === 0);
  figures['First request of the main agent, KB'] = kilobytes(ask);
  figures['First request of a subagent, KB'] = kilobytes(lastStart);
  return { 'last first request': lastStart.at - ask.repliedAt, 'parent resumes': resume.at - ask.repliedAt };
}

/** By tool, the median time from a call of the main agent to its next request. */
async function turns(rig, steps) {
  const { requests } = rig.model;
  requests.length = 0;
  rig.model.script = ({ turn }) => (steps[turn] ? [steps[turn]] : 'Done.');
  await timed(() => rig.api.chat('Go'));
  for (const { results } of requests.slice(1)) assert.ok(!results[0].isError, results[0].text);
  const times = (tool) =>
    steps.flatMap(({ name }, at) => (name === tool ? requests[at + 1].at - requests[at].repliedAt : []));
  return Object.fromEntries(steps.map(({ name }) => [name, median(times(name))]));
}

describe('writing', () => {
  const rig = useExtension();
  const writing = { work: WRITE, expected: 'A proposal of 1 file' };

  measure('8 subagents write a file each', () => fanOut(rig, { ...writing, count: 8 }), { first: true });
  measure('1 subagent writes a file', () => fanOut(rig, { ...writing, count: 1 }));
  measure('32 subagents write a file each', () => fanOut(rig, { ...writing, count: 32 }));

  if (process.platform === 'linux') {
    measure('Workers, MiB of PSS', async () => {
      const [spares, all] = [workersMemory(), gate()];
      let waiting = 0;
      const beforeEnding = () => {
        if (++waiting === 8) all.open(workersMemory());
        return all;
      };
      await fanOut(rig, { ...writing, count: 8, beforeEnding });
      return { 'for each of 8 live subagents, spares included': (await all) / 8, 'all spares, while idle': spares };
    });
  }

  for (const count of [1, Math.min(size - 20, 1000)]) {
    const name = `Accepting ${count === 1 ? 'one file' : 'up to 1,000 files'} that the user has also edited`;
    measure(name, async (i) => {
      const files = Array.from({ length: count }, (_, at) => fileAt(20 + at));
      const fill = (end) => put(rig.root, Object.fromEntries(files.map((file) => [file, source(i) + end])));
      fill('');
      rig.calls(...files.map((file_path) => call('Edit', { file_path, old_string: 'v1 =', new_string: 'w1 =' })));
      const { id } = await rig.api.spawnSubagent({ task: 'Go', budget: { maxTokens: 900_000 } });
      fill('mine\n');
      const accept = async () => assert.equal((await rig.api.accept(id)).applied.length, count);
      return { time: await timed(accept, 'Longest block of the extension host, in an accept') };
    });
  }
});

describe('commands', () => {
  const rig = useExtension();
  const quick = { pauseMs: 500 };
  const listing = { work: call('Bash', { command: 'find src -type f | wc -l' }), expected: String(size) };

  measure('8 subagents run a command on the whole tree', () => fanOut(rig, { ...listing, count: 8 }), { first: true });

  measure('A turn of the main agent', (sample) => {
    const round = (i) => [
      call('Read', { file_path: fileAt(i) }),
      call('Grep', { pattern: source(i).slice(19, 59) }),
      call('Edit', { file_path: fileAt(i), old_string: `v${sample} =`, new_string: `w${sample} =` }),
    ];
    return turns(rig, Array.from({ length: ROUNDS }, (_, i) => round(i)).flat());
  });

  measure(
    'A Bash turn',
    async () => {
      await configure('offshoot.permissions.allow', ['Bash(true)']);
      const withSandbox = async (enabled) => {
        await configure('offshoot.sandbox.enabled', enabled);
        await vscode.commands.executeCommand('offshoot.newChat');
        return (await turns(rig, Array(ROUNDS).fill(call('Bash', { command: 'true' })))).Bash;
      };
      const [off, on] = [await withSandbox(false), await withSandbox(true)];
      return { 'sandbox off': off, 'sandbox on': on, 'what the sandbox adds': on - off };
    },
    quick,
  );

  measure(
    'A 5 MB file',
    async (i) => {
      const file_path = 'large.ts';
      const text = `// start\n${Array.from({ length: 1200 }, (_, at) => source(at)).join('')}// sample ${i}\n`;
      put(rig.root, { [file_path]: text });
      const edit = (old_string) => call('Edit', { file_path, old_string, new_string: `${old_string}, changed` });
      const { Read, Edit } = await turns(rig, [call('Read', { file_path }), edit('// start')]);
      rig.calls(edit(`// sample ${i}`));
      const { id } = await rig.api.spawnSubagent({ task: 'Go' });
      put(rig.root, { [file_path]: `mine\n${text}` });
      const accept = async () => assert.deepEqual((await rig.api.accept(id)).applied, [file_path]);
      const accepting = await timed(accept, 'Longest block of the extension host, in an accept');
      return { Read, Edit, 'accepting a change to it': accepting };
    },
    quick,
  );

  measure(
    'A review, until its first request',
    async () => {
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
        'of a file': await untilAsked(vscode.Uri.file(join(rig.root, fileAt(9)))),
        'of changes': await untilAsked({ resourceUri: vscode.Uri.file(rig.root) }),
      };
    },
    quick,
  );

  measure(
    '500 agent files',
    async (i) => {
      const agent = (at) =>
        `---\nname: a${at}\ndescription: Version ${i} of agent ${at}\ntools: Read\n---\n${source(at)}`;
      put(
        rig.root,
        Object.fromEntries(Array.from({ length: 500 }, (_, at) => [`.claude/agents/a${at}.md`, agent(at)])),
      );
      await timed(() => sleep(PAUSE_MS));
      const { requests } = rig.model;
      requests.length = 0;
      rig.model.script = () => 'Done.';
      const start = performance.now();
      await rig.api.chat('Go');
      assert.ok(JSON.stringify(requests[0].body).includes(`Version ${i} of agent 1`));
      return { 'first request of a new chat': requests[0].at - start };
    },
    quick,
  );
});
