import { setTimeout as sleep } from 'node:timers/promises';
import type { Account } from '../agent/budget.ts';
import type { Charge, Ending } from '../agent/events.ts';
import { type History, tokensOf } from '../agent/history.ts';
import type { ReplyBlock } from '../agent/messages.ts';
import { billFor, quoteFor } from '../models/billing.ts';
import { factsOf } from '../models/catalog.ts';
import type { Attempt, Model, ModelRequest } from '../models/model.ts';
import { afterFault } from '../models/retry.ts';
import type { Settings } from './platform.ts';
import type { Transcript } from './transcript.ts';

export interface Line {
  transcript: Transcript;
  send: Model;
  model: string;
  effort?: ModelRequest['effort'];
  limits: Pick<Settings, 'maxOutputTokens' | 'compactAtTokens'>;
  account: Account;
}

export type Outcome = { blocks: ReplyBlock[]; stopReason: string } | { ending: Ending; isTooLong?: boolean };

/**
 * Sends the history within the budget, and tries again while that can help. With `aside`, it sends that prompt instead,
 * which is paid for but neither shown nor kept.
 */
export async function request(line: Line, signal: AbortSignal, aside?: History): Promise<Outcome> {
  const { transcript } = line;
  let droppedThinking = false;
  for (let number = 1; ; number++) {
    const attempt = await requestOnce(line, signal, aside);
    if ('refused' in attempt) return { ending: { status: 'out_of_budget', reason: attempt.refused } };
    const { fault } = attempt;
    if (!fault) return attempt;

    if (fault.kind === 'stale-thinking' && !droppedThinking) {
      droppedThinking = true;
      transcript.emit({ type: 'thinking_dropped' });
      continue;
    }
    const next = afterFault(fault, number);
    if (signal.aborted || 'giveUp' in next) {
      // The user has read this much, so it stays. Thinking that broke off has no signature, and cannot.
      const said = attempt.blocks.filter(({ type }) => type === 'text');
      if (said.length > 0 && !aside) transcript.emit({ type: 'reply', blocks: said });
      signal.throwIfAborted();
    }
    if ('giveUp' in next)
      return {
        ending: { status: 'failed', reason: next.giveUp, fix: fault.fix },
        isTooLong: fault.kind === 'too-long',
      };
    transcript.emit({ type: 'retrying', reason: fault.reason, attempt: number, waitMs: next.waitMs });
    await sleep(next.waitMs, undefined, { signal });
  }
}

async function requestOnce(line: Line, signal: AbortSignal, aside?: History): Promise<Attempt | { refused: string }> {
  const { transcript, model, effort, account, limits } = line;
  const prompt = aside ?? transcript.history;
  const quote = quoteFor(model, prompt, limits.maxOutputTokens ?? factsOf(model).maxOutputTokens);
  const grant = await account.admit(quote, signal);
  if ('refused' in grant) return grant;
  let charge: Charge = { tokens: 0, costUsd: 0 };
  let streamedBytes = 0;
  try {
    const attempt = await line.send({
      model,
      effort,
      prompt,
      maxOutputTokens: grant.maxOutputTokens,
      signal,
      onDelta(kind, text) {
        streamedBytes += Buffer.byteLength(text);
        if (!aside) transcript.emit({ type: 'delta', kind, text });
      },
    });
    if (attempt.usage) {
      const bill = billFor(model, prompt, { ...attempt, usage: attempt.usage }, streamedBytes);
      charge = bill.charge;
      transcript.emit({ type: 'charged', ...bill, ...(aside && { contextTokens: tokensOf(transcript.history) }) });
    }
    return attempt;
  } finally {
    grant.settle(charge);
  }
}
