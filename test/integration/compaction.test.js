import assert from 'node:assert/strict';
import { submit } from '../../src/host/chat.ts';
import { messageRun } from '../../src/host/control.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { gate } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const SMALL = 'claude-haiku-4-5';
const isSummary = ({ last }) => last.includes('replaced by a summary that you write now');
const filler = (kilobytes, word = 'word') => `${word} and more of it\n`.repeat((kilobytes * 1024) / (word.length + 16));
const promptOf = ({ usage }) => usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
const read = (file_path) => call('Read', { file_path });

describe('a long conversation', () => {
  afterEach(closeHosts);

  it('has 300 turns with cancels, a model switch and two compactions, no 400, and 90% cache reads', async function () {
    this.timeout(120_000);
    let hold;
    const rig = await openHost({
      files: { 'a.txt': filler(0.5), 'b.txt': 'b\n' },
      settings: { compactAtTokens: 12_000 },
      async script(request) {
        if (isSummary(request)) return 'SUMMARY of the work.';
        if (request.results.length > 0) return 'Done.';
        const turn = Number([...request.last.matchAll(/Turn (\d+)/g)].at(-1)[1]);
        if (turn % 25 === 7) {
          hold.open();
          return { text: 'A reply that is cancelled as it streams.', chunkDelayMs: 200 };
        }
        if (turn % 60 === 20) return Array(25).fill(read('b.txt'));
        return turn % 3 === 0 ? [read('a.txt')] : `Answer ${turn}.`;
      },
    });
    for (let turn = 0; turn < 300; turn++) {
      if (turn === 150) rig.options.settings.model = 'claude-opus-5-6';
      hold = gate();
      const reply = rig.api.chat(`Turn ${turn}: please go on with the work that we have been doing all along.`);
      if (turn % 25 === 7) await hold.then(() => rig.host.chats.current.stop());
      await reply;
    }
    const { requests } = rig.model;
    assert.ok(requests.filter(isSummary).length >= 2);
    const isSteady = (request, at) =>
      at > 0 && !isSummary(requests[at - 1]) && request.body.model === requests[at - 1].body.model;
    const sum = (list, of) => list.reduce((total, request) => total + of(request), 0);
    const share = (list) => sum(list, ({ usage }) => usage.cache_read_input_tokens) / sum(list, promptOf);
    console.log(
      `      ${requests.filter(isSummary).length} compactions, ${share(requests.filter(isSteady))} cache reads`,
    );
    assert.ok(share(requests.filter(isSteady)) >= 0.9);
    assert.ok(share(requests.filter(isSummary)) >= 0.9, 'the summaries are read from the cache too');
  });

  it("keeps the user's words, pictures and standing notes, and is the same after a reload", async () => {
    const rig = await openHost({
      files: { 'a.txt': filler(28) },
      settings: { compactAtTokens: 12_000 },
      script: (request) =>
        isSummary(request) ? 'THE SUMMARY' : request.first.includes('THE SUMMARY') ? 'Done.' : [read('a.txt')],
    });
    const images = [{ mediaType: 'image/png', data: 'AAAA' }];
    assert.equal((await submit(rig.host, { text: 'Never touch b.txt', images })).reply, 'Done.');
    const { body, first } = rig.model.requests.at(-1);
    assert.equal(body.messages.length, 1);
    assert.match(first, /<environment>.*Never touch b\.txt.*THE SUMMARY/s);
    assert.equal(body.messages[0].content.filter(({ type }) => type === 'image').length, 1);
    const before = structuredClone(rig.host.chats.current.transcript.history);
    await rig.reload();
    assert.deepEqual(rig.host.chats.current.transcript.history, before);
  });

  it('survives a fan-out whose results alone overflow the window, and the summary sees each of them', async () => {
    const names = Array.from({ length: 40 }, (_, at) => `file${at}`);
    const rig = await openHost({
      files: Object.fromEntries(names.map((name) => [name, filler(28, `in-${name}`)])),
      settings: { model: SMALL },
      script: (request) =>
        isSummary(request) ? 'THE SUMMARY' : request.first.includes('THE SUMMARY') ? 'Done.' : names.map(read),
    });
    assert.equal(await rig.api.chat('Read all'), 'Done.');
    const [summary, ...others] = rig.model.requests.filter(isSummary);
    assert.deepEqual([others, names.filter((name) => !summary.first.includes(`in-${name} `))], [[], []]);
  });

  it('is compacted to fit a smaller model that the user switches to', async () => {
    const rig = await openHost({ script: (request) => (isSummary(request) ? 'THE SUMMARY' : 'Done.') });
    await rig.api.chat(filler(900));
    rig.options.settings.model = SMALL;
    assert.equal(await rig.api.chat('And now?'), 'Done.');
    assert.match(rig.model.requests.at(-1).first, /And now\?.*THE SUMMARY/s);
  });

  it("is compacted when a gateway's window proves smaller than was thought", async () => {
    const tooLong = { fault: { status: 400, message: 'prompt is too long' } };
    const rig = await openHost({
      script: (request) =>
        JSON.stringify(request.body).length > 60_000 ? tooLong : isSummary(request) ? 'THE SUMMARY' : filler(100),
    });
    await rig.api.chat('One');
    await rig.api.chat('Two');
    assert.match(rig.model.requests.at(-1).first, /Two.*THE SUMMARY/s);
  });

  it('lets the model act on what it reads again after a compaction, and gives up if that never fits', async () => {
    const files = Object.fromEntries(Array.from({ length: 30 }, (_, at) => [`f${at}`, filler(28)]));
    let wanted = [read('f0')];
    const script = (request) => (isSummary(request) ? 'THE SUMMARY' : request.results.length > 0 ? 'Done.' : wanted);
    const rig = await openHost({ files, script, settings: { model: SMALL, compactAtTokens: 12_000 } });
    assert.equal(await rig.api.chat('Go'), 'Done.');
    rig.host.chats.show();
    wanted = Object.keys(files).map(read);
    await assert.rejects(rig.api.chat('Go'), /keeps filling the context window/);
    assert.equal(rig.model.requests.filter(isSummary).length, 3);
  });

  it('goes on after a message that could never fit', async () => {
    const rig = await openHost({
      settings: { model: SMALL },
      script: (request) => (isSummary(request) ? 'THE SUMMARY' : 'Done.'),
    });
    await assert.rejects(rig.api.chat(filler(900)), /too long/);
    assert.match(rig.model.rejections.pop(), /too long/);
    assert.equal(await rig.api.chat('Never mind'), 'Done.');
  });

  it("keeps a resumed subagent's task, and repeats no request that has been answered", async () => {
    const rig = await openHost({
      script: (request) => (isSummary(request) ? 'THE SUMMARY' : filler(60)),
      settings: { compactAtTokens: 12_000 },
    });
    const { id } = await rig.api.spawnSubagent({ task: 'THE TASK' });
    await (await messageRun(rig.host, id, { text: 'ANSWERED' })).done;
    rig.options.settings.compactAtTokens = 10_000;
    await (await messageRun(rig.host, id, {})).done;
    await (await messageRun(rig.host, id, {})).done;
    const { first } = rig.requestsOf('THE SUMMARY').at(-1);
    assert.deepEqual([first.match(/THE TASK/g), /ANSWERED/.test(first)], [['THE TASK'], false]);
  });

  it('works in a subagent, within its budget', async () => {
    const rig = await openHost({
      files: { 'a.txt': filler(28) },
      settings: { compactAtTokens: 12_000 },
      script: (request) =>
        isSummary(request) ? 'THE SUMMARY' : request.first.includes('THE SUMMARY') ? 'Found.' : [read('a.txt')],
    });
    const { output, usage } = await rig.api.spawnSubagent({ task: 'THE TASK' });
    assert.equal(output, 'Found.');
    assert.match(rig.model.requests.at(-1).first, /THE TASK.*THE SUMMARY/s);
    assert.ok(usage.tokens < promptOf(rig.model.requests.at(-2)) * 1.5, 'nothing is counted twice but the prompt');
  });

  it('is compacted by /compact, with a focus, though the model first reaches for a tool', async () => {
    const rig = await openHost({
      script: (request) =>
        !isSummary(request)
          ? 'Done.'
          : request.tools.length > 0
            ? { text: 'Let me look.', calls: [read('a.txt')] }
            : 'THE SUMMARY',
    });
    await assert.rejects(rig.api.chat('/compact'), /nothing to compact/);
    await rig.api.chat('THE START');
    await rig.api.chat('/compact the schema');
    assert.match(rig.model.requests.at(-1).first, /THE START.*dwell on: the schema/s);
    await rig.api.chat('Next');
    const { first } = rig.model.requests.at(-1);
    assert.deepEqual([/THE SUMMARY.*Next/s.test(first), /THE START|Let me look/.test(first)], [true, false]);
  });

  for (const [what, answer] of [
    ['fails', { fault: { status: 403, message: 'No.' } }],
    ['is cut off', { text: 'Half a', stopReason: 'max_tokens' }],
  ]) {
    it(`loses nothing if the summary ${what}`, async () => {
      const rig = await openHost({ script: (request) => (isSummary(request) ? answer : 'Done.') });
      await rig.api.chat('THE START');
      await assert.rejects(rig.api.chat('/compact'), /could not be compacted/);
      await rig.api.chat('Next');
      assert.match(rig.model.requests.at(-1).first, /THE START/);
      assert.equal(rig.model.requests.at(-1).turn, 1);
    });
  }
});
