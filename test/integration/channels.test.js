// One contract, which each service passes from its minified bundle.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect, promisify } from 'node:util';
import fc from 'fast-check';
import { services } from '../../src/channels/services.ts';
import { until } from '../rig/script.js';
import { markdowns } from '../stand-in/chat-markdown.js';
import { bundleOf, SCENES, withScene } from '../stand-in/chat-scene.js';

/** One test for each service. They mostly wait, so the four run side by side. */
function each(title, test, options) {
  const runs = new Map();
  const start = (name) =>
    withScene(name, test, options).then(
      () => undefined,
      (error) => error,
    );
  describe(title, () => {
    before(() => {
      for (const name of Object.keys(SCENES)) runs.set(name, start(name));
    });
    after(() => Promise.all(runs.values()));
    for (const name of Object.keys(SCENES)) it(name, async () => assert.ifError(await runs.get(name)));
  });
}

const isPermanent = (error) => error.isPermanent === true;
const isPassing = (error) => error instanceof Error && !error.isPermanent;

describe('a channel', () => {
  each(
    'tests credentials without taking a message, and names no secret',
    async ({ name, service, module, options, ann }) => {
      const { fields } = services().find((row) => row.name === name);
      for (const field of fields) assert.match(service.credentials[field.name] ?? '', field.shape);
      service.say({ userId: ann, text: 'waiting' });
      const waiting = service.unacknowledged();
      assert.equal(await module.testCredentials(options), service.botName);
      assert.equal(service.unacknowledged(), waiting);
      for (const field of fields.filter(({ isSecret }) => isSecret)) {
        const test = (value) =>
          module.testCredentials({ ...options, credentials: { ...service.credentials, [field.name]: value } });
        const wrong = `${service.credentials[field.name]}x`;
        await assert.rejects(test(wrong), (error) => isPermanent(error) && /refused/.test(error.message));
        await assert.rejects(test('two\nlines'), /malformed/);
      }
      await service.close();
      await assert.rejects(module.testCredentials(options), (error) => {
        for (const secret of Object.values(service.credentials))
          assert.ok(!inspect(error, { depth: 9 }).includes(secret));
        return isPassing(error);
      });
    },
  );

  each(
    'passes on what people say to the bot, and nothing else',
    async ({ name, service, channel, got, states, ann, bob, group }) => {
      await channel.connect();
      for (const kind of ['bot', 'own', 'edit', 'service']) {
        for (const groupId of [undefined, group]) service.say({ userId: ann, text: kind, groupId, kind });
      }
      const typed = 'a < b && c > d &lt; 你好 👩‍👩‍👧\nsee main.py or https://example.com/?a=1&b=2';
      const { commandPrefix } = services().find((row) => row.name === name);
      service.say({ userId: ann, text: 'among ourselves', groupId: group, kind: 'aside' });
      service.say({ userId: ann, text: typed });
      service.say({ userId: bob, text: 'in the group', groupId: group });
      service.say({ userId: bob, text: 'a reply', groupId: group, kind: 'reply' });
      service.say({ userId: bob, text: `${commandPrefix}stop now`, groupId: group });
      service.say({ userId: bob, text: '', groupId: group });
      service.say({ userId: ann, text: '', kind: 'photo' });
      await until(() => got.length >= 6 && service.unacknowledged() === 0);
      assert.match(got.pop().text, /^\[(photo|file|image), with no text\]$/);
      assert.deepEqual(
        got.map((message) => [message.channel, message.userId, message.groupId, message.text]),
        [
          [name, ann, undefined, typed],
          [name, bob, group, 'in the group'],
          [name, bob, group, 'a reply'],
          [name, bob, group, '/stop now'],
          [name, bob, group, '[a mention, with no text]'],
        ],
      );
      assert.equal(new Set(got.map(({ id }) => id)).size, 5);
      assert.deepEqual(states, [{ status: 'connecting' }, { status: 'connected', detail: service.botName }]);
    },
  );

  each(
    'stores one message at a time, in order, and only then acknowledges',
    async ({ name, service, channel, ann }) => {
      const [steps, gate] = [[], new AbortController()];
      channel.onMessage(async ({ text }) => {
        steps.push(`start ${text}`);
        await until(() => gate.signal.aborted);
        await sleep(text % 3);
        steps.push(`end ${text}`);
      });
      await channel.connect();
      const texts = Array.from({ length: 30 }, (_, at) => String(at));
      for (const text of texts) service.say({ userId: ann, text });
      await until(() => steps.length > 0);
      await sleep(100);
      if (name !== 'discord') assert.equal(service.unacknowledged(), 30);
      gate.abort();
      await until(() => steps.length >= 60 && service.unacknowledged() === 0);
      assert.deepEqual(
        steps,
        texts.flatMap((text) => [`start ${text}`, `end ${text}`]),
      );
    },
  );

  each(
    'is given a message again, under the same id, when storing it failed',
    async ({ service, channel, ann }) => {
      const tries = [];
      channel.onMessage(async (message) => {
        if (tries.push(message) === 2) throw new Error('The disk is full.');
      });
      await channel.connect();
      for (const text of ['kept', 'refused']) service.say({ userId: ann, text });
      await until(() => tries.length >= 3 && service.unacknowledged() === 0);
      assert.deepEqual(
        tries.map(({ text }) => text),
        ['kept', 'refused', 'refused'],
      );
      assert.deepEqual(tries[2], tries[1]);
    },
    { ackDeadlineMs: 700 },
  );

  each('gives a press as a message from whoever pressed', async ({ service, channel, got, ann, bob, group }) => {
    const buttons = Array.from({ length: 7 }, (_, at) => ({ label: `Button ${at}`, command: `/approve ${at % 6}` }));
    buttons.push({ label: '<at user_id="all">'.repeat(9), command: 'é'.repeat(32) });
    await channel.connect();
    await channel.sendMessage(group, `${'word '.repeat(3000)}May I?`, { isGroup: true, buttons });
    assert.deepEqual(
      service.sent.filter((message) => message.buttons.length > 0),
      [service.sent.at(-1)],
    );
    await channel.sendMessage(ann, 'May I?', { buttons });
    service.press({ userId: bob, groupId: group, label: 'Button 1' });
    service.press({ userId: bob, groupId: group, label: 'Button 1' });
    service.press({ userId: ann, command: 'é'.repeat(32) });
    await until(() => got.length >= 3 && service.unacknowledged() === 0);
    assert.deepEqual(
      got.map(({ userId, groupId, text }) => [userId, groupId, text]),
      [
        [bob, group, '/approve 1'],
        [bob, group, '/approve 1'],
        [ann, undefined, 'é'.repeat(32)],
      ],
    );
    assert.equal(new Set(got.map(({ id }) => id)).size, 3);
    await assert.rejects(
      channel.sendMessage(ann, 'No', { buttons: [{ label: 'a', command: 'é'.repeat(33) }] }),
      isPermanent,
    );
  });

  each('converts Markdown, and writes to a person it has never heard from', async ({ service, channel, ann }) => {
    const code = 'if (a < b && c) {\n  return `@everyone *x*`;\n}';
    await channel.sendMessage(
      ann,
      `A **bold** [link](https://example.com/a_b?c=1&d=2), snake_case_name, 2 * 3 * 4 <b>\n\n- one\n- two\n\n\`\`\`js\n${code}\n\`\`\``,
    );
    const [{ to, isGroup, text, bold, links, code: blocks }] = service.sent;
    assert.deepEqual(
      { to, isGroup, text, bold, links, blocks },
      {
        to: ann,
        isGroup: false,
        text: `A bold link, snake_case_name, 2 * 3 * 4 <b>\n\n• one\n• two\n${code}`,
        bold: ['bold'],
        links: ['https://example.com/a_b?c=1&d=2'],
        blocks: [code],
      },
    );
  });

  each('pings nobody and loads nothing', async ({ service, channel, group }) => {
    const pings = '@someone @everyone @here <!channel> <@U123> <@&1> <at user_id="all">all</at>';
    const more = '@**split**name [me](tg://user?id=1) ![cat](https://example.com/cat.png) [dev](http://localhost:3000)';
    await channel.sendMessage(group, `${pings} ${more}`, { isGroup: true });
    assert.ok(service.sent[0].text.startsWith(pings));
    assert.match(service.sent[0].text, /me \(`?tg:\/\/user\?id=1`?\) cat \(https:\/\/example.com\/cat.png\)/);
    await channel.sendMessage(group, '@name '.repeat(400), { isGroup: true });
  });

  each('has any Markdown accepted, each part as one message', async ({ service, channel, ann }) => {
    for (const markdown of ['', ' \n', '```\n```', '\ud83d', ...fc.sample(markdowns, { seed: 7, numRuns: 60 })]) {
      const [parts, before] = [channel.split(markdown), service.sent.length];
      for (const part of parts) await channel.sendMessage(ann, part);
      assert.equal(service.sent.length - before, parts.length);
    }
  });

  each(
    'splits long text, keeping code in blocks, graphemes whole and messages apart',
    async ({ service, channel, ann }) => {
      const code = Array.from({ length: 700 }, (_, at) => `  line_${at} = a < b && "*";`).join('\n');
      const family = '👩‍👩‍👧‍👦';
      await Promise.all([
        channel.sendMessage(ann, `\`\`\`py\n${code}\n\`\`\``),
        channel.sendMessage(ann, family.repeat(1200)),
      ]);
      const blocks = service.sent.flatMap((message) => message.code);
      assert.ok(blocks.length > 1);
      assert.equal(blocks.join('\n'), code);
      const rest = service.sent.slice(blocks.length).map(({ text }) => text);
      assert.ok(rest.length > 1 && rest.every((text) => text.startsWith(family) && text.endsWith(family)));
      assert.equal(rest.join(''), family.repeat(1200));
    },
  );

  each('waits out a 429, but not for ever', async ({ service, channel, ann }) => {
    service.rateLimit(1);
    await channel.sendMessage(ann, 'after a wait');
    service.rateLimit(3600);
    await assert.rejects(
      channel.sendMessage(ann, 'much later'),
      (error) => isPassing(error) && error.retryAfterMs >= 3_600_000,
    );
    assert.deepEqual(
      service.sent.map(({ text }) => text),
      ['after a wait'],
    );
  });

  each('tells failures that will mend from those that will not', async ({ name, service, channel, ann, bob }) => {
    service.block(bob);
    await assert.rejects(channel.sendMessage(bob, 'hello'), isPermanent);
    service.set({ isDown: true });
    await assert.rejects(channel.sendMessage(ann, 'hello'), isPassing);
    service.set({ isDown: false });
    for (const key of ['first', 'first', 'second']) await channel.sendMessage(ann, 'hello', { key });
    assert.equal(service.sent.length, ['discord', 'feishu'].includes(name) ? 2 : 3);
  });

  each('shows progress in one message, throttled, and removes it', async ({ service, channel, ann, bob }) => {
    service.block(bob);
    await channel.showProgress(bob, 'Nobody sees this');
    for (let step = 1; step <= 50; step++) await channel.showProgress(ann, `Reading *.ts for @name, ${step}`);
    await until(() => service.sent[0]?.edits > 0);
    await channel.showProgress(ann, undefined);
    await until(() => service.sent[0].isDeleted);
    assert.deepEqual(
      service.sent.map(({ text, edits }) => [text, edits]),
      [['Reading *.ts for @name, 50', 1]],
    );
  });

  each(
    'comes back after a dropped socket and an outage, missing nothing',
    async ({ name, service, channel, got, states, ann }) => {
      await channel.connect();
      service.say({ userId: ann, text: 'before' });
      await until(() => got.length === 1 && service.unacknowledged() === 0);
      service.set({ isDown: true });
      service.drop();
      service.say({ userId: ann, text: 'meanwhile' });
      await until(() => states.filter(({ status }) => status === 'reconnecting').length === 2);
      service.set({ isDown: false });
      await until(() => got.length >= 2 && states.at(-1).status === 'connected');
      assert.deepEqual(
        got.map(({ text }) => text),
        ['before', 'meanwhile'],
      );
      if (name === 'discord') assert.deepEqual([service.gateway.identifies, service.gateway.resumes], [1, 1]);
    },
    { ackDeadlineMs: 1000 },
  );

  each('fails, and stops trying, once its token is refused', async ({ service, channel, states }) => {
    await channel.connect();
    await until(() => service.listeners() === 1);
    service.set({ isRevoked: true });
    service.drop();
    await until(() => states.at(-1).status === 'failed');
    assert.match(states.at(-1).detail, /refused/);
    await assert.rejects(channel.connect(), isPermanent);
  });

  each('gives up calls in flight when it is disconnected', async ({ service, channel, ann }) => {
    service.set({ isStalled: true });
    const calls = [channel.connect(), channel.sendMessage(ann, 'hello')].map((call) => assert.rejects(call, isPassing));
    await sleep(50);
    await Promise.all([channel.disconnect(), ...calls]);
  });

  each('leaves no socket or timer, and prints nothing', async ({ name, service, options, ann }) => {
    const script = `(async () => {
      const channel = require(process.argv[1]).createChannel(JSON.parse(process.argv[2]));
      await channel.connect();
      await channel.showProgress('${ann}', 'Working');
      await channel.sendMessage('${ann}', 'hello');
      await channel.disconnect();
      setTimeout(() => console.log('kept alive by', process.getActiveResourcesInfo()), 1500).unref();
    })()`;
    const args = ['-e', script, bundleOf(name), JSON.stringify(options)];
    assert.deepEqual(
      { ...(await promisify(execFile)(process.execPath, args, { timeout: 20_000 })) },
      { stdout: '', stderr: '' },
    );
    assert.ok(service.sent.some(({ text }) => text === 'hello'));
  });
});
