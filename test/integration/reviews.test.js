import assert from 'node:assert/strict';
import { join } from 'node:path';
import { baseCandidates } from '../../src/git/history.ts';
import { userCaller } from '../../src/host/chat.ts';
import { clearWork, finishedWork } from '../../src/host/clearing.ts';
import { messageRun } from '../../src/host/control.ts';
import { askAbout, fixFinding } from '../../src/reviews/actions.ts';
import { review } from '../../src/reviews/review.ts';
import { verifyFindings } from '../../src/reviews/verify.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { git, makeRepository, put, scratch } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const CODE = 'function mean(xs) {\n  let sum = 0;\n  for (const x of xs) sum += x;\n  return sum / xs.length;\n}\n';
const claim = (rest) => ({
  file_path: 'mean.js',
  start_line: 4,
  quote: 'return sum / xs.length;',
  severity: 'high',
  title: 'Divides by zero',
  reason: 'An empty list gives NaN.',
  ...rest,
});
const report = (...findings) => [call('ReportFindings', { findings })];
const echo = ({ results }) => results.map(({ text }) => text).join('\n');

async function open(replies, options) {
  const rig = await openHost({ files: { 'mean.js': CODE }, script: parts(replies), ...options });
  const file = { kind: 'files', paths: [join(rig.folder, 'mean.js')] };
  const start = (job) => rig.host.teams.start(job, userCaller(rig.host)).done;
  return Object.assign(rig, {
    start,
    review: async (scope = file, reviewers = ['code-reviewer']) => start(await review(rig.host, scope, reviewers)),
    found: () => rig.host.findings.open(),
  });
}

