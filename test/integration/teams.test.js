import assert from 'node:assert/strict';
import { messageRun } from '../../src/host/control.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { makeRepository } from '../rig/repository.js';
import { gate, parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const write = (file_path, content = 'new\n') => [call('Write', { file_path, content })];
const broken = { fault: { status: 403, message: 'No access' } };
const hang = () => gate();
const verdict = (...problems) => [call('Verdict', { evidence: 'I looked.', problems, passed: problems.length === 0 })];
const statuses = ({ members }) => members.map(({ status }) => status);
const pending = async (api) => (await api.listRuns()).filter(({ hasChanges }) => hasChanges);
/** Spends about 600 tokens a step, without end. */
const spender = ({ turn }) => write(`f${turn}.txt`, 'x'.repeat(2000));

/** Starts a team, and aborts it once the stand-in has had `requests` requests. */
async function cancelled(rig, requests, start) {
  const controller = new AbortController();
  const team = start({ signal: controller.signal });
  await until(() => rig.model.requests.length >= requests);
  controller.abort();
  return team;
}

describe('parallel', () => {
  afterEach(closeHosts);
  const tasks = [{ task: 'ALPHA' }, { task: 'BETA' }];

  it('runs at once and merges the reports, naming the sources', async () => {
    const both = gate();
    let arrived = 0;
    const meet = (text) => () => (++arrived === 2 ? both.open() : both)?.then(() => text) ?? text;
    const rig = await openHost({
      script: parts({ 'Merge these': ['Merged [1][2].'], ALPHA: [meet('From alpha.')], BETA: [meet('From beta.')] }),
    });
    const team = await rig.api.parallel(tasks);
    assert.match(`${team}`, /^Merged \[1]\[2]\.\n\n\*\*Sources\*\*\n- \[1] ALPHA \(run \w+\), completed\n- \[2] BETA/);
    assert.match(rig.requestsOf('Merge these')[0].first, /From alpha.*From beta/s);
    assert.deepEqual(
      [team.status, team.usage.tokens],
      ['completed', team.members.reduce((sum, { usage }) => sum + usage.tokens, 0)],
    );
  });

  it('names a failed member, and keeps the others even if the merge fails too', async () => {
    const rig = await openHost({ script: parts({ 'Merge these': [broken], ALPHA: ['From alpha.'], BETA: [broken] }) });
    const team = await rig.api.parallel([...tasks, { task: 'GAMMA', agent: 'nobody' }]);
    assert.equal(team.status, 'completed');
    assert.match(
      team.output,
      /could not be merged.*From alpha\..*BETA \(run \w+\), \*\*failed\*\*.*No access.*GAMMA.*no agent called/s,
    );
  });

  it('keeps what has ended when it is cancelled', async () => {
    const rig = await openHost({ script: parts({ ALPHA: ['From alpha.'], BETA: [write('b'), hang] }) });
    const team = await cancelled(rig, 3, (options) => rig.api.parallel(tasks, options));
    assert.deepEqual([team.status, team.members[1].status, team.members[1].files], ['cancelled', 'cancelled', ['b']]);
    assert.match(team.output, /From alpha/);
  });

  it('stops every member when their shared budget is spent', async () => {
    const { api } = await openHost({ script: spender });
    const team = await api.parallel(tasks, { budget: { maxTokens: 8000 } });
    assert.deepEqual([team.status, ...statuses(team)], Array(3).fill('out_of_budget'));
    assert.ok(team.usage.tokens <= 8000);
    assert.match(team.output, /the team's budget of 8,000 tokens/);
  });

  it('is refused at once if it is larger than the limit on spawns', async () => {
    const rig = await openHost({ script: () => 'x' });
    await assert.rejects(rig.api.parallel(Array(50).fill({ task: 'T' })), /limit of 50 subagents/);
    await assert.rejects(rig.api.parallel([]), /Invalid tasks/);
    assert.equal(rig.model.requests.length, 0);
  });

  it('has a synthesize of its own, for any results, however long', async () => {
    const rig = await openHost({ script: () => 'Merged.' });
    const results = [
      { id: 'a', status: 'completed', output: 'short' },
      { id: 'b', status: 'out_of_budget', output: `${'x'.repeat(2e6)}\nIt ran out.` },
    ];
    assert.match(
      await rig.api.synthesize(results),
      /^Merged\..*\[1] a.*\[2] b.*out of budget.*only its start was merged: It ran out\./s,
    );
    assert.equal(await rig.api.synthesize([]), 'There are no results.');
  });
});

describe('a pipeline', () => {
  afterEach(closeHosts);
  const stages = [{ task: 'FIRST' }, { task: 'SECOND', agent: 'explorer' }, { task: 'THIRD' }];
  const readB = [call('Read', { file_path: 'b' })];
  const replies = {
    THIRD: [write('c'), 'Third done.'],
    SECOND: [readB, ({ results }) => `Saw ${results[0].text}`],
    FIRST: [write('b'), 'First done.'],
  };

  it('hands on text and files, and leaves one cumulative proposal', async () => {
    const rig = await openHost({ script: parts(replies) });
    const team = await rig.api.pipeline(stages);
    assert.match(rig.requestsOf('THIRD')[0].first, /First done\..*Saw 1\tnew/s);
    assert.deepEqual([team.status, team.output, team.chosen.files], ['completed', 'Third done.', ['b', 'c']]);
    assert.deepEqual(
      (await pending(rig.api)).map(({ id }) => id),
      [team.chosen.id],
    );
    assert.deepEqual((await rig.api.accept(team.chosen.id)).applied, ['b', 'c']);
  });

  it('retries a failed stage, even after a reload, without redoing those before it', async () => {
    const rig = await openHost({ script: parts({ ...replies, THIRD: [write('half'), broken] }) });
    const failed = await rig.api.pipeline(stages);
    assert.deepEqual([failed.status, failed.chosen.files], ['failed', ['b']]);
    await rig.reload();
    const before = rig.model.requests.length;
    rig.model.script = parts({ THIRD: replies.THIRD });
    const team = await rig.api.retryPipeline(failed.id);
    assert.deepEqual([team.status, rig.model.requests.length - before], ['completed', 2]);
    assert.deepEqual(
      (await pending(rig.api)).map(({ files }) => files),
      [['b', 'c']],
    );
    await assert.rejects(rig.api.retryPipeline(failed.id), /not a pipeline that stopped short/);
  });

  it('leaves open a stage that the user has taken further meanwhile', async () => {
    const rig = await openHost({ script: () => '' });
    const takeFurther = async () => (await messageRun(rig.host, rig.host.ledger.all()[0].id, { text: 'More' })).done;
    rig.model.script = parts({
      THIRD: [() => takeFurther().then(() => write('c')), 'Done.'],
      FIRST: [...replies.FIRST, write('extra'), 'Done.'],
    });
    await rig.api.pipeline([stages[0], stages[2]]);
    assert.deepEqual(
      (await pending(rig.api)).map(({ files }) => files),
      [
        ['b', 'extra'],
        ['b', 'c'],
      ],
    );
  });

  it('is retried under its own budget, and without changes that were discarded', async () => {
    const rig = await openHost({ script: parts({ ...replies, THIRD: [broken] }) });
    const failed = await rig.api.pipeline([stages[0], stages[2]], { budget: { maxTokens: 6000 } });
    await rig.api.discard(failed.chosen.id);
    rig.model.script = spender;
    const team = await rig.api.retryPipeline(failed.id);
    assert.deepEqual([team.members.at(-1).title, team.members.at(-1).files.includes('b')], ['1. FIRST', false]);
    assert.match(team.output, /the team's budget of 6,000 tokens/);
  });

  it('does not carry changes into another folder', async () => {
    const folders = [makeRepository(), makeRepository()];
    const { api } = await openHost({ folders, script: parts(replies) });
    assert.match(
      (await api.pipeline([stages[0], { ...stages[2], workingDirectory: folders[1] }])).output,
      /cannot start from it/,
    );
  });

  it('starts no later stage once it is cancelled', async () => {
    const rig = await openHost({ script: parts({ ...replies, SECOND: [hang] }) });
    const team = await cancelled(rig, 3, (options) => rig.api.pipeline(stages, options));
    assert.deepEqual(
      [team.status, statuses(team), team.chosen.files],
      ['cancelled', ['completed', 'cancelled'], ['b']],
    );
  });

  it('stops at a stage that runs out of budget, and goes on from it once that has been given more', async () => {
    const rig = await openHost({ script: parts(replies) });
    const short = await rig.api.pipeline([{ ...stages[0], budget: { maxTokens: 100 } }, stages[2]]);
    assert.deepEqual([short.status, statuses(short)], ['out_of_budget', ['out_of_budget']]);
    await (await messageRun(rig.host, short.members[0].id, { budget: { maxTokens: 10_000 } })).done;
    const team = await rig.api.retryPipeline(short.id);
    assert.deepEqual(
      [statuses(team), team.chosen.files],
      [
        ['completed', 'completed'],
        ['b', 'c'],
      ],
    );
  });
});

describe('generate and verify', () => {
  afterEach(closeHosts);
  const generator = [
    { thinking: 'MY-REASONING', calls: write('b', 'draft\n') },
    'MY-ACCOUNT',
    write('b', 'final\n'),
    'Fixed.',
  ];
  const run = (api, options) => api.generateAndVerify({ task: 'MAKE' }, options);
  const withVerifier = (replies) => openHost({ script: parts({ 'call Verdict': replies, MAKE: generator }) });

  it('sends a rejection back, and passes the revision, without showing the verifier any reasoning', async () => {
    const judge = ({ first }) => [
      ...write('scratch'),
      ...(first.includes('+final') ? verdict() : verdict('Still a draft.')),
    ];
    const rig = await withVerifier([judge, 'Done.']);
    const team = await run(rig.api, { criteria: 'NO-DRAFTS' });
    assert.match(team.output, /^\*\*Verified in round 2/);
    const seen = JSON.stringify(rig.requestsOf('call Verdict').map(({ body }) => body));
    assert.match(seen, /NO-DRAFTS.*\+draft/);
    assert.doesNotMatch(seen, /MY-REASONING|MY-ACCOUNT/);
    assert.ok(rig.model.requests.some(({ last }) => last.includes('- Still a draft.')));
    assert.deepEqual(
      (await pending(rig.api)).map(({ id, files }) => [id, files]),
      [[team.chosen.id, ['b']]],
    );
  });

  it('gives up after its rounds', async () => {
    const team = await run((await withVerifier([verdict('Wrong.'), 'Done.'])).api, { rounds: 2 });
    assert.deepEqual([team.status, team.members.length, team.chosen.hasChanges], ['failed', 3, true]);
    assert.match(team.output, /Rejected in round 2 of 2.*Wrong\./s);
  });

  const contradictory = [call('Verdict', { evidence: 'x', problems: ['Broken.'], passed: true })];
  for (const [name, replies] of Object.entries({
    'only says so': ['PASS', 'PASS'],
    fails: [broken],
    'contradicts itself': [contradictory, 'PASS', 'PASS'],
  })) {
    it(`is not passed by a verifier that ${name}`, async () => {
      const team = await run((await withVerifier(replies)).api);
      assert.equal(team.status, 'failed');
      assert.match(team.output, /gave no verdict/);
    });
  }

  it('holds the generator to one budget over all its rounds', async () => {
    const script = (request) =>
      request.first.includes('call Verdict')
        ? [verdict('No.'), 'Done.'][request.turn]
        : request.results.length
          ? 'Done.'
          : spender(request);
    const team = await (await openHost({ script })).api.generateAndVerify(
      { task: 'MAKE', budget: { maxTokens: 3500 } },
      { rounds: 10 },
    );
    assert.deepEqual([team.status, team.chosen.usage.tokens <= 3500], ['out_of_budget', true]);
  });

  it('does not vouch for work that was changed while it was checked', async () => {
    const change = async () => (await messageRun(rig.host, rig.host.ledger.all()[0].id, { text: 'More' })).done;
    const rig = await withVerifier([() => change().then(() => verdict()), 'Done.']);
    assert.match((await run(rig.api)).output, /Not verified: the work was changed/);
  });

  it('reminds a verifier once of its verdict', async () => {
    assert.equal((await run((await withVerifier(['Looks fine.', verdict(), 'Done.'])).api)).status, 'completed');
  });

  it('keeps the unverified work when it is cancelled', async () => {
    const rig = await withVerifier([hang]);
    const team = await cancelled(rig, 3, (options) => run(rig.api, options));
    assert.deepEqual([team.status, team.chosen.files], ['cancelled', ['b']]);
  });

  it('is not a pass when the budget leaves nothing for the verifier', async () => {
    const team = await run((await withVerifier([verdict(), 'Done.'])).api, { budget: { maxTokens: 3000 } });
    assert.deepEqual([team.status, statuses(team)], ['out_of_budget', ['completed', 'out_of_budget']]);
  });
});

describe('best of N', () => {
  afterEach(closeHosts);
  const choose = (winner) => [call('Choose', { reasons: 'It is plainer.', winner })];
  /** The judge's replies, and the first reply of each attempt in the order in which they ask. */
  const open = (judge, firsts = ['1', '2', '3'].map((n) => write('b', `try ${n}\n`))) =>
    openHost({
      settings: { maxConcurrent: 1 },
      script: parts({ 'call Choose': judge, MAKE: [() => firsts.shift(), 'Tried.'] }),
    });

  it('has a judge compare the diffs, and leaves every proposal open', async () => {
    const rig = await open([choose('Attempt 2'), 'Done.']);
    const team = await rig.api.bestOf({ task: 'MAKE' });
    assert.match(rig.requestsOf('call Choose')[0].first, /\+try 1.*\+try 2.*\+try 3/s);
    assert.deepEqual([team.status, team.chosen.title, (await pending(rig.api)).length], ['completed', 'Attempt 2', 3]);
    await rig.api.accept(team.chosen.id);
    assert.equal(rig.read('b'), 'try 2\n');
  });

  it('does not let a failed attempt win', async () => {
    const rig = await open([choose('Attempt 1'), choose('Attempt 3'), 'Done.'], [broken, write('b'), write('c')]);
    const team = await rig.api.bestOf({ task: 'MAKE' });
    assert.equal(team.chosen.title, 'Attempt 3');
    assert.match(team.output, /Attempt 1 did not complete.*No access/);
  });

  it('has no winner if the judge names none', async () => {
    const team = await (await open(['The first.', 'The first.'])).api.bestOf({ task: 'MAKE' }, { attempts: 2 });
    assert.deepEqual([team.status, team.chosen], ['failed', undefined]);
  });

  it('keeps the attempts when it is cancelled', async () => {
    const rig = await open([hang]);
    const team = await cancelled(rig, 7, (options) => rig.api.bestOf({ task: 'MAKE' }, options));
    assert.deepEqual([team.status, team.chosen, (await pending(rig.api)).length], ['cancelled', undefined, 3]);
  });

  it('shares one cost cap among the attempts', async () => {
    const { api } = await openHost({ script: spender });
    const team = await api.bestOf({ task: 'MAKE' }, { attempts: 4, budget: { maxCostUsd: 0.08 } });
    assert.equal(team.status, 'out_of_budget');
    assert.ok(team.usage.costUsd <= 0.08 && team.usage.costUsd > 0.06, `${team.usage.costUsd}`);
  });
});

describe('a team', () => {
  afterEach(closeHosts);
  const members = {
    'Merge these': ['Merged.'],
    'call Verdict': [verdict(), 'Done.'],
    'call Choose': [[call('Choose', { reasons: 'r', winner: 'Attempt 1' })], 'Done.'],
    BETA: ['B.'],
    ALPHA: ['A.'],
  };

  for (const [command, expected] of [
    ['/parallel @explorer ALPHA ;; BETA', /^Merged/],
    ['/pipeline\n1. ALPHA\n2. BETA', /^B\.$/],
    ['/verify ALPHA', /Verified in round 1/],
    ['/best-of 2 ALPHA', /Attempt 1 was judged best/],
  ]) {
    it(`starts from ${command.split(/\s/)[0]}, and is shown in the chat with no request of the main agent`, async () => {
      const rig = await openHost({ script: parts(members) });
      const reply = await rig.api.chat(command);
      assert.match(reply, expected);
      await until(() => rig.view().items.length === 2);
      assert.deepEqual(
        rig.view().items.map(({ id, text }) => id ?? text),
        [rig.host.ledger.teams()[0].id, reply],
      );
    });
  }

  it('says how a command is used', async () => {
    const { api } = await openHost({ script: () => 'An ordinary reply.' });
    await assert.rejects(api.chat('/parallel one thing'), /at least two tasks/);
    await assert.rejects(api.chat('/best-of 99 x'), /attempts/);
    await assert.rejects(api.chat('/verify'), /Say what to do/);
    assert.equal(await api.chat('/usr/bin is missing'), 'An ordinary reply.');
  });

  for (const pattern of ['parallel', 'pipeline', 'verify', 'best_of']) {
    it(`is open to the main agent as ${pattern}`, async () => {
      const input = { pattern, tasks: [{ prompt: 'ALPHA' }] };
      const { api } = await openHost({
        script: parts({ ...members, Hi: [[call('Team', input)], ({ results }) => results[0].text] }),
      });
      assert.match(await api.chat('Hi'), /\n---\nTeam \w+: done, [\d.]+k tokens · \$/);
    });
  }

  it('ends at its own time limit', async () => {
    const { api } = await openHost({ script: hang });
    assert.equal((await api.parallel([{ task: 'T' }], { budget: { timeoutMs: 300 } })).status, 'out_of_budget');
  });
});
