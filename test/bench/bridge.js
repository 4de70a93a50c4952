// What routing adds to a message, with 1,000 senders: node --import tsx test/bench/bridge.js
import { createHost } from '../../src/host/host.ts';
import { plainChannel, startBridge } from '../rig/bridge.js';
import { diskPlatform } from '../rig/platform.js';
import { scratch, scratchStorage } from '../rig/repository.js';
import { until } from '../rig/script.js';

const [SENDERS, MESSAGES] = [1000, 20_000];
const host = createHost(diskPlatform({ storageDir: scratchStorage(), folders: [scratch()] }));
// The agent's turn is left out, so the time is all from a message's arrival to its reply's departure but that.
host.mainAgent.serve = async () => ({ ending: { status: 'completed' }, reply: 'A reply of ordinary length.' });

const channel = plainChannel('bench');
const allowFrom = Array.from({ length: SENDERS }, (_, at) => `bench:${at}`);
const bridge = await startBridge(host, { settings: { allowFrom } }, [channel]);
await until(() => channel.isConnected);

const times = [];
for (let at = 0; at < MESSAGES; at++) {
  const began = performance.now();
  await new Promise((resolve) => {
    channel.sendMessage = async () => resolve();
    void channel.say(String(at % SENDERS), 'A question of ordinary length?');
  });
  times.push(performance.now() - began);
  await new Promise(setImmediate);
}
times.sort((a, b) => a - b);
const ms = (share) => times[Math.floor((times.length - 1) * share)].toFixed(2);
console.log(`Routing adds ${ms(0.5)} ms at the median, ${ms(0.95)} ms at p95 and ${ms(1)} ms at most.`);
await bridge.close();
await host.close();
