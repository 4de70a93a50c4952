import { setTimeout as sleep } from 'node:timers/promises';
import type { Account } from '../agent/budget.ts';
import type { Charge, Ending, InputEvent } from '../agent/events.ts';
import type { Step } from '../agent/loop.ts';
import { callsOf, type ReplyBlock } from '../agent/messages.ts';
import { billFor, quoteFor } from '../models/billing.ts';
import { factsOf } from '../models/catalog.ts';
import type { Attempt, Model, ModelRequest } from '../models/model.ts';
import { afterFault } from '../models/retry.ts';
import { type Transcript, tellOnce } from './transcript.ts';

export interface StepOptions {
  transcript: Transcript;
  send: Model;
  model: string;
  effort?: ModelRequest['effort'];
  maxOutputTokens?: number;
  account: Account;
  maxRequests?: number;
  /** It has the memory tools. */
  remembers?: boolean;
  /** Takes the messages that have arrived for this agent. They enter between requests. */
  takeMail(): InputEvent[];
  /** Whether any of them needs an answer, so that the turn must not end yet. */
  owesAnswer(): boolean;
}

const FULL_SHARE = 0.85;
const NEARLY_FULL = 'Your context is nearly full. Save what is durable to your memory now, and then go on.';
const LOW_SHARE = 0.15;
const LOW_BUDGET =
  'Your budget is nearly spent. Start nothing new: leave the files consistent, then report what is done and what is not.';

/** The model's side of one turn, for any agent: the budget check, the request, its retries and its record. */
export function createStep(options: StepOptions): (signal: AbortSignal) => Promise<Step> {
  const { transcript, account, maxRequests = Infinity } = options;
  let requests = 0;
  let warned = false;

  return async (signal) => {
    if (requests++ >= maxRequests)
      return end({ status: 'out_of_budget', reason: `It used all ${maxRequests} of its turns.` });
    for (const input of options.takeMail()) transcript.emit(input);
    if (!warned && requests > 1 && (account.shareLeft < LOW_SHARE || requests === maxRequests)) {
      warned = true;
      transcript.emit({ type: 'input', from: 'offshoot', text: LOW_BUDGET });
    }
    if (options.remembers && transcript.history.contextTokens > FULL_SHARE * factsOf(options.model).contextTokens)
      tellOnce(transcript, NEARLY_FULL);
    try {
      const step = await requestWithRetries(options, signal);
      const answered = step.kind === 'end' && step.ending.status === 'completed';
      return answered && options.owesAnswer() ? { kind: 'calls', calls: [] } : step;
    } catch (error) {
      if (signal.aborted) return end({ status: 'cancelled' });
      throw error;
    }
  };
}

function end(ending: Ending): Step {
  return { kind: 'end', ending };
}

async function requestWithRetries(options: StepOptions, signal: AbortSignal): Promise<Step> {
  const { transcript } = options;
  let droppedThinking = false;
  for (let number = 1; ; number++) {
    const attempt = await requestOnce(options, signal);
    if ('refused' in attempt) return end({ status: 'out_of_budget', reason: attempt.refused });
    if (!attempt.fault) return recordReply(transcript, attempt.blocks, attempt.stopReason);

    if (attempt.fault.kind === 'stale-thinking' && !droppedThinking) {
      droppedThinking = true;
      transcript.emit({ type: 'thinking_dropped' });
      continue;
    }
    const next = afterFault(attempt.fault, number);
    if (signal.aborted || 'giveUp' in next) {
      // The user has read this much, so it stays. Thinking that broke off has no signature, and cannot.
      const said = attempt.blocks.filter(({ type }) => type === 'text');
      if (said.length > 0) transcript.emit({ type: 'reply', blocks: said });
      signal.throwIfAborted();
    }
    if ('giveUp' in next) return end({ status: 'failed', reason: next.giveUp, fix: attempt.fault.fix });
    transcript.emit({ type: 'retrying', reason: attempt.fault.reason, attempt: number, waitMs: next.waitMs });
    await sleep(next.waitMs, undefined, { signal });
  }
}

async function requestOnce(options: StepOptions, signal: AbortSignal): Promise<Attempt | { refused: string }> {
  const { transcript, model, effort, account } = options;
  const { history } = transcript;
  const quote = quoteFor(model, history, options.maxOutputTokens ?? factsOf(model).maxOutputTokens);
  const grant = await account.admit(quote, signal);
  if ('refused' in grant) return grant;
  let charge: Charge = { tokens: 0, costUsd: 0 };
  let streamedBytes = 0;
  try {
    const attempt = await options.send({
      model,
      effort,
      prompt: history,
      maxOutputTokens: grant.maxOutputTokens,
      signal,
      onDelta(kind, text) {
        streamedBytes += Buffer.byteLength(text);
        transcript.emit({ type: 'delta', kind, text });
      },
    });
    if (attempt.usage) {
      const bill = billFor(model, history, { ...attempt, usage: attempt.usage }, streamedBytes);
      charge = bill.charge;
      transcript.emit({ type: 'charged', ...bill });
    }
    return attempt;
  } finally {
    grant.settle(charge);
  }
}

function recordReply(transcript: Transcript, blocks: ReplyBlock[], stopReason: string): Step {
  if (stopReason === 'refusal')
    return end({ status: 'failed', reason: 'The model declined this request.', fix: 'new-chat' });
  transcript.emit({ type: 'reply', blocks, ...(stopReason === 'max_tokens' && { cut: true }) });
  if (stopReason === 'model_context_window_exceeded') {
    return end({
      status: 'failed',
      reason: "The conversation has filled the model's context window.",
      fix: 'new-chat',
    });
  }
  const calls = callsOf(blocks);
  // A call that was cut off still parses, so calls run only when the model itself stopped for them.
  if (stopReason === 'tool_use' && calls.length > 0) return { kind: 'calls', calls };
  const finished = calls.length === 0 && ['end_turn', 'stop_sequence', 'tool_use'].includes(stopReason);
  if (!finished) return { kind: 'unfinished', calls };
  return end(
    transcript.lastWords
      ? { status: 'completed' }
      : { status: 'completed', reason: 'The model ended without a reply.' },
  );
}
