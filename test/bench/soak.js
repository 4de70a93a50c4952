// What 500 subagent runs leave behind in one host with the bridge on:
// node esbuild.mjs && node --import tsx --expose-gc test/bench/soak.js [RUNS]
// It reads /proc, so it needs Linux.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { useLauncher } from '../../src/git/launch.ts';
import { plainChannel, startBridge } from '../rig/bridge.js';
import { closeHosts, openHost } from '../rig/host.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const RUNS = Number(process.argv[2] ?? 500);
const SETTLE_MS = 3000;
/** Of each five: one is accepted, two are discarded, one only searches, and one comes from the bridge. */
const WORK = {
  accept: () => call('Write', { file_path: 'accepted.txt', content: String(Math.random()) }),
  write: () => call('Write', { file_path: 'new.txt', content: 'x' }),
  command: () => call('Bash', { command: 'echo x > made.txt' }),
  search: () => call('Grep', { pattern: 'line 7$' }),
};

const rig = await openHost({
  files: Object.fromEntries(Array.from({ length: 600 }, (_, at) => [`src/d${at % 20}/file${at}.txt`, `line ${at}\n`])),
  script({ last, results }) {
    rig.model.requests.length = 0;
    if (results.length > 0) return results[0].isError ? assert.fail(results[0].text) : 'Done.';
    return [WORK[last.split('\n').at(-1)]?.() ?? call('Agent', { prompt: 'search' })];
  },
});
const channel = plainChannel('chat');
const world = { settings: { owners: Array.from({ length: 20 }, (_, at) => `chat:${at}`), dailySpendUsd: 1000 } };
const bridge = await startBridge(rig.host, world, [channel]);
await until(() => channel.isConnected);

const output = (...command) => String(execFileSync(command[0], command.slice(1))).trim();
const megabytes = (...paths) =>
  (
    Number.parseInt(
      output('du', '-skc', ...paths)
        .split('\n')
        .at(-1),
      10,
    ) / 1024
  ).toFixed(1);
async function census(runs) {
  await sleep(SETTLE_MS);
  rig.model.advanceClock(3_600_000);
  globalThis.gc();
  const { storageDir } = rig.options;
  const copies = ['worktrees', 'spares', 'trash'].filter((name) => readdirSync(storageDir).includes(name));
  return {
    runs,
    'heap MiB': (process.memoryUsage().heapUsed / 2 ** 20).toFixed(1),
    descriptors: readdirSync('/proc/self/fd').length,
    processes: output('ps', '--ppid', String(process.pid), '-o', 'pid=').split('\n').length - 1,
    worktrees: rig.git('worktree', 'list').trim().split('\n').length - 1,
    branches: rig.git('for-each-ref', 'refs/heads').trim().split('\n').length - 1,
    'refs to restore from': rig.git('for-each-ref', 'refs/offshoot').trim().split('\n').length,
    'copies MB': megabytes(...copies.map((name) => join(storageDir, name))),
    'all storage MB': megabytes(storageDir),
  };
}

const rows = [];
for (let done = 5; done <= RUNS; done += 5) {
  const [, ...results] = await Promise.all([
    channel.ask(String((done / 5) % 20), 'Look it up'),
    ...Object.keys(WORK).map((task) => rig.api.spawnSubagent({ task })),
  ]);
  for (const { id, title, status, hasChanges } of results) {
    assert.equal(status, 'completed');
    if (hasChanges) await (title === 'accept' ? rig.api.accept(id) : rig.api.discard(id));
  }
  if (done % (RUNS / 5) === 0) rows.push(await census(done));
}
await until(() => rig.host.ledger.all().filter(({ status }) => status === 'completed').length === RUNS);
console.table(rows);
await bridge.close();
await rig.host.close();
const start = performance.now();
await rig.reload();
console.log(`A host starts on this history in ${Math.round(performance.now() - start)} ms.`);
await closeHosts();
useLauncher(undefined);
