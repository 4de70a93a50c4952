import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { Books } from '../../src/gateway/books.ts';
import { Outbox } from '../../src/gateway/outbox.ts';
import { scratch } from '../rig/repository.js';
import { until } from '../rig/script.js';

const DAY_MS = 24 * 3600_000;
const via = { channel: 'a', to: '1', isGroup: false };
const audience = { key: 'k', role: 'sender', via, identity: 'a:1' };

describe("the bridge's books", () => {
  it('stay short and whole, however long the messages', () => {
    const file = join(scratch(), 'bridge.jsonl');
    const books = new Books(file, assert.fail);
    const message = { channel: 'a', userId: '1', text: 'x'.repeat(50_000) };
    books.receive({ id: 'waiting', at: 0, audience });
    books.record({ type: 'watching', identity: 'a:1', on: true });
    for (let count = 0; count < 100; count++) {
      books.receive({ id: `m${count}`, at: 0, audience, message });
      books.record({ type: 'handled', id: `m${count}` });
    }
    const reopened = new Books(file, assert.fail);
    assert.deepEqual(
      [[...reopened.inbox.keys()], [...reopened.watchers], reopened.hasSeen('m0')],
      [['waiting'], ['a:1'], true],
    );
    assert.ok(statSync(file).size < 1e6);
  });

  it('forget the oldest ids', () => {
    const books = new Books(join(scratch(), 'bridge.jsonl'), assert.fail);
    books.record({ type: 'seen', ids: Array.from({ length: 30_000 }, (_, at) => `m${at}`) });
    assert.deepEqual([books.hasSeen('m9999'), books.hasSeen('m10000')], [false, true]);
  });

  it('keep replies for a channel that is away for a week, and no longer', async () => {
    const books = new Books(join(scratch(), 'bridge.jsonl'), assert.fail);
    const [sent, warnings, channels] = [[], [], {}];
    const outbox = new Outbox(
      books,
      (name) => channels[name],
      (warning) => warnings.push(warning),
    );
    for (const days of [9, 8, 3, 0]) {
      const outgoing = { id: `r${days}`, at: Date.now() - days * DAY_MS, address: via, text: `${days}` };
      books.record({ type: 'sending', outgoing });
    }
    outbox.send('r0');
    assert.deepEqual([...books.outbox.keys()], ['r3', 'r0']);
    assert.deepEqual(warnings, ['Replies that waited a week for a to connect were dropped.']);
    channels.a = { sendMessage: async (_, text) => sent.push(text) };
    outbox.resume('a');
    await until(() => books.outbox.size === 0);
    assert.deepEqual(sent, ['3', '0']);
  });
});
