import assert from 'node:assert/strict';
import { once } from 'node:events';
import Anthropic from '@anthropic-ai/sdk';
import { call, DUMMY_KEY, startStandIn } from '../stand-in/index.js';

const HAIKU = 'claude-haiku-4-5';
const READ = { name: 'Read', input_schema: { type: 'object' } };
const WAIT = { type: 'wait_20261101', name: 'wait' };
const MARK = { type: 'ephemeral' };
const HOUR = { type: 'ephemeral', ttl: '1h' };
const DROP_BLOCKS = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } };

const user = (...content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const text = (value, extra) => ({ type: 'text', text: value, ...extra });
const marked = (value, mark = MARK) => text(value, { cache_control: mark });
const use = (id, extra) => ({ type: 'tool_use', id, name: 'Read', input: {}, ...extra });
const result = (id, extra) => ({ type: 'tool_result', tool_use_id: id, content: 'done', ...extra });
const tokens = (count) => 'abcd'.repeat(count);
const hi = user(text('hi'));
const afterHi = (...messages) => ({ messages: [hi, ...messages] });
const answered = (...content) => afterHi(assistant(use('a')), user(...content));
const instruction = { role: 'system', content: 'Be brief.' };

describe('the stand-in', () => {
  let api;
  const params = (body) => ({ model: 'claude-sonnet-5-6', max_tokens: 2000, messages: [hi], ...body });
  const client = (options) =>
    new Anthropic({ apiKey: DUMMY_KEY, baseURL: api.url, maxRetries: 0, logLevel: 'off', ...options });
  const stream = (body, options) => client().messages.stream(params(body), options);
  const send = (body, options) => stream(body, options).finalMessage();
  const types = (message) => message.content.map((block) => block.type);

  beforeEach(async () => {
    api = await startStandIn({ script: () => 'Hello there.' });
  });
  afterEach(() => api.close());

  describe('rejects', () => {
    const enabled = (budget_tokens) => ({ model: HAIKU, thinking: { type: 'enabled', budget_tokens } });
    const four = ['a', 'b', 'c', 'd'].map((value) => marked(value));
    const thought = { type: 'thinking', thinking: '', signature: 'forged' };
    const cases = [
      ...['temperature', 'top_p', 'top_k', 'other'].map((field) => [field, { [field]: 1 }, /Extra inputs/]),
      ['an unknown message field', { messages: [{ ...hi, id: 1 }] }, /^messages.0.id: Extra/],
      ['an unknown block field', { messages: [user(text('a', { id: 1 }))] }, /content.0.id: Extra/],
      ['an unknown tool field', { tools: [{ ...READ, run: 1 }] }, /^tools.0.run: Extra/],
      ['a beta field without its header', { thinking: DROP_BLOCKS }, /block_binding: Extra/],
      ['an unknown model', { model: 'claude-nothing' }, /^model: claude-nothing/, 404],
      ['disabled thinking on Sonnet', { thinking: { type: 'disabled' } }, /disabled" is not supported/],
      ['between_tools on Sonnet 5.6', { thinking: { type: 'between_tools' } }, /not supported/],
      ['a thinking budget on Sonnet', { ...enabled(1024), model: 'claude-sonnet-5-6' }, /not supported/],
      ['adaptive thinking on Haiku 4.5', { model: HAIKU, thinking: { type: 'adaptive' } }, /not supported/],
      ['a small thinking budget', enabled(1023), /budget_tokens/],
      ['a thinking budget of max_tokens', enabled(2000), /must be greater/],
      ['effort on Haiku 4.5', { model: HAIKU, output_config: { effort: 'low' } }, /effort/],
      ['an unknown effort', { output_config: { effort: 'huge' } }, /^output_config.effort/],
      ['forced tool use', { tools: [READ], tool_choice: { type: 'any' } }, /forced tool use/],
      ['forcing a missing tool', { model: HAIKU, tool_choice: { type: 'tool', name: 'X' } }, /not found/],
      ['max_tokens over the limit', { model: HAIKU, max_tokens: 64_001 }, /64001 > 64000/],
      ['a streamed warm-up', { max_tokens: 0 }, /max_tokens: 0/],
      ['no messages', { messages: [] }, /at least one/],
      ['too many messages', { messages: Array(100_001).fill(hi) }, /100000/],
      ['prefill', afterHi(assistant(text('a'))), /prefill/],
      ['a turn that ends in thinking', afterHi(assistant(thought), hi), /final block/],
      ['a forged signature', afterHi(assistant(thought, text('a')), hi), /Invalid `signature`/],
      ['a mark on thinking', afterHi(assistant({ ...thought, cache_control: MARK }), hi), /cache_control: Extra/],
      ['a document from the assistant', afterHi(assistant({ type: 'document', source: {} }), hi), /content.0.type/],
      ['citations on user text', { messages: [user(text('a', { citations: [{}] }))] }, /citations/],
      ['a system message first', { messages: [instruction, hi] }, /must follow a user turn/],
      ['a system message between user turns', afterHi(instruction, hi), /must follow a user turn/],
      ['a system message on Haiku 4.5', { model: HAIKU, ...afterHi(instruction) }, /not supported/],
      ['a call with no result', answered(text('a')), /^messages.1: `tool_use` ids were found without/],
      ['one result for two calls', afterHi(assistant(use('a'), use('b')), user(result('a'))), /after: b/],
      ['text before a result', answered(text('a'), result('a')), /ids were found without/],
      ['a result with no call', { messages: [user(result('a'))] }, /unexpected `tool_use_id`/],
      ['two results for a call', answered(result('a'), result('a')), /unexpected `tool_use_id`/],
      ['duplicate call ids', afterHi(assistant(use('a'), use('a')), user(result('a'))), /unique/],
      ['an empty error', answered(result('a', { is_error: true, content: '' })), /cannot be empty/],
      ['status with is_error', answered(result('a', { status: 'failed', is_error: true })), /exclusive/],
      ['a running result with no wait tool', answered(result('a', { status: 'running' })), /`wait` tool/],
      ['empty text', { messages: [user(text(''))] }, /must be non-empty/],
      ['empty text in a result', answered(result('a', { content: [text('')] })), /must be non-empty/],
      ['blank text', { messages: [{ role: 'user', content: ' \n' }] }, /non-whitespace/],
      ['empty content', afterHi(assistant(), hi), /non-empty content/],
      ['a lone surrogate', { system: '😀'.slice(0, 1) }, /surrogate/],
      ['a dot in a tool name', { tools: [{ ...READ, name: 'a.b' }] }, /^tools.0.name/],
      ['duplicate tool names', { tools: [READ, READ] }, /unique/],
      ['a second tool called wait', { tools: [WAIT, { ...READ, name: 'wait' }] }, /unique/],
      ['a schema that is no object', { tools: [{ ...READ, input_schema: { type: 'array' } }] }, /input_schema.type/],
      ['five breakpoints', { system: [...four, marked('e')] }, /Found 5/],
      ['four breakpoints and the automatic one', { system: four, cache_control: MARK }, /Found 5/],
      ['two TTLs on the last block', { messages: [user(marked('a'))], cache_control: HOUR }, /ttl differs/],
      ['1h after 5m', { system: [marked('a'), marked('b', HOUR)] }, /must not come after/],
      ['a prompt over the window', { model: HAIKU, system: tokens(200_000) }, /too long: 200001 tokens/],
      ['a body over 32 MB', { system: tokens(8_000_000) }, /maximum allowed number of bytes/, 413],
    ];
    for (const [name, body, reason, status = 400] of cases) {
      it(name, async () => {
        await assert.rejects(send(body), { status, apiMessage: reason });
        assert.equal(api.rejections.length, 1);
        assert.deepEqual(api.requests, []);
      });
    }

    it('another API version or path', async () => {
      await assert.rejects(send({}, { headers: { 'anthropic-version': '2023-06-01' } }), { status: 400 });
      await assert.rejects(client().get('/v1/files'), { status: 404, type: 'not_found_error' });
    });

    it('a wrong key, without counting it as a rejection', async () => {
      const refused = client({ apiKey: 'wrong' }).messages.create(params());
      await assert.rejects(refused, { status: 401, type: 'authentication_error' });
      assert.deepEqual([api.requests, api.rejections], [[], []]);
    });

    it('with the message of a script that throws', async () => {
      api.script = () => assert.fail('off script');
      await assert.rejects(send(), { status: 400, apiMessage: 'off script' });
      assert.deepEqual(api.rejections, ['off script']);
    });
  });

  describe('accepts', () => {
    const running = answered(result('a', { status: 'running' })).messages;
    const cases = {
      'results split over messages': afterHi(assistant(use('a'), use('b')), user(result('b')), user(result('a')), hi),
      'an empty result': answered(result('a', { content: '' })),
      'a closing system message': afterHi(instruction),
      'prefill on Haiku 4.5': { model: HAIKU, ...afterHi(assistant(text('a'))) },
      'input and max_tokens that together pass the window': { model: HAIKU, system: tokens(199_000) },
      'a late async result': { tools: [WAIT], messages: [...running, assistant(text('a')), user(result('a'))] },
    };
    for (const [name, body] of Object.entries(cases)) it(name, () => send(body));

    it('any model as a gateway, with thinking only for Claude', async () => {
      await api.close();
      api = await startStandIn({ script: () => 'a', gateway: true });
      assert.deepEqual(types(await send({ model: 'other' })), ['text']);
      assert.deepEqual(types(await send({ model: 'anthropic/claude-opus-5-6' })), ['thinking', 'text']);
      await assert.rejects(send({ model: 'other', thinking: { type: 'adaptive' } }), { status: 400 });
      await assert.rejects(send({ model: 'other', output_config: { effort: 'low' } }), { status: 400 });
    });
  });

  describe('replies', () => {
    it('with thinking, text and calls, streamed or not', async () => {
      api.script = () => ({ thinking: 'Hmm.', text: 'Reading 😀 now.', calls: [call('Read', { path: 'a' })] });
      const deltas = [];
      const streamed = stream({ thinking: { type: 'adaptive', display: 'summarized' } });
      const shown = await streamed.on('text', (delta) => deltas.push(delta)).finalMessage();
      const hidden = await client().messages.create(params());
      assert.ok(deltas.length > 1);
      assert.deepEqual([shown.content[0].thinking, hidden.content[0].thinking], ['Hmm.', '']);
      for (const { content, stop_reason, usage } of [shown, hidden]) {
        assert.equal(content[1].text, 'Reading 😀 now.');
        assert.deepEqual([content[2].input, content[2].caller], [{ path: 'a' }, { type: 'direct' }]);
        assert.equal(stop_reason, 'tool_use');
        assert.deepEqual(usage, api.requests[0].usage);
      }
    });

    it('cut at max_tokens, even inside a call', async () => {
      api.script = () => [call('Write', { path: 'a', content: tokens(100) })];
      const { content, stop_reason, usage } = await send({ max_tokens: 30 });
      assert.deepEqual([stop_reason, usage.output_tokens, content[1].input], ['max_tokens', 30, { path: 'a' }]);
    });

    it('after showing the script the request', async () => {
      await send({ system: [text('a'), text('b')], tools: [READ], ...answered(result('a'), text('next')) });
      const { system, tools, first, last, results, turn, at, repliedAt, signal } = api.requests[0];
      assert.deepEqual([system, tools, first, last, turn], ['a\nb', ['Read'], 'hi', 'next', 1]);
      assert.deepEqual(results, [{ text: 'done', isError: false }]);
      assert.ok(repliedAt >= at && !signal.aborted);
    });
  });

  describe('preserved thinking', () => {
    let body;
    const step = async () => {
      const { content } = await send(body);
      body.messages.push(assistant(...content), user(result(content.at(-1).id)));
    };
    const blocks = (index) => body.messages[index].content;
    const unthink = (...turns) => turns.map((turn) => blocks(turn * 2 + 1).shift());
    const set = (target, fields) => () => Object.assign(target(), fields);
    const top = (fields) => set(() => body, fields);

    beforeEach(async () => {
      api.script = () => [call('Read', { path: 'a' })];
      body = { system: 'Be brief.', tools: [READ], messages: [user(text('a'), text('b'))] };
      for (let turn = 0; turn < 3; turn++) await step();
    });

    const valid = {
      appending: () => body.messages.push(hi),
      'a cache mark': set(() => blocks(2)[0], { cache_control: MARK }),
      'other settings': top({ output_config: { effort: 'max' }, max_tokens: 99, tool_choice: { type: 'none' } }),
      'another model': top({ model: 'claude-opus-5-6' }),
      'a deferred tool': top({ tools: [READ, { ...READ, name: 'Late', defer_loading: true }] }),
      'splitting a message': () => body.messages.splice(0, 1, { role: 'user', content: 'a' }, user(text('b'))),
      'dropping the caller': () => delete blocks(1)[1].caller,
      'removing the first thinking': () => unthink(0),
      'removing the last thinking': () => unthink(2),
      'removing all thinking': () => unthink(0, 1, 2),
    };
    for (const [name, change] of Object.entries(valid)) {
      it(`survives ${name}`, async () => {
        change();
        await step();
        await step();
      });
    }

    const invalid = {
      'an edited message': set(() => blocks(0)[0], { text: 'c' }),
      'a deleted turn': () => body.messages.splice(1, 2),
      'another system prompt': top({ system: 'Be long.' }),
      'an edited tool': top({ tools: [{ ...READ, description: 'Reads.' }] }),
      'a shortened result': set(() => blocks(2)[0], { content: 'd' }),
      'a changed input': set(() => blocks(1)[1], { input: {} }),
      'an added reminder': () => blocks(2).push(text('Remember.')),
      'removing thinking from the middle': () => unthink(1),
      'putting thinking back': async () => {
        const [removed] = unthink(0);
        await step();
        blocks(1).unshift(removed);
      },
    };
    for (const [name, change] of Object.entries(invalid)) {
      it(`is broken by ${name}`, async () => {
        await change();
        await assert.rejects(send(body), { apiMessage: /^messages.\d.content.0: .* a different conversation/ });
      });
    }

    it('is broken by edited thinking', async () => {
      blocks(5)[0].thinking = 'other';
      await assert.rejects(send(body), { apiMessage: /Invalid `signature`/ });
    });

    it('is dropped on request', () =>
      send(
        { ...body, system: 'Be long.', thinking: DROP_BLOCKS },
        { headers: { 'anthropic-beta': 'thinking-binding-controls-2026-08-01' } },
      ));
  });

  describe('the prompt cache', () => {
    const base = { system: [marked(tokens(600))], messages: [user(text(tokens(100)))], cache_control: MARK };
    const longer = (count) => ({ messages: [...base.messages, ...Array(count).fill(hi)] });
    const split = (usage) => [usage.cache_read_input_tokens, usage.cache_creation_input_tokens, usage.input_tokens];
    const cost = async (body) => split((await send({ ...base, ...body })).usage);

    // What is read, written and left uncached by a request that follows `base`.
    const cases = [
      ['the same prompt', {}, [700, 0, 0]],
      ['19 more blocks', longer(19), [700, 19, 0]],
      ['20 more blocks', longer(20), [600, 120, 0]],
      ['no mark on the messages', { cache_control: null }, [600, 0, 100]],
      ['no marks', { system: tokens(600), cache_control: null }, [0, 0, 700]],
      ['another effort', { output_config: { effort: 'low' } }, [600, 100, 0]],
      ['another model', { model: 'claude-opus-5-6' }, [0, 700, 0]],
      ['a prompt under the minimum', { model: HAIKU }, [0, 0, 700]],
    ];
    for (const [name, body, expected] of cases) {
      it(`prices ${name}`, async () => {
        assert.deepEqual(await cost(), [0, 700, 0]);
        assert.deepEqual(await cost(body), expected);
      });
    }

    it('writes only at breakpoints', async () => {
      await cost({ system: tokens(600) });
      assert.deepEqual(await cost({ messages: [hi] }), [0, 601, 0]);
    });

    it('adds the last output and the new blocks to the last prompt', async () => {
      api.script = () => ({ text: 'Reading.', calls: [call('Read', { path: 'é' })] });
      const { content, usage } = await send(base);
      const messages = [...base.messages, assistant(...content), user(result(content[2].id))];
      assert.deepEqual(await cost({ messages }), [700, usage.output_tokens + 1, 0]);
    });

    it('expires entries that no hit refreshed', async () => {
      const body = { ...base, system: [marked(tokens(600), HOUR)] };
      const { usage } = await send(body);
      assert.deepEqual(usage.cache_creation, { ephemeral_1h_input_tokens: 600, ephemeral_5m_input_tokens: 100 });
      const reads = [];
      for (const minutes of [4, 4, 6, 61]) {
        api.advanceClock(minutes * 60_000);
        reads.push((await cost(body))[0]);
      }
      assert.deepEqual(reads, [700, 700, 600, 0]);
    });

    it('hides an entry until the response that writes it has begun', async () => {
      let during;
      api.script = async () => {
        api.script = () => 'second';
        during = await cost();
        return 'first';
      };
      await cost();
      assert.deepEqual(during, [0, 700, 0]);
    });
  });

  describe('injects', () => {
    afterEach(() => assert.deepEqual(api.rejections, []));

    const early = [
      [{ status: 500 }, { status: 500, type: 'api_error' }],
      [{ status: 529 }, { status: 529, type: 'overloaded_error' }],
      [
        { status: 429, errorCode: 'enforced_spend_limit_reached', message: 'Spent.' },
        { type: 'rate_limit_error', errorCode: 'enforced_spend_limit_reached', apiMessage: 'Spent.' },
      ],
      [{ status: 429, headers: { 'retry-after': '7' } }, (error) => error.headers.get('retry-after') === '7'],
      ['refuse', Anthropic.APIConnectionError],
    ];
    for (const [fault, expected] of early) {
      it(`${JSON.stringify(fault)}, unbilled`, async () => {
        api.script = () => ({ fault });
        await assert.rejects(send(), expected);
        assert.equal(api.requests[0].usage.input_tokens, 0);
      });
    }

    const midStream = [
      ['error-event', { status: undefined, type: 'overloaded_error' }],
      ['reset', Anthropic.APIConnectionError],
      ['no-stop', (error) => error.constructor === Anthropic.AnthropicError],
      ['silent', Anthropic.APIConnectionTimeoutError, { streamIdleTimeout: 300 }],
    ];
    for (const [fault, expected, options] of midStream) {
      it(`${fault} after part of the text, which is billed`, async () => {
        api.script = () => ({ text: tokens(24), fault });
        let seen = '';
        const cut = stream({ model: HAIKU }, options).on('text', (_, all) => {
          seen = all;
        });
        await assert.rejects(cut.finalMessage(), expected);
        assert.deepEqual([seen, api.requests[0].usage.output_tokens], [tokens(12), 12]);
      });
    }

    it('delays, and stops when the client hangs up', async () => {
      api.script = () => ({ text: tokens(1000), chunkDelayMs: 50 });
      const slow = stream({ model: HAIKU }).on('text', () => slow.abort());
      await assert.rejects(slow.finalMessage(), Anthropic.APIUserAbortError);
      const [{ signal, usage }] = api.requests;
      if (!signal.aborted) await once(signal, 'abort');
      await new Promise(setImmediate);
      assert.ok(usage.output_tokens > 0 && usage.output_tokens < 1000);
    });
  });
});
