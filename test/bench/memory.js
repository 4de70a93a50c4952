// What memory costs at two sizes: node --import tsx test/bench/memory.js
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as delay } from 'node:timers/promises';
import { Notes } from '../../src/memory/index.ts';
import { FILLERS } from '../../src/memory/words.ts';
import { put, scratch } from '../rig/repository.js';

let seed = 1;
const random = () => {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
};
/** A rank by Zipf's law, as words have. */
const zipf = (size) => Math.floor(size ** random());
const times = (count, make) => Array.from({ length: count }, make);

const fillers = [...FILLERS];
const letters = (rank) => (rank * 7919).toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);
const english = () => (random() < 0.4 ? fillers[zipf(fillers.length)] : letters(zipf(50_000)));
const chinese = (rank) => String.fromCharCode(0x4e00 + (rank % 3000), 0x4e00 + ((rank * 31) % 2999));
const sentence = (inChinese) =>
  inChinese ? `${times(10, () => chinese(zipf(20_000))).join('')}。` : `${times(14, english).join(' ')}.`;

function heapBytes() {
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** Notes of eight sentences, and questions of one. A fifth of each are in Chinese. */
async function measure(count) {
  const directory = scratch();
  for (let at = 0; at < count; at++) {
    const lines = times(8, () => `- ${sentence(at % 5 === 0)}\n`);
    put(join(directory, 'main'), { [`${at % 20}/${at}.md`]: `# Note ${at}\n\n${lines.join('')}` });
  }
  const notes = new Notes(directory);
  const timed = async (query) => {
    const start = performance.now();
    await notes.search(['main'], query);
    return performance.now() - start;
  };
  const heapBefore = heapBytes();
  const blocks = monitorEventLoopDelay({ resolution: 1 });
  blocks.enable();
  await delay(5);
  const cpuBefore = process.cpuUsage();
  const indexMs = await timed('note');
  const { user, system } = process.cpuUsage(cpuBefore);
  await delay(5);
  blocks.disable();
  const heapMiB = (heapBytes() - heapBefore) / 2 ** 20;
  const queries = [];
  for (let at = 0; at < 1000; at++) queries.push(await timed(sentence(at % 5 === 0)));
  queries.sort((a, b) => a - b);
  put(join(directory, 'main'), { '0/0.md': 'Edited outside.' });
  const afterEditMs = await timed('edited');
  notes.dispose();
  return {
    indexMs,
    indexCpuMs: (user + system) / 1000,
    longestBlockMs: blocks.max / 1e6,
    heapMiB,
    queryP50Ms: queries[500],
    queryP95Ms: queries[950],
    afterEditMs,
  };
}

if (process.argv[2]) {
  const figures = await measure(Number(process.argv[2]));
  console.log(JSON.stringify(figures, (_, value) => (typeof value === 'number' ? Number(value.toFixed(1)) : value)));
} else {
  const inOwnProcess = (count) =>
    JSON.parse(execFileSync(process.execPath, [...process.execArgv, '--expose-gc', import.meta.filename, `${count}`]));
  console.table({ '1,000 notes': inOwnProcess(1000), '10,000 notes': inOwnProcess(10_000) });
}
