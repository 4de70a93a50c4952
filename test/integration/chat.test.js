import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { closeHosts, openHost } from '../rig/host.js';
import { put } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const read = call('Read', { file_path: 'a.txt' });
const echo = ({ results }) => results.map(({ text }) => text).join('\n');

describe('the chat', () => {
  afterEach(closeHosts);

  it('streams thinking and text from the current Sonnet', async () => {
    const rig = await openHost({
      script: () => ({ thinking: 'Let me think.', text: 'Here is a longer answer, in several pieces.' }),
    });
    const deltas = [];
    rig.host.chats.current.transcript.listeners.add((event) => event.type === 'delta' && deltas.push(event));
    assert.equal(await rig.api.chat('Hi'), 'Here is a longer answer, in several pieces.');
    assert.ok(deltas.filter(({ kind }) => kind === 'text').length > 1);
    assert.deepEqual(
      rig.view().items.map(({ kind }) => kind),
      ['user', 'thinking', 'text'],
    );
    assert.equal(rig.model.requests[0].body.model, 'claude-sonnet-5-6');
  });

  it('reads the whole of the last prompt from the cache, even after a wide batch of calls or a reload', async () => {
    const rig = await openHost({ script: parts({ Hi: [[read], Array(40).fill(read), 'One.', 'Two.'] }) });
    await rig.api.chat('Hi');
    await rig.reload();
    await rig.api.chat('Again');
    const bills = rig.model.requests.map(({ usage }) => usage);
    for (let i = 1; i < 4; i++) {
      assert.equal(
        bills[i].cache_read_input_tokens,
        bills[i - 1].cache_read_input_tokens + bills[i - 1].cache_creation_input_tokens,
      );
    }
    assert.ok(bills[1].cache_read_input_tokens > 1000);
  });

  it('shows after a reload what it showed before', async () => {
    const rig = await openHost({
      script: parts({
        Hi: [[read, call('Edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' })], 'Done.'],
      }),
    });
    await rig.api.chat('Hi \ud83d');
    const before = rig.view();
    await rig.reload();
    assert.deepEqual(rig.view(), before);
    rig.host.chats.show();
    await rig.reload();
    assert.deepEqual(rig.view().items, []);
    rig.host.chats.show(rig.host.chats.list()[0].id);
    assert.deepEqual(rig.view(), before);
  });

  it('answers messages that are sent together one by one', async () => {
    const { api } = await openHost({ script: ({ last }) => `Re ${last.at(-1)}` });
    assert.deepEqual(await Promise.all(['a', 'b', 'c'].map(api.chat)), ['Re a', 'Re b', 'Re c']);
  });

  it('applies the calls of one reply in order', async () => {
    const edit = (old_string, new_string) => call('Edit', { file_path: 'a.txt', old_string, new_string });
    const { api } = await openHost({
      script: parts({ Hi: [[read, edit('one', 'two'), edit('two', 'three'), read], echo] }),
    });
    assert.equal(await api.chat('Hi'), '1\tone\nChanged a.txt.\nChanged a.txt.\n1\tthree');
  });

  it('shows the diff before it edits, and keeps what the user changes meanwhile', async () => {
    const rig = await openHost({
      manual: true,
      script: parts({ Hi: [[call('Edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' })], echo] }),
    });
    const reply = rig.api.chat('Hi');
    const { id, action } = await until(() => rig.asked[0]);
    assert.deepEqual(action, { kind: 'edit', given: 'a.txt', path: 'a.txt', diff: '@@ line 1 @@\n-one\n+two\n' });
    assert.equal(rig.read('a.txt'), 'one\n');
    put(rig.folder, { 'a.txt': 'mine\none\n' });
    rig.host.approvals.answer(id, { allowed: true });
    await reply;
    assert.equal(rig.read('a.txt'), 'mine\ntwo\n');
  });

  for (const [permissionMode, asked, changed] of [
    ['ask', ['edit', 'command'], true],
    ['acceptEdits', ['command'], true],
    ['readOnly', [], false],
  ]) {
    it(`follows permissionMode ${permissionMode}`, async () => {
      const calls = [call('Write', { file_path: 'b', content: 'x' }), call('Bash', { command: 'touch c' })];
      const rig = await openHost({ settings: { permissionMode }, script: parts({ Hi: [calls, echo] }) });
      await rig.api.chat('Hi');
      assert.deepEqual(
        rig.asked.map(({ action }) => action.kind),
        asked,
      );
      assert.deepEqual(
        ['b', 'c'].map((name) => existsSync(join(rig.folder, name))),
        [changed, changed],
      );
    });
  }

  it('does not run a call that the output limit cut off', async () => {
    const cut = [call('Write', { file_path: 'a.txt', content: 'x'.repeat(5000) })];
    const rig = await openHost({ settings: { maxOutputTokens: 500 }, script: parts({ Hi: [cut, echo] }) });
    assert.match(await rig.api.chat('Hi'), /^Not run: your reply was cut off/);
    assert.equal(rig.read('a.txt'), 'one\n');
  });

  it('goes on after an empty reply, a refusal and bad tool input', async () => {
    const replies = [{ text: '' }, { text: 'I will', stopReason: 'refusal' }, [call('Read', { path: 3 })], echo];
    const { api, view } = await openHost({
      script: (request) => ((reply) => (typeof reply === 'function' ? reply(request) : reply))(replies.shift()),
    });
    assert.equal(await api.chat('One'), '');
    assert.match(view().items.at(-1).ending.reason, /without a reply/);
    await assert.rejects(api.chat('Two'), /declined/);
    assert.match(await api.chat('Three'), /Invalid Read input. file_path/);
  });

  it('joins a reply that the output limit cut, and survives half a surrogate pair in a call', async () => {
    const replies = [[call('Grep', { pattern: 'a\ud83d' })], { text: 'hello wo', stopReason: 'max_tokens' }, 'rld'];
    const { api } = await openHost({ script: () => replies.shift() });
    assert.equal(await api.chat('Hi'), 'hello world');
  });

  it("does not write over a file of the user's that it has not read", async () => {
    const write = call('Write', { file_path: 'a.txt', content: 'two\n' });
    const { api } = await openHost({ script: parts({ Hi: [[write, read, write], echo] }) });
    assert.match(await api.chat('Hi'), /^The file holds text that you have not seen.*\nChanged a.txt.$/s);
  });

  it('says so when the address is a web page', async () => {
    const server = createServer((_, response) =>
      response.writeHead(200, { 'content-type': 'text/html' }).end('<html>'),
    );
    await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
    const { api } = await openHost({ script: () => '', baseUrl: `http://127.0.0.1:${server.address().port}` });
    await assert.rejects(api.chat('Hi'), /answered with text\/html.*baseUrl/).finally(() => server.close());
  });

  it('works through a gateway, with any model id and either form of its address', async () => {
    const rig = await openHost({
      gateway: true,
      settings: { model: 'qwen/coder:7b' },
      script: ({ turn }) => (turn ? 'Done.' : [read]),
    });
    for (const end of ['/', '/v1', '/v1/messages']) {
      rig.options.baseUrl = rig.model.url + end;
      assert.equal(await rig.api.chat('Hi'), 'Done.');
    }
  });

  it('sends every Claude model the thinking that it takes', async () => {
    const rig = await openHost({ script: ({ results }) => (results.length ? 'Done.' : [read]) });
    for (const model of [
      'claude-opus-5-6',
      'claude-haiku-4-5',
      'claude-haiku-5-5',
      'claude-sonnet-4-6',
      'claude-fable-5-2',
    ]) {
      rig.options.settings.model = model;
      assert.equal(await rig.api.chat('Hi'), 'Done.');
    }
  });

  it('drops thinking that the service no longer accepts, and goes on', async () => {
    const message = 'messages.1.content.0: Invalid `signature` in `thinking` block.';
    const replies = ['One.', { fault: { status: 400, message } }, 'Two.', 'Three.'];
    const rig = await openHost({ script: () => replies.shift() });
    for (const expected of ['One.', 'Two.', 'Three.']) assert.equal(await rig.api.chat('Hi'), expected);
    assert.deepEqual(rig.model.requests[2].body.messages[1].content, [{ type: 'text', text: 'One.' }]);
  });

  it('takes no header from the environment', async () => {
    process.env.ANTHROPIC_CUSTOM_HEADERS =
      'authorization: Bearer other\nX-Other-Secret: s\nanthropic-version: 2023-06-01';
    try {
      const rig = await openHost({ script: () => 'Done.' });
      await rig.api.chat('Hi');
      const { authorization, 'x-other-secret': other, 'anthropic-version': version } = rig.model.requests[0].headers;
      assert.deepEqual([authorization, other, version], [`Bearer ${DUMMY_KEY}`, undefined, '2026-10-21']);
    } finally {
      delete process.env.ANTHROPIC_CUSTOM_HEADERS;
    }
  });

  it('tells the main agent what became of a proposal', async () => {
    const rig = await openHost({
      script: parts({
        Hi: [[call('Agent', { prompt: 'CHILD' })], echo, ({ last }) => last],
        CHILD: [[call('Write', { file_path: 'b', content: 'x\n' })], 'Done.'],
      }),
    });
    assert.match(await rig.api.chat('Hi'), /A proposal of 1 file is waiting for the user.*b \(\+1 -0\)/);
    await rig.api.accept((await rig.api.listRuns())[0].id);
    assert.match(await rig.api.chat('Next'), /was accepted/);
  });
});
