import type { ModelFault } from './model.ts';

const MAX_ATTEMPTS = 6;
const FIRST_WAIT_MS = 500;
/** A service that asks for a longer pause than this is reported, not waited for. */
const MAX_WAIT_MS = 120_000;

/** How long to wait after failed attempt number `attempt` (from 1), or why to give up. */
export function afterFault(fault: ModelFault, attempt: number): { waitMs: number } | { giveUp: string } {
  if (fault.kind !== 'transient') return { giveUp: fault.reason };
  if (attempt >= MAX_ATTEMPTS) return { giveUp: `${fault.reason} Gave up after ${attempt} tries.` };
  // The jitter keeps parallel subagents from coming back all at once.
  const waitMs = fault.retryAfterMs ?? FIRST_WAIT_MS * 2 ** (attempt - 1) * (1 - Math.random() / 4);
  if (waitMs <= MAX_WAIT_MS) return { waitMs: Math.round(waitMs) };
  return { giveUp: `${fault.reason} It asks for a pause of ${Math.ceil(waitMs / 60_000)} minutes.` };
}
