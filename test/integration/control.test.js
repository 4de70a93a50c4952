import assert from 'node:assert/strict';
import { messageRun } from '../../src/host/control.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { put, scratch } from '../rig/repository.js';
import { gate, parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const write = (file_path, content = 'new\n') => [call('Write', { file_path, content })];
const echo = ({ results }) => results.map(({ text }) => text).join('\n');
const background = (prompt) => call('Agent', { prompt, run_in_background: true });
const runId = ({ body }) => /Run (\w{10})/.exec(JSON.stringify(body.messages))[1];
const timesTold = (rig, text) =>
  JSON.stringify(
    rig
      .requestsOf('Hi')
      .at(-1)
      .body.messages.filter(({ role }) => role === 'user'),
  ).split(text).length - 1;

describe('a background subagent', () => {
  afterEach(closeHosts);

  it('leaves the chat free, and wakes an idle parent once', async () => {
    const held = gate();
    const rig = await openHost({
      script: parts({
        CHILD: [() => held.then(() => 'THE-RESULT')],
        Hi: [[background('CHILD')], 'Started.', 'Meanwhile.', 'Noted.', 'Later.'],
      }),
    });
    assert.deepEqual([await rig.api.chat('Hi'), await rig.api.chat('More')], ['Started.', 'Meanwhile.']);
    held.open();
    await until(() => rig.view().items.at(-1).text === 'Noted.');
    await rig.reload();
    assert.equal(await rig.api.chat('And?'), 'Later.');
    assert.equal(timesTold(rig, 'THE-RESULT'), 1);
  });

  it('reaches a busy parent once, however many end together', async () => {
    const rig = await openHost({ script: () => '' });
    const busy = () => until(async () => (await rig.api.listRuns()).length === 5).then(() => 'Started.');
    rig.model.script = parts({
      CHILD: ['THE-RESULT'],
      Hi: [Array(5).fill(background('CHILD')), busy, 'Noted.', 'Later.'],
    });
    assert.match(await rig.api.chat('Hi'), /Noted\.$/);
    assert.equal(await rig.api.chat('And?'), 'Later.');
    assert.equal(timesTold(rig, 'THE-RESULT'), 5);
  });

  it('starts no turn when a reload interrupts it, and is reported in the next', async () => {
    const rig = await openHost({
      script: parts({ CHILD: [write('b'), () => gate()], Hi: [[background('CHILD')], 'Started.', ({ last }) => last] }),
    });
    await rig.api.chat('Hi');
    await until(() => rig.requestsOf('CHILD').length >= 2 && rig.model.requests.length === 4);
    await rig.reload();
    await until(() => rig.view().items.at(-1).kind === 'note');
    assert.equal(rig.model.requests.length, 4);
    assert.match(await rig.api.chat('And?'), /Interrupted.*proposal of 1 file/s);
  });

  it('reports each result only to the chat that asked for it', async () => {
    const resume = () => [call('SendMessage', { to: rig.host.ledger.all()[0].id, message: 'Again' })];
    const rig = await openHost({
      script: parts({
        CHILD: ['ONE', 'TWO'],
        Hi: [[background('CHILD')], 'Started.', 'Noted.'],
        Other: [resume, 'Done.', 'Later.'],
      }),
    });
    await rig.api.chat('Hi');
    await until(() => rig.view().items.some(({ kind }) => kind === 'note') && !rig.view().running);
    rig.host.chats.show();
    await rig.api.chat('Other');
    await rig.api.chat('And?');
    assert.deepEqual(JSON.stringify(rig.requestsOf('Other').at(-1).body.messages).match(/\b(ONE|TWO)\b/g), ['TWO']);
  });

  it('cannot keep waking its parent to spawn more', async () => {
    const script = ({ first, results }) =>
      first.includes('CHILD') ? 'Done.' : results.length ? echo({ results }) : [background('CHILD')];
    const rig = await openHost({ settings: { maxSpawns: 3 }, script });
    await rig.api.chat('Hi');
    await until(() => /limit of 3 subagents/.test(rig.view().items.at(-1).text));
    assert.equal(rig.host.ledger.all().length, 3);
  });
});

describe('a run', () => {
  afterEach(closeHosts);

  it('is steered between its steps, even on what would have been its last', async () => {
    const held = gate();
    const rig = await openHost({
      script: parts({ T: [() => held.then(() => 'First.'), ({ last }) => `Heard: ${last}`] }),
    });
    const running = rig.api.spawnSubagent({ task: 'T' });
    await until(() => rig.model.requests.length === 1);
    assert.equal(await messageRun(rig.host, rig.host.ledger.all()[0].id, { text: 'Also this' }), undefined);
    held.open();
    assert.equal((await running).output, 'First.\n\nHeard: Also this');
  });

  it('keeps its context and its files in a follow-up, and starts afresh once they are accepted', async () => {
    const edit = (from, to) => [call('Edit', { file_path: 'b', old_string: from, new_string: to })];
    const rig = await openHost({
      script: parts({
        T: [
          [...write('b', 'one\n'), ...write('c')],
          'One.',
          edit('one', 'two'),
          'Two.',
          edit('mine', 'three'),
          'Three.',
        ],
      }),
    });
    const { id } = await rig.api.spawnSubagent({ task: 'T' });
    const followUp = async () => (await messageRun(rig.host, id, { text: 'More' })).done;
    await rig.api.accept(id, { paths: ['b'] });
    await rig.reload();
    assert.deepEqual((await followUp()).files, ['b', 'c']);
    await rig.api.accept(id);
    assert.equal(rig.read('b'), 'two\n');
    put(rig.folder, { b: 'mine\n' });
    assert.deepEqual((await followUp()).files, ['b']);
    await rig.api.accept(id);
    assert.equal(rig.read('b'), 'three\n');
  });

  it('is shown, revised, given budget and applied by the main agent, with approval', async () => {
    const runs = (input) => (request) => [call('Runs', { id: runId(request), ...input })];
    const rig = await openHost({
      settings: { permissionMode: 'acceptEdits' },
      script: parts({
        CHILD: [write('b'), 'Wrote it.'],
        Hi: [
          [call('Agent', { prompt: 'CHILD', budget: { maxTokens: 100 } })],
          (request) => [call('SendMessage', { to: runId(request), budget: { maxTokens: 9000 } })],
          runs({ action: 'diff' }),
          runs({ action: 'accept' }),
          runs({ action: 'list' }),
          'Applied.',
        ],
      }),
    });
    await rig.api.chat('Hi');
    const told = rig.requestsOf('Hi').slice(1).map(echo).join('\n=====\n');
    assert.match(
      told,
      /out of budget.*=====\nWrote it\..*=====\ndiff --git a\/b.*\+new\n=====\nAccepted: b\.\n=====\nRun \w+, "CHILD": done\. Its proposal was accepted/s,
    );
    assert.deepEqual([rig.asked.map(({ action }) => action.kind), rig.read('b')], [['accept'], 'new\n']);
  });

  it('is not applied when the user declines', async () => {
    const rig = await openHost({
      manual: true,
      script: parts({
        CHILD: [write('b'), 'Done.'],
        Hi: [
          [call('Agent', { prompt: 'CHILD' })],
          (request) => [call('Runs', { action: 'accept', id: runId(request) })],
          echo,
        ],
      }),
    });
    const reply = rig.api.chat('Hi');
    rig.host.approvals.answer((await until(() => rig.asked[0])).id, { allowed: false });
    assert.match(await reply, /declined/);
    assert.equal((await rig.api.listRuns())[0].hasChanges, true);
  });

  it('is stopped by the main agent, even from the queue', async () => {
    const stop = (request) =>
      [...echo(request).matchAll(/Run (\w+)/g)].reverse().map(([, id]) => call('Runs', { action: 'stop', id }));
    const rig = await openHost({
      settings: { maxConcurrent: 1 },
      script: parts({ CHILD: [() => gate()], Hi: [[background('CHILD'), background('CHILD')], stop, 'Stopped.'] }),
    });
    await rig.api.chat('Hi');
    assert.deepEqual(
      (await rig.api.listRuns()).map(({ status }) => status),
      ['cancelled', 'cancelled'],
    );
  });
});

describe('a nested subagent', () => {
  afterEach(closeHosts);
  const child = (prompt, rest) => call('Agent', { prompt, ...rest });

  it("does not deadlock on one slot, sees its parent's files, and merges into them", async () => {
    let inFlight = 0;
    const script = parts({
      LEFT: [[call('Edit', { file_path: 'b', old_string: 'new', new_string: 'left' })], 'L.'],
      RIGHT: [write('c'), 'R.'],
      TOP: [[...write('b'), child('LEFT'), child('RIGHT')], echo],
    });
    const counted = async (request) => {
      assert.equal(++inFlight, 1);
      await new Promise((resolve) => setTimeout(resolve, 20));
      inFlight--;
      return script(request);
    };
    const rig = await openHost({ settings: { maxConcurrent: 1 }, script: counted });
    const tops = await Promise.all([rig.api.spawnSubagent({ task: 'TOP' }), rig.api.spawnSubagent({ task: 'TOP' })]);
    for (const { files, output } of tops)
      assert.deepEqual([files, output.match(/now in your working directory/g).length], [['b', 'c'], 2]);
    assert.equal((await rig.api.listRuns()).filter(({ hasChanges }) => hasChanges).length, 2);
    await rig.api.accept(tops[0].id);
    assert.equal(rig.read('b'), 'left\n');
  });

  it('has no more rights, depth or budget than its parent', async () => {
    const rig = await openHost({
      script: (request) =>
        request.first.includes('LEAF')
          ? [call('Read', { file_path: 'a.txt' })]
          : request.turn
            ? 'Done.'
            : [child('LEAF', { tools: ['Read', 'Bash', 'Agent'], budget: { maxTokens: 1e6 } })],
    });
    const { id } = await rig.api.spawnSubagent({ task: 'TOP', tools: ['Read', 'Agent'], budget: { maxTokens: 3000 } });
    assert.deepEqual(rig.requestsOf('LEAF')[0].tools, ['Read']);
    assert.ok(rig.host.ledger.totalUsage(id).tokens <= 3000);
  });

  it('ends with its parent', async () => {
    const rig = await openHost({ script: parts({ LEAF: [write('b'), () => gate()], TOP: [[child('LEAF')]] }) });
    const running = rig.api.spawnSubagent({ task: 'TOP' });
    await until(() => rig.model.requests.length === 3);
    process.kill(rig.host.ledger.all()[0].pid, 'SIGKILL');
    await running;
    assert.deepEqual(
      (await rig.api.listRuns()).map(({ status, files }) => [status, files]),
      [
        ['failed', []],
        ['cancelled', ['b']],
      ],
    );
  });
});

describe('agents', () => {
  afterEach(closeHosts);
  const file = (name, fields = '') =>
    `---\nname: ${name}\ndescription: ${name} ${'does things '.repeat(40)}\n${fields}\n---\nYou are ${name}.\n`;

  it('come from the project and the home folder, and run within their limits', async () => {
    const home = scratch();
    put(home, {
      '.claude/agents/mine.md': file('mine', 'tools: Read, Agent(explorer)\nmodel: haiku\neffort: low\nmaxTurns: 2'),
    });
    const rig = await openHost({
      home,
      files: { '.cursor/agents/theirs.md': file('theirs', 'readonly: true') },
      script: () => [call('Agent', { prompt: 'x' })],
    });
    assert.deepEqual(
      (await rig.api.listAgents()).map(({ name }) => name),
      ['general', 'explorer', 'code-reviewer', 'security-reviewer', 'test-analyst', 'verifier', 'theirs', 'mine'],
    );
    const result = await rig.api.spawnSubagent({ task: 'T', agent: 'MINE', tools: ['Read', 'Write', 'Agent'] });
    const { body, tools, system, results } = rig.model.requests[1];
    assert.deepEqual(
      [body.model, body.output_config, tools, system.split('\n')[0]],
      ['claude-haiku-5-5', { effort: 'low' }, ['Read', 'Agent'], 'You are mine.'],
    );
    assert.match(results[0].text, /only these agents: explorer/);
    assert.deepEqual([result.status, rig.model.requests.length], ['out_of_budget', 2]);
  });

  it('are listed to the model within 16 KB, and the rest can be looked up', async () => {
    const files = Object.fromEntries(
      Array.from({ length: 300 }, (_, i) => [`.claude/agents/a${i}.md`, file(`agent-${i}`)]),
    );
    files['.github/agents/z.md'] = file('zebra-expert');
    files['.github/agents/secret.md'] = file('user-only', 'disable-model-invocation: true');
    const calls = [
      call('FindAgents', { query: 'a zebra' }),
      call('FindAgents', { query: 'user-only' }),
      call('Agent', { prompt: 'x', subagent_type: 'user-only' }),
    ];
    const rig = await openHost({ files, script: parts({ Hi: [calls, echo] }) });
    assert.match(await rig.api.chat('Hi'), /^- zebra-expert: (?!.*- user-only).*Only the user may start/s);
    const listing = rig.model.requests[0].system.split('# Agents\n')[1];
    assert.ok(Buffer.byteLength(listing) <= 16_000 && !listing.includes('zebra'));
    assert.match(listing, /^- general: .*\d+ more agents are not listed/s);
  });
});
