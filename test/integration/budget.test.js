import assert from 'node:assert/strict';
import fc from 'fast-check';
import { closeHosts, openHost } from '../rig/host.js';
import { call } from '../stand-in/index.js';

const RUNS = Number(process.env.OFFSHOOT_CASES ?? 12);
const PRICES = { 'claude-sonnet-5-6': [2, 10, 0.1], 'claude-opus-5-6': [4, 20, 0.2] };

const budget = fc.record(
  {
    maxTokens: fc.integer({ min: 1000, max: 15_000 }),
    maxCostUsd: fc.integer({ min: 3, max: 120 }).map((n) => n / 1000),
  },
  { requiredKeys: ['maxTokens'] },
);
const step = fc.oneof(
  fc.record({ say: fc.integer({ min: 1, max: 30_000 }) }),
  fc.record({ read: fc.integer({ min: 1, max: 6 }) }),
  fc.record({ children: fc.integer({ min: 1, max: 3 }) }),
  fc.record({ expireCache: fc.constant(true) }),
);
const tree = fc.record({
  model: fc.constantFrom(...Object.keys(PRICES)),
  team: budget,
  members: fc.array(budget, { minLength: 1, maxLength: 4 }),
  steps: fc.array(step, { minLength: 1, maxLength: 6 }),
});

/** What the stand-in billed, worked out without any of Offshoot's own arithmetic. */
function billed(requests) {
  const prompt = ({ usage: u }) => u.input_tokens + u.cache_creation_input_tokens + u.cache_read_input_tokens;
  const lastOfEach = new Map(requests.map((request) => [request.first, request]));
  let costUsd = 0;
  for (const { usage: u, body } of requests) {
    const [input, output, read] = PRICES[body.model];
    costUsd +=
      ((u.input_tokens + 1.25 * u.cache_creation_input_tokens) * input +
        u.cache_read_input_tokens * read +
        u.output_tokens * output) /
      1e6;
  }
  return {
    costUsd,
    tokens: [...lastOfEach.values()].reduce((sum, request) => sum + prompt(request) + request.usage.output_tokens, 0),
  };
}

function assertWithin(requests, { maxTokens, maxCostUsd = Infinity }, what) {
  const { tokens, costUsd } = billed(requests);
  assert.ok(
    tokens <= maxTokens && costUsd <= maxCostUsd + 1e-9,
    `${what} used ${tokens} of ${maxTokens} tokens, $${costUsd} of $${maxCostUsd}`,
  );
}

describe('budgets', () => {
  afterEach(closeHosts);

  // The stand-in counts fewer tokens than Offshoot estimates, so here the estimate's error allows no excess at all.
  it('hold for every run and every tree, with real workers, whatever the agents do', async function () {
    this.timeout(RUNS * 15_000);
    const rig = await openHost({ files: { 'big.txt': 'some words here\n'.repeat(150) }, script: () => '' });
    let exhausted = 0;
    await fc.assert(
      fc.asyncProperty(tree, async ({ model, team, members, steps }) => {
        rig.options.settings = { model, maxSpawns: 10 };
        rig.model.requests.length = 0;
        rig.model.script = ({ first, turn }) => {
          const { say, read = 1, children, expireCache } = steps[turn % steps.length];
          if (expireCache) rig.model.advanceClock(600_000);
          const calls = children
            ? Array.from({ length: children }, (_, i) =>
                call('Agent', { prompt: `${/member-\d/.exec(first)} child ${turn} ${i}` }),
              )
            : Array(read).fill(call('Read', { file_path: 'big.txt' }));
          return turn > 15 ? 'Done.' : { text: 'word '.repeat((say ?? 5) / 5 + 1), calls };
        };
        const tasks = members.map((own, i) => ({ task: `member-${i}`, budget: own }));
        const { members: results } = await rig.api.parallel(tasks, { budget: team });
        const { requests } = rig.model;
        assertWithin(requests, team, 'the team');
        members.forEach((own, i) => {
          assertWithin(
            requests.filter(({ first }) => first.includes(`member-${i}`) && !first.includes('Merge these')),
            own,
            `member ${i}`,
          );
        });
        exhausted += results.filter(({ status, usage }) => status === 'out_of_budget' && usage.tokens > 0).length;
      }),
      { seed: 20270102, numRuns: RUNS, endOnFailure: true },
    );
    assert.ok(exhausted >= RUNS / 2, `only ${exhausted} runs reached a limit`);
  });
});
