// What subagent runs leave behind in one window with the bridge on, and what is left once they are cleared:
// npm run package && node test/bench/soak.js [RUNS [HEAP_SNAPSHOT_FOLDER]]
// It reads /proc, so it needs Linux, and code-server as for the UI tests.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { git, makeRepository } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { openSidebar } from '../rig/sidebar.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';
import { startTelegram } from '../stand-in/telegram.js';

const [RUNS, SNAPSHOTS] = [Number(process.argv[2] ?? 500), process.argv[3]];
const SETTLE_MS = 5000;
const OWNERS = Array.from({ length: 10 }, (_, at) => String(100 + at));
/** Of each five runs: one is accepted, two are discarded, one only searches, and one is asked for from Telegram. */
const WORK = {
  accept: () => call('Write', { file_path: 'accepted.txt', content: String(Math.random()) }),
  write: () => call('Write', { file_path: 'new.txt', content: 'x' }),
  command: () => call('Bash', { command: 'echo x > made.txt' }),
  search: () => call('Grep', { pattern: 'line 7$' }),
};

function script({ last, results }) {
  ui.model.requests.length = 0;
  if (results.length > 0) return results.some(({ isError }) => isError) ? assert.fail(results[0].text) : 'Done.';
  const asked = last.split('\n').at(-1);
  if (WORK[asked]) return [WORK[asked]()];
  const tasks = { 'Fan out': Object.keys(WORK), 'Look it up': ['search'] }[asked];
  return tasks?.map((prompt) => call('Agent', { prompt })) ?? 'Nothing to save.';
}

const folder = makeRepository(
  Object.fromEntries(Array.from({ length: 600 }, (_, at) => [`src/d${at % 20}/file${at}.txt`, `line ${at}\n`])),
);
const server = createServer().listen(0, '127.0.0.1');
const connected = once(server, 'connection');
const telegram = await startTelegram();
const ui = await openSidebar({
  folder,
  script,
  hasAllBuiltIns: true,
  extensions: [join(import.meta.dirname, 'probe')],
  env: { ANTHROPIC_API_KEY: DUMMY_KEY, SOAK_PORT: String(server.address().port) },
  settings: {
    'offshoot.bridge.apiUrls': { telegram: telegram.url },
    'offshoot.bridge.owners': OWNERS.map((id) => `telegram:${id}`),
  },
});
const [socket] = await connected;
const answers = createInterface(socket)[Symbol.asyncIterator]();

/** One at a time. */
async function probe(...request) {
  socket.write(`${JSON.stringify(request)}\n`);
  const { value, error } = JSON.parse((await answers.next()).value);
  return error ? assert.fail(error) : value;
}

const output = (...command) => String(execFileSync(command[0], command.slice(1))).trim();
const count = (text) => text.split('\n').filter(Boolean).length;
const mebibytes = (bytes) => Number((bytes / 2 ** 20).toFixed(1));
const diskUse = (path) => (existsSync(path) ? Number.parseInt(output('du', '-sk', path), 10) * 1024 : 0);

function descendantsOf(pid) {
  const parents = output('ps', '-A', '-o', 'pid=,ppid=').split('\n');
  const below = (of) =>
    parents
      .flatMap((row) => (row.endsWith(` ${of}`) ? below(Number.parseInt(row, 10)) + 1 : []))
      .reduce((a, b) => a + b, 0);
  return below(pid);
}

async function census(runs) {
  await probe('command', 'offshoot.newChat');
  await sleep(SETTLE_MS);
  const { pid, heapUsed, rss } = await probe('weigh');
  if (SNAPSHOTS) await probe('heapSnapshot', join(SNAPSHOTS, `${runs}.heapsnapshot`));
  const tools = await ui.page.context().newCDPSession(ui.page);
  await tools.send('HeapProfiler.collectGarbage');
  const [{ usedSize }, { nodes }] = [
    await tools.send('Runtime.getHeapUsage'),
    await tools.send('Memory.getDOMCounters'),
  ];
  await tools.detach();
  const storage = output('find', ui.profile, '-name', 'runs.jsonl', '-printf', '%h');
  const [all, notes, ...copies] = ['', 'memory', 'worktrees', 'spares', 'trash'].map((name) =>
    diskUse(join(storage, name)),
  );
  const copied = copies.reduce((a, b) => a + b);
  const row = {
    runs,
    heap: mebibytes(heapUsed),
    rss: mebibytes(rss),
    'page heap': mebibytes(usedSize),
    'page nodes': nodes,
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
    processes: descendantsOf(pid),
    worktrees: count(git(folder, 'worktree', 'list')) - 1,
    branches: count(git(folder, 'for-each-ref', 'refs/heads')) - 1,
    refs: count(git(folder, 'for-each-ref', 'refs/offshoot')),
    copies: mebibytes(copied),
    notes: mebibytes(notes + diskUse(join(storage, 'private-memory'))),
    history: mebibytes(all - copied - notes - diskUse(join(storage, 'private-memory'))),
  };
  console.log(JSON.stringify(row));
  if (SNAPSHOTS) console.log(output('sh', '-c', 'du -sk "$0"/*', storage));
  return row;
}

async function fiveRuns(userId) {
  const before = telegram.sent.length;
  telegram.say({ userId, text: 'Look it up' });
  await probe('chat', 'Fan out');
  await until(() => telegram.sent.slice(before).some(({ text }) => text.includes('Done')), 60_000);
  for (const { id, title, status, hasChanges } of (await probe('listRuns')).slice(-5)) {
    assert.equal(status, 'completed');
    if (hasChanges) await probe(title === 'accept' ? 'accept' : 'discard', id);
  }
}

try {
  await ui.command('Set Up a Chat App');
  await ui.page.locator('.quick-input-list .monaco-list-row', { hasText: 'Telegram' }).first().click();
  await ui.page.getByPlaceholder('Bot token').fill(telegram.credentials.token);
  await ui.page.keyboard.press('Enter');
  await ui.page.locator('[aria-label="Bridge"] .monaco-list-row', { hasText: /Telegram.*Connected/ }).waitFor();
  const rows = [];
  for (let done = 5; done <= RUNS; done += 5) {
    await fiveRuns(OWNERS[(done / 5) % OWNERS.length]);
    if (done % (RUNS / 5) === 0) rows.push(await census(done));
  }
  assert.equal((await probe('listRuns')).length, RUNS);
  await ui.page.locator('[aria-label="Subagents"][role=tree]').press('End');
  await ui.row(`${RUNS - 20} earlier`).waitFor();
  await ui.screenshot('soak-full');
  await ui.command('Clear Finished Runs');
  await ui.page.locator('.monaco-dialog-box').getByRole('button', { name: 'Clear' }).click();
  await until(async () => (await probe('listRuns')).length === 0);
  console.table([...rows, await census('cleared')]);
  console.log('Sizes are in MiB. "refs" are those by which a proposal can be restored or undone.');
} finally {
  await ui.screenshot('soak');
  socket.destroy();
  server.close();
  await ui.close();
  await telegram.close();
}
