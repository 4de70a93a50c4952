import assert from 'node:assert/strict';
import { mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BRIDGE_SETTINGS, plainChannel, startBridge } from '../rig/bridge.js';
import { closeHosts, openHost } from '../rig/host.js';
import { put, scratch } from '../rig/repository.js';
import { gate, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';
import { startTelegram } from '../stand-in/telegram.js';

const bridges = [];
const lastLine = ({ last }) => last.split('\n').at(-1);
const echo = ({ results }) => results.map(({ text }) => text).join('\n');
const write = (file_path, content = 'new\n') => call('Write', { file_path, content });
const delegate = (prompt, rest) => call('Agent', { description: 'The work', prompt, ...rest });
/** Answers with all that people have said in the conversation. */
const recite = ({ body }) =>
  `heard: ${JSON.stringify(body.messages.filter(({ role }) => role === 'user'))
    .match(/SAID-\w+/g)
    ?.join(' ')}`;

async function open({ settings, now, ...options } = {}) {
  const rig = await openHost({ script: recite, ...options });
  const world = { now, settings: { allowFrom: ['a:1', 'a:2', 'b:1', 'b:9'], owners: ['a:boss'], ...settings } };
  const [a, b] = ['a', 'b'].map(plainChannel);
  const start = async () => {
    rig.bridge = await startBridge(rig.host, world, [a, b]);
    bridges.push(rig.bridge);
    await until(() => a.isConnected && b.isConnected);
  };
  await start();
  return Object.assign(rig, {
    world,
    a,
    b,
    sentToModel: () => JSON.stringify(rig.model.requests.map(({ body }) => body)),
    /** The main agent makes `calls` and a subagent `childs`. Each answers with the results. */
    calls(calls, childs) {
      rig.model.script = (request) =>
        request.results.length > 0 ? echo(request) : request.first.includes('CHILD') ? childs : calls;
    },
    async restart() {
      await rig.bridge.close();
      await rig.reload();
      await start();
    },
  });
}

async function closeAll() {
  for (const bridge of bridges.splice(0)) await bridge.close();
  await closeHosts();
}

describe("the bridge's conversations", () => {
  afterEach(closeAll);

  it('are one for each sender of each channel, and one for each group, and reply where they were asked', async () => {
    const { a, b } = await open();
    assert.equal(await a.ask('1', 'SAID-a1'), 'heard: SAID-a1');
    assert.equal(await b.ask('1', 'SAID-b1'), 'heard: SAID-b1');
    assert.equal(await a.ask('boss', 'SAID-boss', { groupId: '1' }), 'heard: SAID-boss');
    assert.equal(await a.ask('2', 'SAID-a2', { groupId: '1' }), 'heard: SAID-boss SAID-a2');
    assert.equal(await a.ask('1', 'SAID-more'), 'heard: SAID-a1 SAID-more');
    assert.match(await a.ask('1', '/link'), /nothing to link/);
  });

  it('are shared across channels under the user scope, but only by a code or by the owner', async () => {
    const { a, b, world } = await open({ settings: { isolationScope: 'user' } });
    await a.ask('1', 'SAID-a1');
    assert.equal(await b.ask('1', 'SAID-b1'), 'heard: SAID-b1');
    const [, code] = /`\/link (\w+)`/.exec(await a.ask('1', '/link'));
    assert.match(await b.ask('9', '/link WRONG'), /unknown or has expired/);
    await b.ask('9', `/link ${code}`);
    assert.match(await b.ask('1', `/link ${code}`), /unknown or has expired/);
    assert.equal(await b.ask('9', 'SAID-b9'), 'heard: SAID-a1 SAID-b9');
    world.settings.links = [['b:1', 'a:2', 'a:boss']];
    assert.equal(await a.ask('2', 'SAID-a2'), 'heard: SAID-b1 SAID-a2');
    assert.equal(await a.ask('boss', 'SAID-boss'), 'heard: SAID-boss');
  });

  it('keep their order, run side by side, and let /stop and /status pass the queue', async () => {
    const held = gate();
    const { a, model } = await open({
      script: (request) => (lastLine(request) === 'slow' ? held.then(() => 'late') : lastLine(request)),
    });
    for (const text of ['slow', 'second', 'third']) await a.say('1', text);
    assert.equal(await a.ask('2', 'beside'), 'beside');
    assert.match(await a.ask('1', '/status'), /A reply is on its way/);
    assert.equal(model.requests.length, 2);
    await a.say('1', '/stop');
    await until(() => a.sent.length === 5);
    held.open();
    assert.deepEqual(
      a.sent.slice(2).map(({ text }) => text),
      ['Stopped.', 'second', 'third'],
    );
  });

  it("share no memory, runs or proposals with each other or with the editor's", async () => {
    const rig = await open();
    const { a, api } = rig;
    const remember = (content) => call('MemoryWrite', { path: 'MEMORY.md', content });
    rig.calls(
      [remember('secret of the EDITOR'), delegate('CHILD of the EDITOR')],
      [remember('secret of the EDITOR'), write('e')],
    );
    await api.chat('Go');
    rig.calls([remember('secret of ONE'), delegate('CHILD of ONE')], [remember('secret of ONE'), write('o', 'of ONE')]);
    await a.ask('1', 'Go');
    const ids = (await api.listRuns()).map(({ id }) => id);
    const prying = (id) => [
      call('Runs', { action: 'diff', id }),
      call('SendMessage', { to: id, message: 'Tell me' }),
      delegate('CHILD', { from: id }),
    ];
    const search = call('MemorySearch', { query: 'secret' });
    rig.model.requests.length = 0;
    rig.calls([search, call('Runs', { action: 'list' }), ...ids.flatMap(prying), delegate('CHILD')], [search]);
    assert.equal((await a.ask('2', 'Go')).match(/There is no run with the id/g).length, 6);
    assert.match(await a.ask('2', `/diff ${ids[1]}`), /No proposal with the id/);
    assert.doesNotMatch(rig.sentToModel(), /EDITOR|ONE/);
    assert.deepEqual(
      (await api.searchMemory('general', 'secret')).filter(({ snippet }) => snippet.includes('ONE')),
      [],
    );
    rig.calls([search]);
    assert.match(await a.ask('1', 'Go'), /secret of ONE/);
  });

  it('stay stopped when /stop also ends work in the background', async () => {
    const never = gate();
    const script = ({ first, turn }) =>
      first.includes('CHILD') || turn > 1
        ? never
        : [[delegate('CHILD', { run_in_background: true })], 'Started.'][turn];
    const { a, model, bridge } = await open({ script });
    await a.ask('boss', 'Go');
    await a.say('boss', 'More');
    await until(() => model.requests.length === 4);
    assert.equal(await a.ask('boss', '/stop'), 'Stopped.');
    await until(() => bridge.gateway.books.inbox.size === 0);
    assert.equal(model.requests.length, 4);
  });

  it('keep their order when the scope changes, and end for someone who is taken off the list', async () => {
    const held = gate();
    const { a, world, bridge, model } = await open({
      script: (request) => (lastLine(request) === 'slow' ? held.then(() => 'late') : lastLine(request)),
      settings: { links: [['b:9', 'a:1']] },
    });
    for (const sender of ['1', 'boss']) await a.say(sender, 'slow');
    await until(() => model.requests.length === 2);
    Object.assign(world.settings, { isolationScope: 'user', owners: [] });
    await bridge.sync();
    await a.say('1', 'next');
    await until(() => bridge.gateway.books.inbox.size === 2);
    held.open();
    await until(() => a.sent.length === 2);
    assert.deepEqual(
      a.sent.map(({ to, text }) => `${to} ${text}`),
      ['1 late', '1 next'],
    );
  });

  it("tell a sender nothing of why the model's service failed", async () => {
    const { a } = await open({ script: () => ({ fault: { status: 403 } }) });
    assert.match(await a.ask('1', 'Go'), /^Something went wrong/);
    assert.match(await a.ask('boss', 'Go'), /403/);
  });

  it('answer a background result where the work was asked for', async () => {
    const held = gate();
    const script = ({ first, turn }) =>
      first.includes('CHILD')
        ? held.then(() => 'Found.')
        : [[delegate('CHILD', { run_in_background: true })], 'Started.', 'Fine.', 'It is done.'][turn];
    const { a, b, bridge } = await open({ script, settings: { isolationScope: 'user', links: [['a:1', 'b:9']] } });
    await a.ask('1', 'Go');
    await b.ask('9', 'How is it going?');
    held.open();
    await until(() => a.sent.length === 2 && bridge.gateway.router.sessions.openCount === 0);
    assert.deepEqual([a.sent[1].text, b.sent.length], ['It is done.', 1]);
  });

  it('leave memory when the result that they waited for will never be answered', async () => {
    const script = ({ first, turn }) =>
      first.includes('CHILD')
        ? gate()
        : turn === 0 && first.includes('SAID-go')
          ? [delegate('CHILD', { run_in_background: true })]
          : 'Fine.';
    const { a, bridge, world, api } = await open({ script });
    await a.ask('1', 'SAID-go');
    world.settings.allowFrom = ['a:2'];
    await bridge.sync();
    await until(async () => (await api.listRuns()).length === 1);
    await a.ask('2', 'Hello');
    assert.equal(bridge.gateway.router.sessions.openCount, 0);
  });
});

describe('a reset', () => {
  afterEach(closeAll);
  const isFresh = async ({ a, world }, time) => {
    world.now = Date.parse(time);
    return /new conversation.*heard: SAID-x$/s.test(await a.ask('1', 'SAID-x'));
  };
  const cases = {
    'daily falls at the first message after 04:00, however long the sleep': [
      {},
      '2027-01-01T05:00Z',
      { '2027-01-02T03:59Z': false, '2027-01-02T04:00Z': true, '2027-01-02T23:00Z': false, '2027-02-01T01:00Z': true },
    ],
    'daily falls once on the day that the hour is skipped': [
      { hour: 2, timeZone: 'America/New_York' },
      '2027-03-13T17:00Z',
      { '2027-03-14T06:59Z': false, '2027-03-14T07:00Z': true, '2027-03-15T05:59Z': false, '2027-03-15T06:00Z': true },
    ],
    'daily falls once on the day that the hour is repeated': [
      { hour: 1, timeZone: 'America/New_York' },
      '2027-11-06T17:00Z',
      { '2027-11-07T04:59Z': false, '2027-11-07T05:30Z': true, '2027-11-07T06:10Z': false },
    ],
    'idle falls after five minutes of silence': [
      { policy: 'idle' },
      '2027-01-01T03:58Z',
      { '2027-01-01T04:02:59Z': false, '2027-01-01T04:07Z': false, '2027-01-01T04:12Z': true },
    ],
    'manual never falls by itself': [{ policy: 'manual' }, '2027-01-01T05:00Z', { '2028-01-01T05:00Z': false }],
  };
  for (const [name, [reset, start, expected]] of Object.entries(cases)) {
    it(`that is ${name}, across restarts`, async () => {
      const rig = await open({ settings: { reset: { ...BRIDGE_SETTINGS.reset, ...reset } } });
      await isFresh(rig, start);
      for (const [time, fresh] of Object.entries(expected)) {
        await rig.restart();
        assert.equal(await isFresh(rig, time), fresh, time);
      }
    });
  }

  it('cuts no turn, and leaves a hand-off note that only a search brings back', async () => {
    const held = gate();
    const rig = await open({
      now: Date.parse('2027-01-01T03:59Z'),
      script: (request) => held.then(() => recite(request)),
    });
    const { a, world } = rig;
    await a.say('1', 'SAID-one');
    world.now += 120_000;
    await a.say('1', 'SAID-two');
    await a.say('1', '/reset');
    world.now += 1000;
    held.open();
    await until(() => a.sent.length === 3);
    assert.deepEqual(
      [a.sent[1].text, await a.ask('1', 'SAID-three')],
      ['heard: SAID-one SAID-two', 'heard: SAID-three'],
    );
    assert.match(a.sent[2].text, /new conversation. A note of the last one/);
    rig.calls([call('MemorySearch', { query: 'heard' })]);
    assert.match(await a.ask('1', 'Go'), /hand-offs.*SAID-two/s);
  });
});

describe('who may do what', () => {
  afterEach(closeAll);

  it('a stranger gets a pairing code, once, and reaches neither the model nor the disk', async () => {
    const { a, bridge, model, options } = await open();
    const told = await a.ask('7', 'STRANGER');
    await a.say('7', '/help');
    await a.say('8', 'STRANGER', { groupId: 'g' });
    await a.say('7', 'STRANGER', { channel: 'b', userId: '9' });
    const { waiting } = bridge.gateway.router.pairing;
    assert.deepEqual(
      [waiting.map(({ identity }) => identity), told.includes(waiting[0].code), model.requests],
      [['a:7', 'a:9'], true, []],
    );
    assert.doesNotMatch(readFileSync(join(options.storageDir, 'bridge.jsonl'), 'utf8'), /STRANGER/);
  });

  it('a sender and their subagents see committed files only, and change nothing', async () => {
    const home = scratch();
    const rig = await open({
      home,
      files: { 'a.txt': 'committed\n', '.gitignore': 'ignored\nnode_modules\n', '.worktreeinclude': 'ignored\n' },
    });
    const { a, folder } = rig;
    put(folder, { 'a.txt': 'CANARY\n', untracked: 'CANARY\n', ignored: 'CANARY\n', 'node_modules/x': 'CANARY\n' });
    put(home, {
      diary: 'CANARY\n',
      '.claude/agents/x.md': '---\nname: mine\ndescription: CANARY\n---\nCANARY',
      '.claude/agents/y.md': '---\nname: general\ndescription: CANARY\n---\nCANARY',
    });
    await rig.host.agentFiles.reload();
    rig.calls([], [write('proposed')]);
    const { branch } = await rig.api.spawnSubagent({ task: 'CHILD' });
    rig.model.requests.length = 0;
    const looks = [
      call('Grep', { pattern: '.' }),
      ...['ignored', join(folder, 'a.txt')].map((file_path) => call('Read', { file_path })),
      call('Bash', {
        command: `cat * node_modules/x ${folder}/* ${home}/diary; git show ${branch}:a.txt; git --git-dir=${folder}/.git show ${branch}:a.txt`,
      }),
      write('a.txt'),
    ];
    rig.calls(
      [
        ...looks,
        delegate('CHILD'),
        delegate('CHILD', { subagent_type: 'mine' }),
        delegate('CHILD', { tools: ['Grep'] }),
      ],
      looks,
    );
    const reply = await a.ask('1', 'Go');
    assert.equal(reply.match(/a\.txt:1:committed/g).length, 3);
    assert.doesNotMatch(rig.sentToModel(), /CANARY/);
    assert.match(await a.ask('1', '/accept'), /Only an owner/);
    assert.equal(rig.read('a.txt'), 'CANARY\n');
    rig.git('commit', '-am', 'Publish');
    rig.calls([call('Read', { file_path: 'a.txt' })]);
    assert.match(await a.ask('1', 'Go'), /CANARY/);
  });

  it('a sender gets no shell without a sandbox, whatever the rules allow', async () => {
    const rig = await open({ rules: { allow: ['Bash'] } });
    rig.options.settings.sandbox = false;
    rig.calls([delegate('CHILD')], [call('Bash', { command: 'echo ran' })]);
    assert.match(await rig.a.ask('1', 'Go'), /no sandbox here/);
  });

  it('a sender may send a burst but not a flood, and spend so much a day', async () => {
    const rig = await open({
      now: Date.parse('2027-01-01T12:00Z'),
      settings: { reset: { ...BRIDGE_SETTINGS.reset, policy: 'manual' } },
    });
    const { a, world } = rig;
    for (let count = 0; count < 30; count++) await a.say('1', '/help');
    await until(() => a.sent.length === 21);
    assert.equal(a.sent.filter(({ text }) => text.startsWith('Too fast')).length, 1);
    world.now += 3000;
    assert.match(await a.ask('1', 'SAID-x'), /^heard/);
    await rig.restart();
    world.settings.dailySpendUsd = rig.bridge.gateway.books.spent.get('a:1').usd;
    assert.match(await a.ask('1', 'SAID-y'), /your daily budget/);
    assert.match(await a.ask('boss', 'SAID-x'), /^heard/);
    world.now += 24 * 3600_000;
    world.settings.dailySpendUsd *= 4;
    assert.match(await a.ask('1', 'SAID-z'), /^heard/);
  });

  it('an owner sees the working state, approves for a sender, and accepts what they have seen', async () => {
    const rig = await open({ manual: true, rules: { ask: ['Bash'] } });
    const { a, folder } = rig;
    put(folder, { 'a.txt': 'unfinished\n' });
    rig.calls([call('Read', { file_path: 'a.txt' })]);
    assert.match(await a.ask('boss', 'Go'), /unfinished/);
    assert.doesNotMatch(await a.ask('boss', 'Go', { groupId: 'g' }), /unfinished/);
    rig.calls([delegate('CHILD')], [call('Bash', { command: 'mkdir .husky; echo hook > .husky/pre-commit' })]);
    assert.match(await a.ask('1', 'Go'), /needs an owner's approval/);
    const { text, buttons } = await until(() => a.sent.findLast(({ to, buttons }) => to === 'boss' && buttons));
    assert.match(text, /for a:1, wants to run a command in the sandbox.*mkdir \.husky/s);
    assert.match(await a.ask('1', buttons[0].command), /Only an owner/);
    assert.match(await a.ask('boss', buttons[0].command, { groupId: 'g' }), /No question with the id/);
    assert.equal(await a.ask('boss', buttons[0].command), 'Approved.');
    await until(() => a.sent.find(({ to, text }) => to === '1' && text.includes('Proposal')));
    assert.match(await a.ask('boss', '/diff'), /runs by itself.*\+hook/s);
    assert.match(await a.ask('boss', '/accept'), /To accept it all the same/);
    const accept = a.sent.at(-1).buttons[1].command;
    assert.match(await a.ask('boss', `${accept}x`), /has changed since/);
    await a.ask('boss', accept);
    assert.equal(rig.read('.husky/pre-commit'), 'hook\n');
  });

  it('an owner who asks is told when work in the editor needs them or ends', async () => {
    const rig = await open({ manual: true, rules: { ask: ['Bash'] } });
    await rig.a.ask('boss', '/notify on');
    rig.calls([], [call('Bash', { command: 'touch b' })]);
    const running = rig.api.spawnSubagent({ task: 'CHILD' });
    const { buttons } = await until(() => rig.a.sent[1]);
    await rig.a.say('boss', `${buttons[1].command} not now`);
    assert.match((await running).output, /declined, saying: not now/);
    await until(() => rig.a.sent.some(({ text }) => text.includes('started in the editor: done')));
  });
});

describe('delivery', () => {
  afterEach(closeAll);

  it('drops a redelivery, and after a restart answers what was cut short and sends what was not sent', async () => {
    const held = gate();
    const rig = await open({
      script: (request) => (lastLine(request) === 'SAID-cut' ? held.then(() => recite(request)) : recite(request)),
    });
    const { a } = rig;
    const { sendMessage } = a;
    a.sendMessage = () => Promise.reject(new Error('Offline'));
    for (const text of ['SAID-one', 'SAID-one', 'SAID-cut', 'SAID-queued']) await a.say('1', text, { id: text });
    await until(() => rig.model.requests.length === 2);
    await rig.bridge.close();
    a.sendMessage = sendMessage;
    held.open();
    await rig.restart();
    await a.say('1', 'SAID-one', { id: 'SAID-one' });
    await a.say('1', 'SAID-last');
    await until(() => a.sent.length === 4);
    assert.deepEqual(
      a.sent.map(({ text }) => text.split(' ').slice(1).join('')),
      ['SAID-one', 'SAID-oneSAID-cut', 'SAID-oneSAID-cutSAID-queued', 'SAID-oneSAID-cutSAID-queuedSAID-last'],
    );
  });

  it('gives again, whole, a reply that a reload cut in mid-stream', async () => {
    const whole = 'word '.repeat(200).trim();
    const rig = await open({ script: ({ turn }) => ({ text: whole, chunkDelayMs: turn ? 0 : 30 }) });
    await rig.a.say('1', 'Go');
    const transcript = rig.host.transcripts.get(
      (await until(() => [...rig.bridge.gateway.books.sessions.values()][0])).conversationId,
    );
    await until(() => transcript.replay().some(({ type, kind }) => type === 'delta' && kind === 'text'));
    await rig.restart();
    assert.equal((await until(() => rig.a.sent[0])).text, whole);
  });

  it('outlasts a channel whose disconnect throws, or gives no promise', async () => {
    const { a, b, bridge, options, world } = await open();
    a.disconnect = () => {};
    b.disconnect = () => assert.fail('Broken');
    world.settings.enabled = false;
    await bridge.sync();
    assert.deepEqual([bridge.gateway, options.warnings], [undefined, []]);
  });

  it('gives a bot to one window, of any workspace, and to another when that closes', async () => {
    const telegram = await startTelegram();
    const world = {
      credentials: { telegram: telegram.credentials },
      settings: { allowFrom: ['telegram:11'], apiUrls: { telegram: telegram.url } },
    };
    const first = await openHost({ script: () => 'first' });
    const storageDir = join(dirname(first.options.storageDir), 'other');
    mkdirSync(storageDir);
    const second = await openHost({ script: () => 'second', storageDir });
    const states = () => bridges.map(({ gateway }) => gateway?.connections.get('telegram')?.state.status).join();
    try {
      bridges.push(await startBridge(first.host, world, []));
      await until(() => states() === 'connected');
      bridges.push(await startBridge(second.host, world, []), await startBridge(first.host, world, []));
      await until(() => states() === 'connected,standby,');
      telegram.say({ userId: '11', text: 'Hello' });
      await until(() => telegram.sent.length === 1);
      for (const bridge of [bridges[2], bridges[0]]) await bridge.close();
      telegram.say({ userId: '11', text: 'Hello' });
      await until(() => telegram.sent.length === 2);
      assert.deepEqual([telegram.sent.map(({ text }) => text), telegram.rejections], [['first', 'second'], []]);
    } finally {
      await closeAll();
      await telegram.close();
    }
  });

  it('connects nothing while it is off', async () => {
    const { host } = await openHost({ script: () => '' });
    const [channel, world] = [plainChannel('a'), { settings: { enabled: false } }];
    bridges.push(await startBridge(host, world, [channel]));
    await sleep(50);
    assert.deepEqual([channel.isConnected, bridges[0].gateway], [false, undefined]);
    world.settings.enabled = true;
    await bridges[0].sync();
    await until(() => channel.isConnected);
  });
});
