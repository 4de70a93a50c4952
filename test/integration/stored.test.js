import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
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
