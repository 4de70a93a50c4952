import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { scratch } from './repository.js';

/** A process that has ended but is not yet reaped counts as gone. */
function living() {
  const table = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,pgid=,stat=,args='], { maxBuffer: Infinity });
  const rows = [...String(table).matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)];
  return rows.map(([, pid, group, command]) => ({ pid: Number(pid), group: Number(group), command }));
}

export function isAlive(pid) {
  return living().some((each) => each.pid === Number(pid));
}

/** The processes with one of `words` in their command line, or in the process group `group`. */
export function processesOf({ words, group }) {
  return living().filter((each) => each.group === group || words.some((word) => each.command.includes(word)));
}

export async function assertAllEnd(family) {
  const deadline = Date.now() + 2000;
  while (processesOf(family).length > 0 && Date.now() < deadline) await sleep(25);
  assert.deepEqual(processesOf(family), [], 'alive after 2 s');
}

/** A long sleep that no other process has in its command line. A sandboxed command cannot tell its own pids. */
export function uniqueSleep() {
  return `sleep 300.${randomInt(1e12, 1e13)}`;
}

let dist;

/** A copy of the built bundles, whose path marks the processes that run them, with the doomed host beside them. */
function bundle() {
  const folder = scratch();
  cpSync(join(import.meta.dirname, '../../dist'), folder, { recursive: true });
  buildSync({
    absWorkingDir: join(import.meta.dirname, '../..'),
    entryPoints: ['test/rig/doomed-host.js'],
    outfile: join(folder, 'doomed.cjs'),
    bundle: true,
    platform: 'node',
    alias: {
      'jsonc-parser': 'jsonc-parser/lib/esm/main.js',
      'web-tree-sitter': './node_modules/web-tree-sitter/web-tree-sitter.cjs',
    },
    define: {
      'import.meta.dirname': JSON.stringify(import.meta.dirname),
      'import.meta.url': JSON.stringify(import.meta.url),
      'import.meta.resolve': 'beside',
    },
    banner: { js: "const beside = (path) => 'file://' + __dirname + '/' + path.split('/').pop();" },
    logLevel: 'error',
  });
  return folder;
}

/** Starts `doomed-host.js`. `ended` gives the steps that it took, and the `family` of all that it may have started. */
export function startDoomedHost(options) {
  dist ??= bundle();
  const scripts = Object.fromEntries(['worker', 'copier', 'sandbox'].map((name) => [name, join(dist, `${name}.cjs`)]));
  const child = spawn(process.execPath, [join(dist, 'doomed.cjs'), JSON.stringify({ ...options, scripts })], {
    detached: true,
    env: { ...process.env, TMPDIR: scratch() },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = Promise.all([text(child.stdout), once(child, 'exit')]).then(([output, [exitCode]]) => {
    assert.ok(!exitCode, `The host failed with exit code ${exitCode}.`);
    const lines = output.split('\n').slice(0, -1);
    const sandboxes = lines.filter((line) => line.startsWith('/'));
    return {
      steps: lines.filter((line) => !sandboxes.includes(line)),
      family: { group: child.pid, words: [dist, options.storageDir, ...sandboxes] },
    };
  });
  return { ended, kill: () => child.kill('SIGKILL') };
}
