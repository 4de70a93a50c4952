import assert from 'node:assert/strict';
import { factsOf, useListings } from '../../src/models/catalog.ts';
import { listModels } from '../../src/models/connect.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const NO_USAGE = { input: 0, cacheWrite: 0, cacheRead: 0, output: 0 };
const FILES = {
  '.claude/agents/scout.md': '---\nname: Scout\ndescription: Looks.\nmodel: opus\ntools: Read\n---\nLook.\n',
};

describe('models', () => {
  afterEach(closeHosts);
  afterEach(() => useListings([]));
  const learn = async ({ model }) => {
    const listed = await listModels({ baseUrl: `${model.url}/v1`, key: DUMMY_KEY });
    useListings(listed);
    return listed;
  };

  it('are listed page by page, and only when asked', async () => {
    const rig = await openHost({ script: () => 'Hi.' });
    await rig.api.chat('Hello');
    assert.deepEqual(rig.model.listings, []);
    assert.equal((await learn(rig)).length, 18);
    assert.equal(rig.model.listings.length, 2);
    assert.deepEqual(factsOf('claude-opus-4-5'), {
      thinking: 'budgeted',
      efforts: ['low', 'medium', 'high', 'max'],
      contextTokens: 200_000,
      maxOutputTokens: 64_000,
      price: undefined,
    });
    rig.model.listing = null;
    await assert.rejects(learn(rig), { status: 404 });
  });

  it("take a gateway's limits, and the catalog's where it gives none", async () => {
    const rig = await openHost({ script: () => 'Hi.', gateway: true, settings: { model: 'tiny', effort: 'high' } });
    rig.model.listing = [
      { id: 'tiny', max_input_tokens: 32_000, max_tokens: 2000, capabilities: 'many' },
      { id: 'claude-opus-5-6', max_input_tokens: null, max_tokens: null, capabilities: null },
      { id: 'anthropic/claude-sonnet-5-6', context_length: 200_000 },
      { id: 'old', lifecycle: 'retired' },
      { id: 'editor:other/model' },
      { name: 'no id' },
    ];
    const windows = (await learn(rig)).map(({ id }) => factsOf(id).contextTokens);
    assert.deepEqual(windows, [32_000, 1_000_000, 200_000]);
    await rig.api.chat('Hello');
    const { max_tokens, output_config } = rig.model.requests[0].body;
    assert.deepEqual([max_tokens, output_config], [2000, undefined]);
  });

  it('are sent only an effort that they have', async () => {
    const rig = await openHost({ script: () => 'Hi.' });
    for (const model of ['claude-opus-5-6', 'claude-opus-4-6', 'claude-haiku-4-5']) {
      rig.options.settings = { model, effort: 'xhigh' };
      await rig.api.spawnSubagent({ task: 'Hello', tools: [] });
    }
    const efforts = rig.model.requests.map(({ body }) => body.output_config?.effort);
    assert.deepEqual(efforts, ['xhigh', 'high', undefined]);
  });

  it("come from the task, else the user's setting for the agent, else its file", async () => {
    const rig = await openHost({ script: () => 'Hi.', files: FILES });
    const spawn = (model) => rig.api.spawnSubagent({ task: 'Hello', agent: 'scout', tools: [], model });
    await spawn();
    rig.options.settings = { agentModels: new Map([['scout', 'claude-haiku-5-5']]) };
    await spawn();
    await spawn('fable');
    const models = rig.model.requests.map(({ body }) => body.model);
    assert.deepEqual(models, ['claude-opus-5-6', 'claude-haiku-5-5', 'claude-fable-5-2']);
  });

  for (const key of [undefined, DUMMY_KEY]) {
    it(`stay with the editor's provider whatever an agent file names, ${key ? 'with' : 'without'} a key`, async () => {
      const editorModel = async ({ model }) => ({
        blocks: [{ type: 'text', text: model }],
        usage: NO_USAGE,
        stopReason: 'end_turn',
      });
      const model = 'editor:local/claude-sonnet-5-6';
      const rig = await openHost({ files: FILES, key, editorModel, settings: { model } });
      const { output, usage } = await rig.api.spawnSubagent({ task: 'Hello', agent: 'scout' });
      assert.deepEqual([output, usage.costUsd, rig.model.requests], [model, undefined, []]);
      assert.ok(usage.tokens > 100);
    });
  }
});

