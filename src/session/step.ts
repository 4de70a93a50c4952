import type { Ending, InputEvent } from '../agent/events.ts';
import { tokensOf } from '../agent/history.ts';
import { t } from '../agent/l10n.ts';
import type { Step } from '../agent/loop.ts';
import { callsOf, type ReplyBlock } from '../agent/messages.ts';
import { compact, compactionPointOf, isJustCompacted, isOverflowing, isWorthCompacting } from './compaction.ts';
import { type Line, request } from './request.ts';
import type { Transcript } from './transcript.ts';

export interface StepOptions extends Line {
  maxRequests?: number;
  /** It has the memory tools. */
  remembers?: boolean;
  /** Tells it what has changed around it, before each request. */
  update?(): Promise<void>;
  /** Takes the messages that have arrived for this agent. They enter between requests. */
  takeMail(): InputEvent[];
  /** Whether any of them needs an answer, so that the turn must not end yet. */
  owesAnswer(): boolean;
}

const MAX_COMPACTIONS_IN_A_ROW = 2;
const NEARLY_FULL_SHARE = 0.9;
const NEARLY_FULL = 'Your context will soon be summarised. Save what is durable to your memory now, and then go on.';
const LOW_SHARE = 0.15;
const LOW_BUDGET =
  'Your budget is nearly spent. Start nothing new: leave the files consistent, then report what is done and what is not.';

/** The `step` of the loop, for any agent: one request, with its budget check, its retries and its record. */
export function createStep(options: StepOptions): (signal: AbortSignal) => Promise<Step> {
  const { transcript, account, maxRequests = Infinity } = options;
  let requests = 0;
  let warned = false;
  const compactOnce = compactorFor(options);

  return async (signal) => {
    if (requests++ >= maxRequests)
      return end({ status: 'out_of_budget', reason: `It used all ${maxRequests} of its turns.` });
    try {
      await options.update?.();
      for (const input of options.takeMail()) transcript.emit(input);
      if (!warned && requests > 1 && (account.shareLeft < LOW_SHARE || requests === maxRequests)) {
        warned = true;
        transcript.emit({ type: 'input', from: 'offshoot', text: LOW_BUDGET });
      }
      const step = await exchange(options, compactOnce, signal);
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

type Compactor = (signal: AbortSignal, wasRefused?: boolean) => Promise<Ending | undefined>;

/** Gives up when a turn's results fill the window again and again, since each round costs a whole window. */
function compactorFor(line: Line): Compactor {
  let inARow = 0;
  return async (signal, wasRefused) => {
    inARow = isJustCompacted(line.transcript.history) ? inARow + 1 : 1;
    if (inARow <= MAX_COMPACTIONS_IN_A_ROW) return compact(line, signal, { wasRefused });
    return {
      status: 'failed',
      reason: t('What it reads keeps filling the context window. Ask for less at a time, or use a larger model.'),
    };
  };
}

/** Compacts before the window is full, and also if the service turns out to have a smaller one. */
async function exchange(options: StepOptions, compactOnce: Compactor, signal: AbortSignal): Promise<Step> {
  const { transcript } = options;
  const { history } = transcript;
  const share = tokensOf(history) / compactionPointOf(options);
  const deliveryId = `nearly-full:${history.compactions}`;
  if (share >= 1 && isWorthCompacting(history) && (!isJustCompacted(history) || isOverflowing(options))) {
    const failure = await compactOnce(signal);
    if (failure) return end(failure);
  } else if (options.remembers && share > NEARLY_FULL_SHARE && !transcript.delivered.has(deliveryId)) {
    transcript.emit({ type: 'input', from: 'offshoot', text: NEARLY_FULL, deliveryId });
  }
  let outcome = await request(options, signal);
  if ('ending' in outcome && outcome.isTooLong && isWorthCompacting(history)) {
    const failure = await compactOnce(signal, true);
    outcome = failure ? { ending: failure } : await request(options, signal);
  }
  return 'ending' in outcome ? end(outcome.ending) : recordReply(transcript, outcome.blocks, outcome.stopReason);
}

function recordReply(transcript: Transcript, blocks: ReplyBlock[], stopReason: string): Step {
  if (stopReason === 'refusal')
    return end({ status: 'failed', reason: 'The model declined this request.', fix: 'new-chat' });
  const cut = stopReason === 'max_tokens' || stopReason === 'model_context_window_exceeded';
  transcript.emit({ type: 'reply', blocks, ...(cut && { cut }) });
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
