import assert from 'node:assert/strict';
import * as vscode from 'vscode';
import { configure, useExtension } from '../rig/extension.js';
import { call, DUMMY_KEY, startStandIn } from '../stand-in/index.js';

describe("the editor's models", () => {
  const rig = useExtension();
  const inWorkspace = (name, value) =>
    vscode.workspace.getConfiguration('offshoot').update(name, value, vscode.ConfigurationTarget.Workspace);
  const failure = (text) => rig.api.chat(text).then(assert.fail, ({ message }) => message);
  let provider;

  before(async () => {
    provider = await startStandIn({ gateway: true });
    await configure('standIn.key', DUMMY_KEY);
    await configure('standIn.url', provider.url);
  });
  beforeEach(async () => {
    provider.script = () => 'From the editor.';
    provider.requests.length = 0;
    await configure('offshoot.model', 'editor:stand-in/large');
  });
  afterEach(() => assert.deepEqual(provider.rejections, []));
  after(async () => {
    await configure('offshoot.model', undefined);
    await configure('standIn.url', undefined);
    await provider.close();
  });

  it('take over a chat that has thinking and calls, and hand it back', async () => {
    rig.put({ 'a.txt': 'one\n' });
    const read = [call('Read', { file_path: rig.name('a.txt') })];
    rig.model.script = ({ results }) => (results.length ? 'Read.' : { thinking: 'Private thought.', calls: read });
    provider.script = ({ turn, results }) => (turn < 4 ? read : `It says ${results[0].text}`);
    await configure('offshoot.model', undefined);
    await rig.api.chat('Read it.');
    await configure('offshoot.model', 'editor:stand-in/large');
    assert.equal(await rig.api.chat('Read it twice more.'), 'It says 1\tone');
    assert.ok(!JSON.stringify(provider.requests[0].body).includes('Private thought.'));
    await configure('offshoot.model', undefined);
    assert.equal(await rig.api.chat('And again.'), 'Read.');
  });

  it('have their faults put in words, and are tried again only where that can help', async () => {
    provider.script = () => ({ fault: { status: 403, message: 'No.' } });
    assert.match(await failure('Hi'), /not allowed to use Stand-in Large/);
    provider.script = () => ({ fault: { status: 402, message: 'Buy more.' } });
    assert.match(await failure('Hi'), /quota is used up.*Buy more/);
    assert.equal(provider.requests.length, 2);
    provider.script = () =>
      provider.requests.length > 3 ? 'Back.' : { fault: { status: 429, message: 'Rate limited' } };
    assert.equal(await rig.api.chat('Hi'), 'Back.');
    await configure('offshoot.model', 'editor:stand-in/gone');
    assert.match(await failure('Hi'), /The editor has no model editor:stand-in\/gone/);
  });

  it('are compacted for their own window, and when the provider says that it is full', async () => {
    const isSummary = ({ last }) => last.includes('replaced by a summary');
    rig.put({ 'long.txt': `${'word '.repeat(20)}\n`.repeat(250) });
    const read = call('Read', { file_path: rig.name('long.txt') });
    await configure('offshoot.model', 'editor:stand-in/small');
    provider.script = () => (provider.requests.length === 1 ? [read, read] : 'Fine.');
    await rig.api.chat('Read it.');
    assert.deepEqual(provider.requests.map(isSummary), [false, true, false]);

    await configure('offshoot.model', 'editor:stand-in/large');
    const replies = [[read], { fault: { status: 400, message: 'Message exceeds token limit.' } }, 'Summary.', 'Fine.'];
    provider.script = () => replies.shift();
    assert.equal(await rig.api.chat('Again.'), 'Fine.');
    assert.ok(isSummary(provider.requests.at(-2)));
  });

  it('are stopped in mid-reply, and kept to a budget', async () => {
    provider.script = () => 'The first half … and the second.';
    const stopped = await rig.api.spawnSubagent({ task: 'Talk.', tools: [], budget: { timeoutMs: 2500 } });
    assert.match(stopped.output, /The first half …(?! and).*time limit/s);

    provider.script = () => `${'wordy'.repeat(8)} `.repeat(500);
    const result = await rig.api.spawnSubagent({ task: 'Talk.', tools: [], budget: { maxTokens: 2000 } });
    assert.equal(result.status, 'out_of_budget');
    assert.ok(result.usage.tokens < 2100, `${result.usage.tokens} tokens`);
  });

  it('can be chosen by a repository only within the provider that the user chose', async () => {
    const answer = async () => (await rig.api.spawnSubagent({ task: 'Who?', tools: [] })).output;
    rig.model.script = () => 'From the endpoint.';
    try {
      await inWorkspace('model', 'opus');
      assert.equal(await answer(), 'From the editor.');
      await inWorkspace('model', 'editor:stand-in/small');
      await answer();
      assert.equal(provider.requests.at(-1).body.model, 'small');
      await inWorkspace('agentModels', { general: 'editor:stand-in/large' });
      await configure('offshoot.model', undefined);
      assert.equal(await answer(), 'From the endpoint.');
      await configure('offshoot.agentModels', { General: 'editor:stand-in/large' });
      assert.equal(await answer(), 'From the editor.');
    } finally {
      await inWorkspace('model', undefined);
      await inWorkspace('agentModels', undefined);
      await configure('offshoot.agentModels', undefined);
    }
  });
});
