import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { reversalOf } from '../../src/changes/receipt.ts';
import { readDraft } from '../../src/editor/drafts.ts';
import { Books } from '../../src/gateway/books.ts';
import { finishMerge } from '../../src/proposals/hand-merge.ts';
import { Ledger } from '../../src/runs/ledger.ts';
import { closeHosts, openHost } from '../rig/host.js';
import { scratch } from '../rig/repository.js';

// The files under test/stored are as a release wrote them, but for their paths. They are never to be edited.
describe('what version 1 stored', () => {
  afterEach(closeHosts);

  it('opens whole: the chat, the runs, a part-decided proposal, a team and a finding', async () => {
    const storageDir = scratch();
    cpSync(join(import.meta.dirname, '../stored/v1'), storageDir, { recursive: true });
    const { host, api, view, options } = await openHost({ storageDir, script: () => '' });
    assert.deepEqual(
      view()
        .items.map(({ kind }) => kind)
        .join(),
      'user,thinking,call,call,thinking,text,note,text',
    );
    assert.deepEqual(
      (await api.listRuns()).map(({ title, status, output, files }) => [title, status, output, files]),
      [
        ['Change lines', 'completed', 'Changed.', ['a.txt']],
        ['Add a file', 'completed', 'Added.', []],
        ['code-reviewer', 'completed', 'Done.', []],
      ],
    );
    for (const run of host.ledger.all()) assert.equal(view(host.transcripts.get(run.id)).items.at(-1).text, run.output);
    assert.deepEqual(
      host.ledger.teams().map(({ outcome }) => outcome.headline),
      ['1 finding: 1 low.'],
    );
    assert.deepEqual(
      host.findings.open().map(({ title, line }) => [title, line]),
      [['Three is odd', 3]],
    );
    assert.deepEqual([host.chats.list().map(({ title }) => title), options.warnings], [['Hello'], []]);
  });
});

describe('what release 0.2.0 stored', () => {
  afterEach(closeHosts);
  const RECEIPT = 'checkpoints/first/2aee5beb';
  const copy = () => {
    const storageDir = scratch();
    cpSync(join(import.meta.dirname, '../stored/0.2.0'), storageDir, { recursive: true });
    return storageDir;
  };

  it('opens whole and goes on: a compacted and rewound chat, a receipt, a choice and the bridge', async () => {
    const storageDir = copy();
    const { host, api, view, model, options } = await openHost({ storageDir, script: () => 'Done.' });
    const said = view().items.filter(({ kind }) => kind === 'user');
    assert.deepEqual(
      said.map(({ text }) => text),
      ['Look at @a.txt', 'Edit it'],
    );
    const { transcript } = host.chats.current;
    assert.deepEqual(
      [transcript.isPlanning, transcript.waiting.get('later').text, host.chats.list()[0].title],
      [true, 'And then', 'Renamed'],
    );
    await api.chat('More');
    // Its paths were changed, so its thinking no longer fits its signatures, and is dropped.
    assert.match(model.rejections.shift(), /signature/);
    assert.match(model.requests.at(-1).first, /A summary\..*Edit it/s);

    const [{ path, base, head }] = await reversalOf(join(storageDir, RECEIPT));
    assert.deepEqual([path, `${head.bytes}`, `${base.bytes}`], ['/project/a.txt', 'one\n', 'two\n']);
    assert.equal(host.choices.get(['setup', '/project', 'make']), 'yes');
    const [session] = new Books(join(storageDir, 'bridge.jsonl'), assert.fail).sessions.values();
    assert.equal(host.transcripts.get(session.conversationId).lastWords, 'Heard Hello');
    assert.deepEqual(options.warnings, []);
  });

  it('opens an unsent draft, and finishes a merge by hand unless a newer version began it', async () => {
    const storageDir = copy();
    assert.deepEqual(readDraft({ storageDir }, 'first'), {
      text: 'Not yet sent',
      attachments: [{ label: 'a.txt', text: 'one' }],
      images: [{ mediaType: 'image/png', data: 'AAAA' }],
    });
    const folder = join(storageDir, 'offshoot-merge');
    const accepts = { acceptMerged: (_, { path, base, head }) => ({ seen: [path, `${base.bytes}`, `${head.bytes}`] }) };
    assert.deepEqual(await finishMerge({ accepts }, folder), { id: 'ebd79047', seen: ['a.txt', 'mine\n', 'both\n'] });
    writeFileSync(join(folder, 'start.json'), '{"version":2}');
    await assert.rejects(finishMerge({ accepts }, folder), /newer Offshoot/);
  });

  it('refuses a receipt of a newer version, and leaves it untouched', async () => {
    const file = join(copy(), RECEIPT);
    const newer = readFileSync(file, 'utf8').replace('"version":1', '"version":2');
    writeFileSync(file, newer);
    await assert.rejects(reversalOf(file), /newer Offshoot/);
    assert.equal(readFileSync(file, 'utf8'), newer);
  });
});

describe('what release 0.3.0 stored', () => {
  it('opens a ledger from which a run was cleared', () => {
    const ledger = new Ledger(join(import.meta.dirname, '../stored/0.3.0/runs.jsonl'), assert.fail);
    ledger.catchUp();
    assert.deepEqual(
      ledger.all().map(({ title, proposal }) => [title, proposal.files.length]),
      [['Change it again', 1]],
    );
  });
});
