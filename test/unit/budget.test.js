import assert from 'node:assert/strict';
import fc from 'fast-check';
import { Account } from '../../src/agent/budget.ts';

const USD_PER_TOKEN = 1e-5;
const { signal } = new AbortController();

const request = fc
  .record({
    estimate: fc.integer({ min: 1, max: 3000 }),
    /** The real input is from half the estimate up to three times it, which is a token for every byte. */
    errorPercent: fc.oneof(fc.constant(0), fc.integer({ min: -50, max: 200 })),
    outputShare: fc.integer({ min: 0, max: 100 }),
  })
  .map((each) => ({ ...each, error: Math.floor((each.estimate * each.errorPercent) / 100) }));
const tree = fc.record({
  cap: fc.integer({ min: 500, max: 40_000 }),
  byCost: fc.boolean(),
  maxOutputTokens: fc.constantFrom(200, 2000, 64_000),
  runs: fc.array(
    fc.record({
      limit: fc.integer({ min: 500, max: 20_000 }),
      requests: fc.array(request, { minLength: 1, maxLength: 12 }),
    }),
    { minLength: 1, maxLength: 8 },
  ),
});

describe('accounts', () => {
  it('let no run or tree pass its limit by more than the error of one estimate, in any order of replies', async () => {
    let refusals = 0;
    await fc.assert(
      fc.asyncProperty(fc.scheduler(), tree, async (scheduler, { cap, byCost, maxOutputTokens, runs }) => {
        const budgetOf = (tokens) => (byCost ? { maxCostUsd: tokens * USD_PER_TOKEN } : { maxTokens: tokens });
        const charge = (tokens) => ({ tokens, costUsd: tokens * USD_PER_TOKEN });
        const top = new Account('the', budgetOf(cap));
        const worstError = (requests) => Math.max(0, ...requests.map(({ error }) => error));
        const play = async ({ limit, requests }) => {
          const account = new Account('its', budgetOf(limit), top);
          let spent = 0;
          for (const { estimate, error, outputShare } of requests) {
            const grant = await account.admit(
              { input: charge(estimate), maxOutputTokens, usdPerOutputToken: USD_PER_TOKEN },
              signal,
            );
            if (grant.refused) {
              refusals++;
              break;
            }
            await scheduler.schedule(Promise.resolve());
            const used = Math.max(estimate + error, 0) + Math.floor((grant.maxOutputTokens * outputShare) / 100);
            spent += used;
            grant.settle(charge(used));
          }
          assert.ok(spent <= limit + worstError(requests), `a run spent ${spent} of ${limit}`);
          return spent;
        };
        const total = (await scheduler.waitFor(Promise.all(runs.map(play)))).reduce((a, b) => a + b);
        assert.ok(
          total <= cap + worstError(runs.flatMap(({ requests }) => requests)),
          `the tree spent ${total} of ${cap}`,
        );
      }),
      { seed: 20270102, numRuns: 2000 },
    );
    assert.ok(refusals > 1000);
  });

  it('let requests that fit go side by side', async () => {
    const top = new Account('the', { maxCostUsd: 50 });
    const quote = {
      input: { tokens: 5000, costUsd: 0.0125 },
      maxOutputTokens: 64_000,
      usdPerOutputToken: USD_PER_TOKEN,
    };
    const grants = await Promise.all(
      Array.from({ length: 32 }, () => new Account('its', {}, top).admit(quote, signal)),
    );
    assert.deepEqual(new Set(grants.map((grant) => grant.maxOutputTokens)), new Set([64_000]));
  });
});