describe('the language tools', () => {
  afterEach(closeHosts);
  const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });

  /** Each turn makes the calls that `ask` is given, and gives their results. */
  async function open() {
    const editor = { problems: [], versions: new Map(), settled: [], onSettle() {} };
    const language = {
      problems: () => [...editor.problems],
      versions: () => new Map(editor.versions),
      async settle(paths) {
        editor.settled.push(paths);
        editor.onSettle();
      },
      async find(_what, at) {
        editor.asked = at;
        return [at, ...editor.problems];
      },
    };
    const files = { 'a.js': 'subtotal(basket.total);\n', 'b.js': 'two\n', 'private/c.js': 'hidden\n', '.env': 'A=1\n' };
    const rig = await openHost({ files, language, rules: { deny: ['Read(./private/**)'] } });
    return Object.assign(editor, {
      rig,
      report(file, message, line = 1, severity = 'error') {
        const path = file.startsWith('/') ? file : `${rig.folder}/${file}`;
        editor.problems.push({ path, line, column: 1, severity, message, source: 'ts' });
      },
      async ask(...calls) {
        rig.model.script = ({ results }) => (results.length > 0 || calls.length === 0 ? 'Done.' : calls);
        await rig.api.chat('Go');
        return rig.model.requests.at(-1).results.map(({ text }) => text);
      },
    });
  }

  it('leave out files that are withheld or outside the workspace', async () => {
    const editor = await open();
    for (const file of ['b.js', 'private/c.js', '.env', '/elsewhere/d.js']) editor.report(file, 'Bad.');
    const at = { line: 1, symbol: 'total' };
    const [all, references, denied, outside, absent] = await editor.ask(
      call('LSP', { operation: 'diagnostics' }),
      call('LSP', { operation: 'references', file_path: 'a.js', ...at }),
      call('LSP', { operation: 'diagnostics', file_path: 'private/c.js' }),
      call('LSP', { operation: 'definition', file_path: '../x.js', ...at }),
      call('LSP', { operation: 'definition', file_path: 'b.js', ...at }),
    );
    assert.equal(all, 'b.js:1:1 error: Bad. (ts)');
    assert.equal(references, 'a.js:1:subtotal(basket.total);\nb.js:1:two');
    assert.equal(editor.asked.column, 17);
    assert.match(denied, /Read\(\.\/private/);
    assert.match(outside, /outside your working directory/);
    assert.match(absent, /does not hold "total"/);
  });

  it('tell a batch of edits, once, of the errors that it caused and of no others', async () => {
    const editor = await open();
    editor.report('a.js', 'Old.');
    editor.onSettle = () => {
      editor.problems = [];
      editor.report('a.js', 'Old.', 5);
      editor.report('a.js', 'A warning.', 1, 'warning');
      editor.report('b.js', 'New.');
      editor.report('private/c.js', 'Withheld.');
      editor.report('typed.js', "The user's own.");
      editor.versions.set(`${editor.rig.folder}/typed.js`, 2);
    };
    assert.deepEqual(await editor.ask(edit('a.js', 'basket', 'cart'), edit('b.js', 'two', 'three')), [
      'Changed a.js.',
      'Changed b.js.\nThe editor reports new errors since your edits:\nb.js:1:1 error: New. (ts)',
    ]);
    assert.deepEqual([editor.settled.length, editor.settled[0].length], [1, 2]);
    assert.equal(editor.rig.model.requests.at(-1).last, '');

    editor.report('a.js', 'Old.', 2);
    await editor.ask();
    assert.match(editor.rig.model.requests.at(-1).last, /your edits:\na\.js:\d:1 error: Old\. \(ts\)\nGo$/);
  });

  it('still tell of them when the last edit fails', async () => {
    const editor = await open();
    editor.onSettle = () => editor.report('a.js', 'New.');
    await editor.ask(edit('a.js', 'basket', 'cart'), edit('b.js', 'absent', 'x'));
    assert.match(editor.rig.model.requests.at(-1).last, /a\.js:1:1 error: New\./);
  });
});
