// What is peculiar to one service.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http, { createServer } from 'node:http';
import { mock } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import TelegramServer from 'telegram-test-api';
import { CALL_TIMEOUT_MS } from '../../src/channels/calls.ts';
import { until } from '../rig/script.js';
import { load, withScene } from '../stand-in/chat-scene.js';

describe('Telegram', () => {
  it('says that another program is polling', () =>
    withScene('telegram', async ({ service, module, options, channel, states }) => {
      await channel.connect();
      await until(() => service.listeners() === 1);
      const rival = module.createChannel(options);
      await rival.connect();
      await until(() => states.at(-1).status === 'reconnecting').finally(rival.disconnect);
      assert.match(states.at(-1).detail, /Another program is polling/);
    }));

  it("takes what was said while it was away, but not another bot's commands", () =>
    withScene('telegram', async ({ service, channel, got, ann, group }) => {
      for (const text of ['/stop@other_bot', '@offshoot_bot_two hello', 'so, @OFFSHOOT_bot what now?']) {
        service.say({ userId: ann, groupId: group, kind: 'aside', text });
      }
      await channel.connect();
      await until(() => service.unacknowledged() === 0);
      assert.deepEqual(
        got.map(({ text }) => text),
        ['so, what now?'],
      );
    }));

  it('works against telegram-test-api', async () => {
    // It takes port 0 to mean its default.
    const probe = createServer().listen(0, '127.0.0.1');
    await once(probe, 'listening');
    const { port } = probe.address();
    await once(probe.close(), 'close');
    const server = new TelegramServer({ host: '127.0.0.1', port });
    await server.start();
    const options = { credentials: { token: '666:token' }, apiUrl: server.config.apiURL };
    const client = server.getClient('666:token', { userId: 7, chatId: 7, timeout: 5000 });
    const channel = load('telegram').createChannel(options);
    const got = [];
    channel.onMessage(async ({ userId, text }) => void got.push([userId, text]));
    try {
      assert.equal(await load('telegram').testCredentials(options), '@TestNameBot');
      await channel.connect();
      await client.sendMessage(client.makeMessage('hello'));
      await channel.sendMessage('7', 'May **I**?', { buttons: [{ label: 'Yes', command: '/approve 1' }] });
      const [{ message }] = (await client.getUpdates()).result;
      assert.deepEqual([message.text, message.entities], ['May I?', [{ type: 'bold', offset: 4, length: 1 }]]);
      await client.sendCallback(client.makeCallbackQuery(message.reply_markup.inline_keyboard[0][0].callback_data));
      await until(() => got.length === 2);
      assert.deepEqual(got, [
        ['7', 'hello'],
        ['7', '/approve 1'],
      ]);
    } finally {
      await channel.disconnect();
      await server.stop();
    }
  });
});

describe('Slack', () => {
  it('gives the two events of one mention the same id, on a socket that was refreshed', () =>
    withScene('slack', async ({ service, channel, got, states, ann, group }) => {
      await channel.connect();
      service.refresh();
      await until(() => states.filter(({ status }) => status === 'connected').length === 2);
      service.say({ userId: ann, groupId: group, text: 'hello', isEchoed: true });
      await until(() => got.length === 2);
      assert.deepEqual(got[0], got[1]);
    }));
});

for (const name of ['slack', 'feishu']) {
  describe(`${name}'s deadline`, () => {
    it('brings a message again, under the same id, when storing was too slow', () =>
      withScene(
        name,
        async ({ service, channel, ann }) => {
          const ids = [];
          channel.onMessage(({ id }) => sleep(ids.push(id) === 1 ? 300 : 0));
          await channel.connect();
          service.say({ userId: ann, text: 'slow' });
          await until(() => service.unacknowledged() === 0);
          assert.ok(ids.length > 1 && ids.every((id) => id === ids[0]));
        },
        { ackDeadlineMs: 200 },
      ));
  });
}

