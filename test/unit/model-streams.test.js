import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { emptyHistory } from '../../src/agent/history.ts';
import { billFor } from '../../src/models/billing.ts';
import { connect } from '../../src/models/connect.ts';

const MODEL = 'claude-sonnet-5-6';
const TEXT = 'word '.repeat(60);
const CALL = { type: 'tool_use', id: 'call', name: 'Read', input: { file_path: 'a' } };
const BODY = [
  { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
  { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: TEXT } },
  { type: 'content_block_stop', index: 0 },
  { type: 'content_block_start', index: 1, content_block: { ...CALL, input: {} } },
  { type: 'content_block_delta', index: 1, delta: { type: 'input_json_delta', partial_json: '{"file_path":"a"}' } },
  { type: 'content_block_stop', index: 1 },
];
const start = (rest) => ({ type: 'message_start', message: { role: 'assistant', content: [], ...rest } });
const end = (usage) => [{ type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage }, { type: 'message_stop' }];

async function attemptOf(events) {
  const stream = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  const server = createServer((_, response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const send = connect(async () => ({ baseUrl: `http://127.0.0.1:${server.address().port}`, key: 'dummy' }));
  const prompt = { system: 'Help.', tools: [], messages: [] };
  const { signal } = new AbortController();
  return send({ model: MODEL, prompt, maxOutputTokens: 1000, signal, onDelta() {} }).finally(() =>
    server.close().closeAllConnections(),
  );
}

describe("a gateway's stream", () => {
  const history = { ...emptyHistory(), newBytes: 3000 };
  // 1,000 and 133 are the estimates.
  for (const [name, first, last, expected] of [
    ['nowhere', undefined, undefined, [1000, 133]],
    ['only at its start', { input_tokens: 700, output_tokens: 1 }, undefined, [700, 133]],
    ['only at its end', undefined, { input_tokens: 700, output_tokens: 90 }, [700, 90]],
  ]) {
    it(`with usage ${name} is whole, and what it leaves out is estimated`, async () => {
      const attempt = await attemptOf([start({ usage: first }), ...BODY, ...end(last)]);
      assert.deepEqual(
        [attempt.fault, attempt.stopReason, attempt.blocks],
        [undefined, 'tool_use', [{ type: 'text', text: TEXT }, CALL]],
      );
      const { usage } = billFor(MODEL, history, attempt, 0);
      assert.deepEqual([usage.input, usage.output], expected);
    });
  }

  it('is cut off if it ends with no reason, whatever its start said', async () => {
    const { fault } = await attemptOf([start({ stop_reason: 'end_turn' }), ...BODY]);
    assert.match(fault.reason, /cut off/);
  });
});
