import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import fc from 'fast-check';
import { makeRepository, scratchStorage } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { startStandIn } from '../stand-in/index.js';

const SENDERS = Number(process.env.OFFSHOOT_CASES ?? 15);
const SEED = Number(process.env.OFFSHOOT_SEED ?? 7);
const EACH = 20;
const KILLS = 3 + Math.round(SENDERS / 40);
const MAX_UNANSWERED = 100;

describe('a crowd on the bridge', () => {
  it(`of ${SENDERS} senders and ${SENDERS * EACH} messages loses, reorders and mixes nothing when the host is killed ${KILLS} times`, async function () {
    this.timeout(60_000 + SENDERS * 1500);
    const total = SENDERS * EACH;
    const dice = fc.sample(fc.noBias(fc.nat(total - 1)), { seed: SEED, numRuns: total + KILLS });
    const counts = Array(SENDERS).fill(0);
    const messages = Array.from({ length: total }, (_, at) => [dice[at], at % SENDERS])
      .sort(([a], [b]) => a - b)
      .map(([, sender]) => ({ userId: String(sender), id: `S${sender}-${++counts[sender]}` }))
      .map((message) => ({ ...message, channel: 'test', text: message.id }));
    const killsAt = dice.slice(total).sort((a, b) => a - b);

    const wrong = [];
    const model = await startStandIn({
      script({ body }) {
        model.requests.length = 0;
        const said = JSON.stringify(body.messages.filter(({ role }) => role === 'user')).match(/S\d+-\d+/g);
        const [sender] = said[0].split('-');
        // Each of its own messages once and in order, and none of anyone else's.
        if (said.some((text, at) => text !== `${sender}-${at + 1}`)) wrong.push(said.join());
        return `re ${said.at(-1)}`;
      },
    });
    const options = {
      storageDir: scratchStorage(),
      folders: [makeRepository({ a: '' })],
      baseUrl: model.url,
      senders: SENDERS,
    };
    const replies = Array.from({ length: SENDERS }, () => []);
    const unstored = new Map();
    const keys = new Set();
    let [offered, doubled] = [0, 0];
    let child;
    let census;

    const feed = () => {
      for (; offered < total && offered - keys.size < MAX_UNANSWERED; offered++) {
        unstored.set(messages[offered].id, messages[offered]);
        child.send({ type: 'message', message: messages[offered] }, () => {});
      }
    };
    const receive = ({ type, id, to, text, key, ...rest }) => {
      if (type === 'connected')
        for (const message of unstored.values()) child.send({ type: 'message', message }, () => {});
      if (type === 'stored') unstored.delete(id);
      if (type === 'census') census = rest;
      if (type === 'reply') {
        if (keys.has(key)) doubled++;
        else replies[to].push(text);
        keys.add(key);
        if (keys.size > killsAt[0] && !child.killed) {
          killsAt.shift();
          child.kill('SIGKILL');
        }
        child.send({ type: 'receipt', key }, () => {});
      }
      if (child.isUp || type === 'connected') feed();
      child.isUp ||= type === 'connected';
    };
    const start = () => {
      child = fork(join(import.meta.dirname, '../rig/doomed-bridge.js'), [JSON.stringify(options)], {
        execArgv: ['--import=tsx', '--expose-gc'],
      });
      child.on('message', receive).on('close', (_, signal) => signal === 'SIGKILL' && start());
    };

    start();
    try {
      await until(() => keys.size >= total && child.isUp && !child.killed, this.timeout() - 10_000);
      child.send({ type: 'census' });
      await until(() => census);
    } finally {
      child.kill('SIGTERM');
      await once(child, 'close');
      await model.close();
    }
    console.log(`      ${doubled} replies were sent twice; ${JSON.stringify(census)}`);
    assert.deepEqual([wrong, model.rejections], [[], []]);
    assert.deepEqual(
      replies,
      replies.map((_, sender) => Array.from({ length: EACH }, (_, at) => `re S${sender}-${at + 1}`)),
    );
    // The one transcript still in memory is the sidebar's.
    assert.deepEqual([census.held, census.waiting], [1, 0]);
  });
});
