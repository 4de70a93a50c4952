import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { submit } from '../../src/host/chat.ts';
import { deleteChat, exportChat, searchChats } from '../../src/host/history.ts';
import { setPlanning } from '../../src/host/planning.ts';
import { rewind } from '../../src/host/rewind.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { isAlive } from '../rig/processes.js';
import { put, scratch } from '../rig/repository.js';
import { gate, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const read = call('Read', { file_path: 'a.txt' });
const edit = (old_string, new_string) => call('Edit', { file_path: 'a.txt', old_string, new_string });
const bash = (command, rest) => call('Bash', { command, ...rest });
const lines = (text) => `${text.replaceAll(' ', '\n')}\n`;
/** Makes the calls that `plans` has for the last line of a message, and then says what came of them. */
const obeying =
  (plans) =>
  ({ last, results }) =>
    results.length > 0 ? results.map(({ text }) => text).join('\n') : (plans[last.split('\n').at(-1)] ?? 'Done.');

describe('a message typed during a turn', () => {
  afterEach(closeHosts);

  async function busy() {
    const held = gate();
    const rig = await openHost({
      script: ({ turn, last }) => (turn === 0 ? held.then(() => [read]) : `Heard: ${last}`),
    });
    const first = rig.api.chat('First');
    await until(() => rig.model.requests.length === 1);
    const { transcript } = rig.host.chats.current;
    const waiting = () => until(() => [...transcript.waiting.keys()][0]);
    return { rig, first, transcript, waiting, release: held.open };
  }

  it('waits for a turn of its own, in order', async () => {
    const { rig, first, release } = await busy();
    const later = [rig.api.chat('Second @diff-less @a.txt'), rig.api.chat('Third')];
    release();
    assert.deepEqual(
      (await Promise.all([first, ...later])).map((reply) => reply.match(/Second|Third/g)),
      [null, ['Second'], ['Third']],
    );
  });

  it('steers the turn at its next step', async () => {
    const { rig, first, waiting, release } = await busy();
    const steered = submit(rig.host, { text: 'Use tabs', steer: true });
    await waiting();
    release();
    assert.deepEqual(
      [await first, (await steered).reply, rig.model.requests.length],
      ['Heard: Use tabs', 'Heard: Use tabs', 2],
    );
  });

  it('goes on waiting if the turn is stopped', async () => {
    const { rig, transcript, waiting } = await busy();
    const second = submit(rig.host, { text: 'Then push', steer: true, pauses: true });
    await waiting();
    rig.host.chats.current.stop();
    assert.deepEqual([await second, rig.model.requests.length, transcript.waiting.size], [undefined, 1, 1]);
  });

  it('can be withdrawn', async () => {
    const { rig, transcript, waiting, release } = await busy();
    const second = submit(rig.host, { text: 'Second' });
    transcript.emit({ type: 'withdrawn', id: await waiting() });
    release();
    assert.deepEqual([await second, rig.model.requests.length], [undefined, 2]);
  });

  it('still waits after a reload, and is then read once', async () => {
    const { rig, waiting, release } = await busy();
    void submit(rig.host, { text: 'Second' });
    const id = await waiting();
    await rig.reload();
    release();
    rig.model.script = ({ last }) => last;
    const { mainAgent, chats } = rig.host;
    const [turn] = await Promise.all([mainAgent.send(chats.current, id), mainAgent.send(chats.current, id)]);
    assert.deepEqual([turn.reply.match(/Second/g), rig.model.requests.length], [['Second'], 2]);
  });
});

describe('rewinding', () => {
  afterEach(closeHosts);
  const files = { 'a.txt': lines('a b c d e f g h i j') };
  const script = obeying({
    Zero: [edit('c', 'C')],
    One: [edit('a', 'A'), call('Write', { file_path: 'new.txt', content: 'x' })],
    Two: [edit('A', 'AA'), bash('true')],
  });

  it("undoes the agent's edits since a message and keeps the user's, even after a reload", async () => {
    const rig = await openHost({ files, script });
    for (const text of ['Zero', 'One', 'Two']) await rig.api.chat(text);
    put(rig.folder, { 'a.txt': lines('AA b C d e f g h i MINE') });
    const { usage } = rig.host.chats.current.transcript;
    await rig.reload();
    const { message, notices } = await rewind(rig.host, rig.host.chats.current, 1);
    assert.deepEqual([message.text, notices], ['One', ['What commands did was not undone.']]);
    assert.deepEqual(
      [rig.read('a.txt'), existsSync(join(rig.folder, 'new.txt'))],
      [lines('a b C d e f g h i MINE'), false],
    );

    await rig.reload();
    const { transcript } = rig.host.chats.current;
    assert.deepEqual(
      [transcript.usage.tokens, transcript.waiting.size, transcript.runningIn],
      [usage.tokens, 0, undefined],
    );
    await rig.api.chat('Other');
    assert.doesNotMatch(JSON.stringify(rig.model.requests.at(-1).body.messages), /"One"|"Two"|new\.txt/);
    await rewind(rig.host, rig.host.chats.current, 0);
    assert.equal(rig.read('a.txt'), lines('a b c d e f g h i MINE'));
    assert.equal(await rig.api.chat('Again'), 'Done.');
  });

  it('leaves a file whose same lines the user has changed, and says so', async () => {
    const rig = await openHost({ files, script });
    await rig.api.chat('One');
    put(rig.folder, { 'a.txt': lines('MINE b c d e f g h i j'), 'new.txt': 'x and mine' });
    const { notices } = await rewind(rig.host, rig.host.chats.current, 0);
    assert.match(notices.join(), /Left as they are.*new\.txt.*a\.txt/);
    assert.deepEqual([rig.read('a.txt'), rig.read('new.txt')], [lines('MINE b c d e f g h i j'), 'x and mine']);
  });

  it('stops the work that it takes back, whose result then never arrives', async () => {
    const rig = await openHost({
      script: (request) =>
        request.first.includes('CHILD') && !request.tools.includes('Team')
          ? gate()
          : obeying({ Go: [call('Agent', { prompt: 'CHILD', run_in_background: true })] })(request),
    });
    await rig.api.chat('Go');
    await rewind(rig.host, rig.host.chats.current, 0);
    assert.deepEqual(
      (await rig.api.listRuns()).map(({ status }) => status),
      ['cancelled'],
    );
    await rig.api.chat('Other');
    assert.doesNotMatch(JSON.stringify(rig.model.requests.at(-1).body.messages), /CHILD/);
  });

  it('stops a run that it resumed and a command that it left running', async () => {
    const plans = {};
    const rig = await openHost({
      script: (request) => (request.tools.includes('Team') ? obeying(plans)(request) : request.turn ? gate() : 'Done.'),
    });
    plans.Start = [call('Agent', { prompt: 'CHILD' })];
    const [, to] = /Run (\w+)/.exec(await rig.api.chat('Start'));
    plans.More = [call('SendMessage', { to, run_in_background: true }), bash('sleep 600', { run_in_background: true })];
    await rig.api.chat('More');
    await rewind(rig.host, rig.host.chats.current, 1);
    assert.deepEqual([rig.host.ledger.get(to).status, rig.host.jobs.running()], ['cancelled', []]);
    assert.doesNotMatch(
      await rig.api.chat('Other').then(() => rig.model.requests.at(-1).last),
      /has ended\. This is its report/,
    );
  });

  it('is refused during a turn, and for a message that is not there', async () => {
    const rig = await openHost({ script: () => gate() });
    await assert.rejects(rewind(rig.host, rig.host.chats.current, 3), /no longer in this chat/);
    void rig.api.chat('Go');
    await until(() => rig.model.requests.length);
    await assert.rejects(rewind(rig.host, rig.host.chats.current, 0), /Stop this turn/);
  });
});

describe('plan mode', () => {
  afterEach(closeHosts);
  const tries = [
    edit('one', 'two'),
    bash('cat a.txt; echo x > a.txt'),
    bash('echo x > a.txt', { outside_sandbox: true }),
    bash('echo x > a.txt', { run_in_background: true }),
    call('Agent', { prompt: 'CHILD' }),
  ];
  const rules = { allow: ['Edit', 'Bash(*)', 'Unsandboxed(*)'] };

  it('starts no team, and sets no earlier writer to work', async () => {
    const plans = {};
    const rig = await openHost({ script: obeying(plans) });
    plans.More = [call('SendMessage', { to: (await rig.api.spawnSubagent({ task: 'CHILD' })).id })];
    assert.match(await rig.api.chat('/plan More'), /cannot message it/);
    await assert.rejects(rig.api.chat('/verify something'), /Leave plan mode/);
  });

  for (const sandbox of [true, false]) {
    it(`changes nothing whatever the rules allow, with the sandbox ${sandbox ? 'on' : 'off'}, until it is left`, async () => {
      const script = obeying({ Look: tries, Go: [edit('one', 'two')] });
      const rig = await openHost({ script, rules, settings: { sandbox, permissionMode: 'acceptEdits' } });
      const reply = await rig.api.chat('/plan Look');
      assert.deepEqual([rig.read('a.txt'), /^one$/m.test(reply)], ['one\n', sandbox]);
      assert.deepEqual(
        rig.requestsOf('CHILD')[0].tools.filter((name) => /^(Edit|Write|Bash)$/.test(name)),
        [],
      );
      await rig.reload();
      await rig.api.chat('Go');
      assert.equal(rig.read('a.txt'), 'one\n');
      setPlanning(rig.host.chats.current, false);
      await rig.api.chat('Go');
      assert.equal(rig.read('a.txt'), 'two\n');
      assert.match(rig.model.requests.at(-2).last, /Plan mode is off/);
    });
  }
});

describe('a mention', () => {
  afterEach(closeHosts);
  const files = {
    'a.txt': lines('one two three'),
    'my dir/é b.txt': '\ufeffspaced\r\n',
    '.env': 'KEY=hush\n',
    'no.txt': 'denied',
  };
  const open = () =>
    openHost({
      files,
      script: ({ last }) => last,
      rules: { deny: ['Read(no.txt)'] },
      glances: { problems: 'TWO ERRORS' },
    });

  it('brings a file, some of its lines, a folder, the diff, the problems or an agent', async () => {
    const rig = await open();
    assert.match(
      await rig.api.chat('See @a.txt, please'),
      /name="a.txt">\n1\tone\n2\ttwo\n3\tthree\n<\/attached>\nSee @a\.txt, please$/,
    );
    assert.match(await rig.api.chat('看@a.txt#L2-3。'), /name="a.txt:2-3">\n2\ttwo\n3\tthree\n</);
    assert.match(await rig.api.chat('@"my dir/é b.txt" and @"my dir"'), /1\tspaced\n<.*">\nmy dir\/é b\.txt\n</s);
    put(rig.folder, { 'a.txt': 'changed\n', '.env': 'KEY=hush hush\n' });
    const reply = await rig.api.chat('@diff @problems @explorer');
    assert.match(reply, /\+changed.*TWO ERRORS.*subagent_type "explorer"/s);
    assert.doesNotMatch(reply, /hush/);
  });

  it('is only text in code, in an address, and where it names nothing in the workspace', async () => {
    const rig = await open();
    const text = `me@a.txt \`@a.txt\` @types/node @../x @/etc/hostname @${'x'.repeat(300)}\n\`\`\`\n@a.txt\n\`\`\``;
    assert.doesNotMatch(await rig.api.chat(text), /<attached/);
  });

  it('brings no secret, denied file or file from outside', async () => {
    const rig = await open();
    assert.doesNotMatch(await rig.api.chat('@.env'), /hush/);
    await assert.rejects(rig.api.chat('@no.txt'), /deny rule/);
    const outside = scratch();
    put(outside, { x: 'far' });
    symlinkSync(join(outside, 'x'), join(rig.folder, 'link'));
    await assert.rejects(rig.api.chat('@link'), /out of the workspace/);
  });
});

describe('the history of chats', () => {
  afterEach(closeHosts);

  it('goes on in a new chat when another window has deleted the present one', async () => {
    const rig = await openHost({ script: obeying({ Look: [read] }) });
    await rig.api.chat('Look');
    const other = await openHost({ folder: rig.folder, storageDir: rig.options.storageDir });
    await deleteChat(other.host, rig.host.chats.current.id);
    for (let count = 0; count < 3; count++) assert.match(await rig.api.chat('Look'), /one/);
    assert.equal(rig.host.chats.list().length, 1);
  });

  it('is searched, renamed, exported and deleted', async () => {
    const rig = await openHost({
      script: obeying({ 'About tea': 'Steep the "Oolong" 乌龙茶.', 'About files': [edit('one', 'hidden')] }),
    });
    await rig.api.chat('About tea');
    await rig.api.chat('/new');
    await rig.api.chat('About files');
    const found = async (query) => (await searchChats(rig.host, query)).map(({ title }) => title);
    assert.deepEqual(await Promise.all(['about', '"oolong" TEA', '乌龙', 'hidden', 'environment'].map(found)), [
      ['About files', 'About tea'],
      ['About tea'],
      ['About tea'],
      [],
      [],
    ]);
    const [files, tea] = rig.host.chats.list();
    rig.host.chats.rename(tea.id, 'Brewing');
    assert.equal(
      exportChat(rig.host, tea.id),
      '# Brewing\n\n## You\n\nAbout tea\n\n## Offshoot\n\nSteep the "Oolong" 乌龙茶.\n',
    );
    await rig.reload();
    assert.equal(rig.host.chats.current.id, files.id);
    await deleteChat(rig.host, files.id);
    await rig.reload();
    assert.deepEqual([await found(''), rig.options.warnings], [['Brewing'], []]);
    assert.doesNotMatch(readFileSync(join(rig.options.storageDir, 'chats.jsonl'), 'utf8'), /About files/);
    assert.deepEqual(
      readdirSync(rig.options.storageDir, { recursive: true }).filter((name) => name.includes(files.id)),
      [],
    );
  });
});

describe("the main agent's other tools", () => {
  afterEach(closeHosts);

  it('ask the user, and take their words or their silence', async () => {
    const questions = [{ question: 'Which?', options: [{ label: 'Left' }] }, { question: 'Why?' }];
    const rig = await openHost({ manual: true, script: obeying({ Go: [call('AskUserQuestion', { questions })] }) });
    const { approvals } = rig.host;
    const reply = rig.api.chat('Go');
    for (const answer of [{ allowed: true, reason: 'Left' }, { allowed: false }])
      await approvals.answer((await until(() => approvals.pending[0])).id, answer);
    assert.equal(await reply, 'Which?\nAnswer: Left\n\nWhy?\nThe user gave no answer.');
  });

  it('run a command in the background, in the sandbox, past the end of the turn', async () => {
    const outside = scratch();
    const command = `echo x > ${outside}/x; echo ready; until [ -e go ]; do sleep 0.02; done; echo over; exit 3`;
    const plans = { Start: [bash(command, { run_in_background: true })] };
    const rig = await openHost({ script: obeying(plans) });
    const [bash_id] = /(?<=as )\w+/.exec(await rig.api.chat('Start'));
    plans.Look = [call('BashOutput', { bash_id, wait: 50 })];
    await until(async () => /ready\n\[Still running/.test(await rig.api.chat('Look')));
    put(rig.folder, { go: '' });
    await until(() => rig.host.jobs.running().length === 0);
    assert.equal(await rig.api.chat('Look'), 'over\n[Exit code 3.]');
    assert.match(rig.model.requests.at(-2).last, /has ended\. Exit code 3/);
    assert.deepEqual([readdirSync(outside), rig.asked.length], [[], 1]);
    await rig.api.chat('/new');
    assert.match(await rig.api.chat('Look'), /no background command/);
  });

  it('end a background command when asked, and with the window', async () => {
    const start = bash('echo $$ >> pids; exec sleep 600', { run_in_background: true });
    const plans = { Start: [start, start] };
    const rig = await openHost({ script: obeying(plans), settings: { sandbox: false } });
    const [bash_id] = /(?<=as )\w+/.exec(await rig.api.chat('Start'));
    const pids = await until(
      () => existsSync(join(rig.folder, 'pids')) && /^(\d+)\n(\d+)\n/.exec(rig.read('pids'))?.slice(1),
    );
    const alive = () => pids.filter(isAlive).length;
    plans.Kill = [call('BashOutput', { bash_id, kill: true })];
    assert.match(await rig.api.chat('Kill'), /Stopped/);
    assert.equal(alive(), 1);
    await rig.reload();
    assert.equal(alive(), 0);
  });
});
