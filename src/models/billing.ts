import { estimateTokens, type Quote } from '../agent/budget.ts';
import type { Charge, Usage } from '../agent/events.ts';
import { type History, sizeOf } from '../agent/history.ts';
import { factsOf, type Price } from './catalog.ts';
import type { Attempt } from './model.ts';

const CACHE_WRITE_FACTOR = 1.25;

function promptTokens({ input, cacheWrite, cacheRead }: Usage): number {
  return input + cacheWrite + cacheRead;
}

function costOf(price: Price, usage: Usage): number {
  const factor = price.longPrompt && promptTokens(usage) > price.longPrompt.aboveTokens ? price.longPrompt.factor : 1;
  const input = (usage.input + usage.cacheWrite * CACHE_WRITE_FACTOR) * price.input + usage.cacheRead * price.cacheRead;
  return ((input + usage.output * price.output) * factor) / 1e6;
}

/** The most that the next request can use. It assumes a cache miss, since a hit cannot be counted on. */
export function quoteFor(model: string, history: History, maxOutputTokens: number): Quote {
  const { price } = factsOf(model);
  const tokens = estimateTokens(history.newBytes);
  if (!price) return { input: { tokens }, maxOutputTokens };
  const usage = { input: 0, cacheWrite: history.contextTokens + tokens, cacheRead: 0, output: 0 };
  const costUsd = costOf(price, usage);
  return {
    input: { tokens, costUsd },
    maxOutputTokens,
    usdPerOutputToken: costOf(price, { ...usage, output: 1 }) - costUsd,
  };
}

/** What a request used. A reply that broke off, or came with no figures, is estimated: it was not free. */
export function billFor(
  model: string,
  history: History,
  attempt: Attempt & { usage: Usage },
  streamedBytes: number,
): { charge: Charge; contextTokens: number; usage: Usage } {
  const usage = { ...attempt.usage };
  if (promptTokens(usage) === 0) usage.input = history.contextTokens + estimateTokens(history.newBytes);
  if (attempt.fault) usage.output = Math.max(usage.output, estimateTokens(streamedBytes));
  else if (usage.output === 0) usage.output = estimateTokens(sizeOf(attempt.blocks));
  const { price } = factsOf(model);
  const prompt = promptTokens(usage);
  return {
    charge: {
      tokens: Math.max(prompt - history.contextTokens, 0) + usage.output,
      ...(price && { costUsd: costOf(price, usage) }),
    },
    usage,
    contextTokens: prompt + (attempt.fault ? 0 : usage.output),
  };
}