describe('a review', () => {
  afterEach(closeHosts);

  it('puts a finding where its quote is, and never shows one that it cannot place', async () => {
    const claims = [
      claim({ start_line: 40 }),
      claim({ title: 'Made up', quote: 'eval(xs)' }),
      claim({ title: 'No such file', file_path: 'other.js' }),
      claim({ title: 'Elsewhere', file_path: join(scratch(), 'mean.js') }),
      claim({ title: 'Misquoted', quote: 'let total = 0' }),
    ];
    const rig = await open({
      Review: [
        report(...claims),
        report(claim(), claim({ title: 'Misquoted', quote: '2\t  let sum = 0;', severity: 'low' })),
        'Done.',
      ],
    });
    const { output } = await rig.review();
    assert.match(echo(rig.model.requests[1]), /^Recorded 1 of 5/);
    assert.deepEqual(
      rig.found().map(({ title, line, endLine }) => [title, line, endLine]),
      [
        ['Divides by zero', 4, 4],
        ['Misquoted', 2, 2],
      ],
    );
    assert.match(output, /^- \*\*high\*\* \[mean.js:4].*\n- \*\*low\*\*/);
    assert.deepEqual(output.match(/(?<=^Left out.*: ).*/gm), ['Made up', 'No such file', 'Elsewhere']);
    await until(() => rig.view().items.at(-1)?.text === output);
    await rig.reload();
    assert.equal(rig.found().length, 2);
  });

  it('is read-only whatever the agent file says, and several reviewers run at once', async () => {
    const files = {
      'mean.js': CODE,
      '.claude/agents/w.md':
        '---\nname: writer\ndescription: d\npermissionMode: bypassPermissions\n---\nYou fix things.',
    };
    const tries = [
      call('Write', { file_path: 'mean.js', content: '' }),
      call('Bash', { command: 'rm mean.js' }),
      call('Agent', { prompt: 'x' }),
    ];
    const rig = await open({ Review: [[...tries, ...report(claim())], echo] }, { files });
    const { members } = await rig.review(undefined, ['writer', 'security-reviewer']);
    assert.deepEqual(
      rig.model.requests[0].tools.filter((name) => !name.startsWith('Memory')),
      ['Read', 'Glob', 'Grep', 'ReportFindings'],
    );
    assert.deepEqual(
      members.map(({ output }) => output.match(/not available/g).length),
      [3, 3],
    );
    assert.deepEqual([rig.read('mean.js'), rig.asked, rig.found().length], [CODE, [], 1]);
  });

  it('sums up what it found even when another review found the same, with titles as plain text', async () => {
    const rig = await open({ Review: [report(claim({ title: '__init__ [x](a.js:9)' })), 'Done.'] });
    for (const { output } of await Promise.all([rig.review(), rig.review()]))
      assert.ok(output.includes('\\_\\_init\\_\\_ \\[x\\](a.js:9)'), output);
    assert.equal(rig.found().length, 1);
  });

  it('does not call the code clean when the reviewer never reported', async () => {
    const rig = await open({ Review: ['It looks bad at line 3.', 'As I said.'] });
    const { status, output } = await rig.review();
    assert.equal(status, 'failed');
    assert.match(output, /^The review did not finish\..*It looks bad/s);
    rig.model.script = parts({ Review: [report(), 'Fine.'] });
    assert.match((await rig.review()).output, /^No problems found/);
  });

  it('can report after it is given more budget, even across a reload', async () => {
    const rig = await open({ Review: [report(claim()), 'Done.'] }, { settings: { maxCostUsd: 0.001 } });
    const { status, members } = await rig.review();
    assert.equal(status, 'out_of_budget');
    rig.options.settings = {};
    await rig.reload();
    await (await messageRun(rig.host, members[0].id, {})).done;
    assert.equal(rig.found().length, 1);
  });

  it('covers a selection, folders, uncommitted changes or a branch', async () => {
    const folder = makeRepository({ 'mean.js': CODE, 'lib/a.js': 'old a\n', 'lib/b.js': 'old b\n' });
    git(folder, 'switch', '-c', 'feature');
    put(folder, { 'lib/a.js': 'committed a\n' });
    git(folder, 'commit', '-am', 'Work');
    git(folder, 'switch', 'main');
    put(folder, { 'mean.js': 'moved on in main\n' });
    git(folder, 'commit', '-am', 'Other work');
    git(folder, 'switch', 'feature');
    put(folder, { 'lib/b.js': 'dirty b\n', 'new.js': 'untracked\n' });
    const rig = await open({ Review: [report(), 'Fine.'] }, { folder });
    const brief = async (scope) => (await rig.review(scope)) && rig.model.requests.at(-1).first;
    const added = async (scope) => (await brief({ kind: 'changes', ...scope })).match(/(?<=^\+)\w.*/gm);
    assert.match(
      await brief({ kind: 'selection', path: join(folder, 'mean.js'), line: 2, endLine: 3 }),
      /lines 2-3 of mean.js.*>\n2\t {2}let sum = 0;\n3\t[^\n]*\n</s,
    );
    assert.match(
      await brief({ kind: 'files', paths: [join(folder, 'lib'), join(folder, 'new.js')] }),
      /<paths>\nlib\nnew.js\n/,
    );
    assert.deepEqual(await added({ paths: [folder] }), ['dirty b', 'untracked']);
    assert.deepEqual(await added({ paths: [join(folder, 'new.js')] }), ['untracked']);
    assert.deepEqual(await added({ paths: [folder], base: 'main' }), ['committed a', 'dirty b', 'untracked']);
    assert.deepEqual(await baseCandidates({ root: folder }), ['main']);
    await assert.rejects(rig.review({ kind: 'changes', paths: [join(folder, 'mean.js')] }), /no changes to review/);
    await assert.rejects(rig.review({ kind: 'changes', paths: [folder], base: '--all' }), /not a branch or commit/);
    await assert.rejects(rig.review({ kind: 'files', paths: [scratch()] }), /outside the workspace/);
    rig.options.folders = [join(folder, 'lib')];
    assert.match(await brief({ kind: 'changes', paths: [folder] }), /^(?!.*untracked).*\+\+\+ b\/b.js\n/s);
  });
});

