import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { Busy } from '../../src/channels/adapter.ts';
import { CALL_TIMEOUT_MS, call } from '../../src/channels/calls.ts';
import { backOffMs } from '../../src/channels/reconnect.ts';

const adapter = { label: 'Chat', secrets: ['s3cret'], explain: (error) => error };

describe('a call to a chat service', () => {
  afterEach(() => mock.timers.reset());

  it('is aborted when no answer comes', async () => {
    mock.timers.enable({ apis: ['setTimeout'] });
    const work = mock.fn(() => new Promise(() => {}));
    const calling = call(adapter, work);
    mock.timers.tick(CALL_TIMEOUT_MS);
    await assert.rejects(calling, { message: 'Chat: No answer came in time.' });
    assert.ok(work.mock.calls[0].arguments[0].aborted);
  });

  it('is tried four times at most', async () => {
    const work = mock.fn(() => Promise.reject(new Busy(1)));
    await assert.rejects(call(adapter, work), { retryAfterMs: 1 });
    assert.equal(work.mock.callCount(), 4);
  });

  it('fails with no secret in its error', async () => {
    const work = () => Promise.reject(new Error('Bad address /bots3cret/send', { cause: 's3cret' }));
    await assert.rejects(
      call(adapter, work),
      (error) => error.message === 'Chat: Bad address /bot…/send' && !error.cause,
    );
  });
});

describe('reconnecting to a chat service', () => {
  it('waits longer each time, up to a minute, with jitter', () => {
    for (const [failures, most] of [
      [0, 500],
      [3, 4000],
      [5000, 60_000],
    ]) {
      const waits = Array.from({ length: 20 }, () => backOffMs(failures));
      assert.ok(waits.every((wait) => wait >= most / 2 && wait <= most) && new Set(waits).size > 1);
    }
  });
});