describe("the editor's proxy, which it adds to fetch and to Node's request,", () => {
  afterEach(() => mock.restoreAll());

  for (const name of ['slack', 'discord', 'feishu']) {
    it(`gets ${name}'s calls and its socket`, () =>
      withScene(name, async ({ channel }) => {
        const [fetch, request] = [mock.method(globalThis, 'fetch'), mock.method(http, 'request')];
        await channel.connect();
        assert.deepEqual([fetch.mock.callCount() > 0, request.mock.callCount()], [true, 1]);
      }));
  }

  it("is reported when it refuses Slack's socket", () =>
    withScene('slack', async ({ service, channel, states }) => {
      const { request } = http;
      mock.method(http, 'request', (...args) => {
        service.set({ isDown: true });
        return request(...args);
      });
      channel.connect().catch(() => {});
      const { detail } = await until(() => states.find(({ status }) => status === 'reconnecting'), 2000);
      assert.equal(detail, 'Slack: The socket was refused (401).');
    }));
});

describe('Discord', () => {
  afterEach(() => mock.reset());

  it('says so when no answer comes', async () => {
    const { testCredentials } = load('discord');
    mock.timers.enable({ apis: ['setTimeout'] });
    mock.method(globalThis, 'fetch', (_, { signal }) => once(signal, 'abort').then(() => signal.throwIfAborted()));
    const tested = testCredentials({ credentials: { token: 'a.b.c' }, apiUrl: 'http://127.0.0.1' }).catch(String);
    for (const ms of [CALL_TIMEOUT_MS - 1, 1]) {
      await new Promise(setImmediate);
      mock.timers.tick(ms);
    }
    assert.equal(await tested, 'Error: Discord: No answer came in time.');
  });

  it("does not take a proxy's refusal for Discord's", async () => {
    const proxy = createServer((_, response) => response.writeHead(403, { 'content-type': 'text/html' }).end('<p>No'));
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const options = { credentials: { token: 'a.b.c' }, apiUrl: `http://127.0.0.1:${proxy.address().port}` };
    const tested = load('discord')
      .testCredentials(options)
      .finally(() => proxy.close().closeAllConnections());
    await assert.rejects(tested, /The answer \(403\) was not Discord's/);
  });

  it('starts a new session, after a pause, only when the old one is gone', () =>
    withScene('discord', async ({ service, channel, got, ann }) => {
      await channel.connect();
      service.forgetSession();
      service.drop();
      await until(() => service.gateway.identifies === 2);
      service.say({ userId: ann, text: 'hello' });
      await until(() => got.length === 1);
    }));

  it("keeps clear of the day's limit on sessions", () =>
    withScene('discord', async ({ service, channel, states }) => {
      service.gateway.sessionsLeft = 20;
      const connecting = assert.rejects(channel.connect(), /disconnected/);
      await until(() => /nearly used up/.test(states.at(-1).detail));
      await channel.disconnect();
      await connecting;
      assert.equal(service.gateway.identifies, 0);
    }));
});

describe('Feishu', () => {
  afterEach(() => mock.restoreAll());

  it("goes to Lark's domain when told to", async () => {
    const fetch = mock.method(globalThis, 'fetch', () => Promise.reject(new Error('Offline.')));
    for (const domain of ['', 'Lark']) {
      const credentials = { appId: 'cli_0123456789abcdef', appSecret: 'secret', domain };
      await assert.rejects(load('feishu').testCredentials({ credentials }), /Offline/);
    }
    const hosts = fetch.mock.calls.map((call) => new URL(call.arguments[0]).host);
    assert.deepEqual(hosts, ['open.feishu.cn', 'open.larksuite.com']);
  });

  it('signs in again when its access token has gone stale', () =>
    withScene('feishu', async ({ service, channel, ann }) => {
      await channel.sendMessage(ann, 'one');
      service.expireTokens();
      await channel.sendMessage(ann, 'two');
      assert.equal(service.sent.length, 2);
    }));
});