describe('a finding', () => {
  afterEach(closeHosts);
  const reviewed = async (replies, ...claims) => {
    const rig = await open({ ...replies, Review: [report(...claims), 'Done.'] });
    await rig.review();
    return rig;
  };
  const verdict = (outcome) => call('Verdict', { outcome, evidence: `It is ${outcome}.` });
  const test = call('Write', { file_path: 'mean.test.js', content: 'fails\n' });
  const fix = [
    [call('Edit', { file_path: 'mean.js', old_string: 'xs.length', new_string: '(xs.length || 1)' })],
    'Fixed.',
  ];

  it('is confirmed with a failing test, which its fix then carries; accepting that closes it', async () => {
    const rig = await reviewed(
      { 'Fix this': fix, 'A reviewer made': [[test, verdict('confirmed')], 'Done.'] },
      claim(),
    );
    const [{ id }] = rig.found();
    assert.match((await rig.start(verifyFindings(rig.host, [id]))).output, /\*\*confirmed\*\*/);
    const launch = fixFinding(rig.host, id, userCaller(rig.host));
    assert.throws(() => fixFinding(rig.host, id, userCaller(rig.host)), /already under way/);
    assert.deepEqual((await launch.done).files, ['mean.js', 'mean.test.js']);
    assert.equal((await rig.api.listRuns()).filter(({ hasChanges }) => hasChanges).length, 1);
    await rig.api.accept(launch.id);
    rig.model.script = () => 'Because.';
    await (await messageRun(rig.host, launch.id, { text: 'Why?' })).done;
    assert.deepEqual(rig.found(), []);
    await until(async () => {
      await clearWork(rig.host, await finishedWork(rig.host));
      return rig.host.ledger.all().length === 0;
    });
    await rig.reload();
    assert.deepEqual(rig.found(), []);
  });

  it('is refuted, leaving no proposal, or stays unsettled when there is no verdict', async () => {
    const replies = { 'Second claim': ['Probably.', 'Yes.'], 'A reviewer made': [[test, verdict('refuted')], 'Done.'] };
    const rig = await reviewed(replies, claim(), claim({ title: 'Second claim' }));
    await rig.start(
      verifyFindings(
        rig.host,
        rig.found().map(({ id }) => id),
      ),
    );
    assert.deepEqual(
      rig.found().map(({ check }) => check.outcome),
      ['refuted', 'unclear'],
    );
    assert.deepEqual(
      [rig.host.findings.unverified().length, (await rig.api.listRuns()).some(({ hasChanges }) => hasChanges)],
      [1, false],
    );
  });

  it('keeps its proof when a fix changes nothing, or a later verifier gives no verdict', async () => {
    const rig = await reviewed(
      { 'Fix this': ['It is not real.'], 'A reviewer made': [[test, verdict('confirmed')], 'Done.'] },
      claim(),
    );
    const [finding] = rig.found();
    const { members } = await rig.start(verifyFindings(rig.host, [finding.id]));
    assert.equal((await fixFinding(rig.host, finding.id, userCaller(rig.host)).done).hasChanges, false);
    rig.model.script = () => 'Hm.';
    await rig.start(verifyFindings(rig.host, [finding.id]));
    await clearWork(rig.host, await finishedWork(rig.host));
    assert.deepEqual(rig.found(), [finding]);
    assert.deepEqual(
      [finding.check.outcome, (await rig.api.listRuns()).filter(({ hasChanges }) => hasChanges).map(({ id }) => id)],
      ['confirmed', [members[0].id]],
    );
  });

  it('is verified worst first within the limit on spawns, and after a verifier is given more budget', async () => {
    const rig = await reviewed(
      { 'A reviewer made': [[verdict('refuted')], 'Done.'] },
      claim({ title: 'Minor', severity: 'low' }),
      claim(),
    );
    rig.options.settings = { maxSpawns: 1, maxCostUsd: 0.001 };
    const { members } = await rig.start(
      verifyFindings(
        rig.host,
        rig.found().map(({ id }) => id),
      ),
    );
    rig.options.settings = {};
    await (await messageRun(rig.host, members[0].id, {})).done;
    assert.deepEqual(
      rig.found().map(({ check }) => check?.outcome),
      [undefined, 'refuted'],
    );
  });

  it('can be asked about, and the answers carry into later questions', async () => {
    const rig = await reviewed({ 'has a question': ['Because of NaN.'] }, claim());
    for (const question of ['Why?', 'Really?'])
      await askAbout(rig.host, rig.found()[0].id, question, userCaller(rig.host)).done;
    assert.match(rig.model.requests.at(-1).first, /Divides by zero.*Why\?.*Because of NaN\..*Really\?$/s);
  });
});
