import assert from 'node:assert/strict';
import { closeHosts, openHost } from '../rig/host.js';

// Spends a few cents of the caller's credit. No command is allowed to run.
describe('against the real API', () => {
  afterEach(closeHosts);

  it('delegates an edit, accepts it, and goes on with the cache in use', async () => {
    const rig = await openHost({
      script: () => 'The stand-in is not used.',
      files: { 'greet.js': 'export const greeting = "Helo";\n' },
      baseUrl: '',
      key: process.env.ANTHROPIC_API_KEY,
      manual: true,
      settings: { maxCostUsd: 0.5 },
    });
    const { approvals } = rig.host;
    approvals.listeners.add(({ id }) =>
      approvals.answer(id, { allowed: false, reason: 'Only a subagent may edit, and nothing may be run.' }),
    );
    await rig.api.chat('Have one subagent fix the spelling in greet.js. Run no commands.');
    const [run] = await rig.api.listRuns();
    assert.deepEqual([run.status, run.files], ['completed', ['greet.js']]);
    await rig.api.accept(run.id);
    assert.match(rig.read('greet.js'), /Hello/);
    assert.match(await rig.api.chat('In one word, what does the greeting say now?'), /hello/i);
    const { usage } = [...rig.host.chats.current.transcript.replay()].findLast(({ type }) => type === 'charged');
    assert.ok(usage.cacheRead > usage.input + usage.cacheWrite, 'most of the last prompt came from the cache');
  });
});
