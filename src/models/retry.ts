import { t } from '../agent/l10n.ts';
import type { ModelFault } from './model.ts';

const MAX_ATTEMPTS = 6;
const FIRST_WAIT_MS = 500;
/** A service that asks for a longer pause than this is reported, not waited for. */
const MAX_WAIT_MS = 120_000;

/** How long to wait after failed attempt number `attempt` (from 1), or why to give up. */
export function afterFault(fault: ModelFault, attempt: number): { waitMs: number } | { giveUp: string } {
  if (fault.kind !== 'transient') return { giveUp: fault.reason };
  if (attempt >= MAX_ATTEMPTS) return { giveUp: t('{0} Gave up after {1} tries.', fault.reason, attempt) };
  // The jitter keeps parallel subagents from coming back all at once.
  const waitMs = fault.retryAfterMs ?? FIRST_WAIT_MS * 2 ** (attempt - 1) * (1 - Math.random() / 4);
  if (waitMs <= MAX_WAIT_MS) return { waitMs: Math.round(waitMs) };
  return { giveUp: t('{0} It asks for a pause of {1} minutes.', fault.reason, Math.ceil(waitMs / 60_000)) };
}
