// A bridge in a process of its own, for a test to kill. Its one channel is the test, over IPC.
import { setTimeout as sleep } from 'node:timers/promises';
import { createHost } from '../../src/host/host.ts';
import { startBridge } from './bridge.js';
import { diskPlatform } from './platform.js';

const { senders, ...options } = JSON.parse(process.argv[2]);
const host = createHost(diskPlatform(options));
const transcripts = new Map();
const get = host.transcripts.get.bind(host.transcripts);
host.transcripts.get = (id) => {
  const transcript = get(id);
  transcripts.set(id, new WeakRef(transcript));
  return transcript;
};

let handler;
const receipts = new Map();
const channel = {
  name: 'test',
  connect: async () => void process.send({ type: 'connected' }),
  onMessage(given) {
    handler = given;
  },
  sendMessage: (to, text, { key }) =>
    new Promise((resolve) => {
      receipts.set(key, resolve);
      process.send({ type: 'reply', to, text, key });
    }),
};
const allowFrom = Array.from({ length: senders }, (_, at) => `test:${at}`);
const bridge = await startBridge(host, { settings: { allowFrom, reset: { policy: 'manual' } } }, [channel]);

process.on('disconnect', () => process.exit());
process.on('message', async ({ type, message, key }) => {
  if (type === 'message') {
    await handler(message);
    process.send({ type: 'stored', id: message.id });
  } else if (type === 'receipt') {
    receipts.get(key)();
    receipts.delete(key);
  } else {
    await sleep(100);
    globalThis.gc();
    const held = [...transcripts.values()].filter((each) => each.deref()).length;
    const { books, router } = bridge.gateway;
    const waiting = books.inbox.size + books.outbox.size + router.sessions.openCount;
    process.send({ type: 'census', held, waiting, heapMiB: Math.round(process.memoryUsage().heapUsed / 2 ** 20) });
  }
});
