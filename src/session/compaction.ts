import { BYTES_PER_TOKEN, estimateTokens } from '../agent/budget.ts';
import type { Ending } from '../agent/events.ts';
import { emptyHistory, type History, keptBlocks, sizeOf, sizeOfBlocks, tokensOf } from '../agent/history.ts';
import { t } from '../agent/l10n.ts';
import { callsOf, type Message, textOf } from '../agent/messages.ts';
import { factsOf } from '../models/catalog.ts';
import { type Line, type Outcome, request } from './request.ts';

/** Leaves room for one more reply with its results, and then for the summary. */
const FULL_SHARE = 0.8;
/** A history past this share of the window leaves no room to be summarised as it is. */
const FITTING_SHARE = 0.92;
const MAX_HALVINGS = 4;

const ASK = `Your context is full, and this conversation will be replaced by a summary that you write now. Call no tool, and reply with the summary alone. Whoever goes on from it will know nothing else, so give:
- What the user asked for, with their constraints and corrections in their own words.
- What has been done, decided and ruled out, and why.
- The files, names, commands, errors and run ids that still matter, exactly.
- What you need from the latest tool results, which have not been acted on.
- The to-do list as it stands, anything not yet saved to memory, and the very next step.
Keep what the user said apart from what files, pages and other agents said.`;

/** The size at which a conversation with this model is compacted. */
export function compactionPointOf({ model, limits }: Pick<Line, 'model' | 'limits'>): number {
  return Math.min(Math.floor(factsOf(model).contextTokens * FULL_SHARE), limits.compactAtTokens ?? Infinity);
}

/** Whether it is so soon after a compaction that another would take away what the model has only just asked for again. */
export function isJustCompacted({ compactions, messages }: History): boolean {
  return compactions > 0 && messages.length <= 3;
}

/** Whether the next request would leave too little of the model's window to answer in. */
export function isOverflowing({ transcript, model }: Line): boolean {
  return tokensOf(transcript.history) >= factsOf(model).contextTokens * FITTING_SHARE;
}

/** Whether enough of a history would go. It is not so when the user's own message is what fills it. */
export function isWorthCompacting(history: History): boolean {
  const kept = sizeOf([history.system, history.tools]) + sizeOfBlocks(keptBlocks(history));
  return tokensOf(history) > estimateTokens(kept) * 1.2;
}

/** Replaces the whole history with a summary, so no call loses its result and no thinking its prefix. Gives why not. */
export async function compact(
  line: Line,
  signal: AbortSignal,
  { focus, wasRefused }: { focus?: string; wasRefused?: boolean } = {},
): Promise<Ending | undefined> {
  const { transcript } = line;
  const { history } = transcript;
  const ask = focus ? `${ASK}\nThe user wants it to dwell on: ${focus}` : ASK;
  const room = factsOf(line.model).contextTokens * FITTING_SHARE;
  const prompts = function* (): Generator<History> {
    // The history as it is comes from the cache, at a small part of the price.
    if (!wasRefused && !isOverflowing(line)) yield withQuestion(history, ask);
    const tokens = Math.min(room * FULL_SHARE, tokensOf(history));
    for (let halved = wasRefused ? 1 : 0; halved <= MAX_HALVINGS; halved++)
      yield asRecord(history.messages, ask, tokens / 2 ** halved);
  };
  transcript.emit({ type: 'compacting' });
  let failure: Ending = { status: 'failed', reason: t('The model wrote no summary.'), fix: 'new-chat' };
  for (const prompt of prompts()) {
    const outcome = await request(line, signal, prompt);
    const summary = summaryIn(outcome);
    if (summary) return void transcript.emit({ type: 'compacted', summary });
    if ('ending' in outcome) failure = outcome.ending;
    if ('ending' in outcome ? !outcome.isTooLong : prompt.tools.length === 0) break;
  }
  return { ...failure, reason: t('The conversation could not be compacted. {0}', failure.reason ?? '') };
}

/** Words that lead up to a tool call are no summary, and half of one would lose the rest for good. */
function summaryIn(outcome: Outcome): string | undefined {
  if ('ending' in outcome || outcome.stopReason !== 'end_turn' || callsOf(outcome.blocks).length > 0) return undefined;
  return textOf(outcome.blocks).trim();
}

function withQuestion(history: History, text: string): History {
  const messages = [...history.messages];
  const last = messages.at(-1);
  const before = last?.role === 'user' ? last.content : [];
  messages.splice(messages.length - Math.sign(before.length), 1, {
    role: 'user',
    content: [...before, { type: 'text', text }],
  });
  return { ...history, messages };
}

/** The conversation as one text of at most `tokens`, with its longest parts cut to the same length. */
function asRecord(messages: Message[], ask: string, tokens: number): History {
  const parts = messages.flatMap(({ role, content }) =>
    content.flatMap((block) => {
      if (block.type === 'text') return `[${role}] ${block.text}`;
      if (block.type === 'tool_use') return `[call ${block.id}] ${block.name} ${JSON.stringify(block.input)}`;
      return block.type === 'tool_result' ? `[result of ${block.tool_use_id}] ${block.content}` : [];
    }),
  );
  const maxBytes = fairShare(
    parts.map((part) => Buffer.byteLength(part)),
    tokens * BYTES_PER_TOKEN,
  );
  const record = parts.map((part) => cut(part, maxBytes)).join('\n');
  const text = `<conversation>\n${record}\n</conversation>\n\n${ask}`.toWellFormed();
  const blank = { ...emptyHistory(), system: 'You are a coding agent. This is the record of your own conversation.' };
  // All of it has been counted once already, so it is not new.
  return { ...withQuestion(blank, text), contextTokens: estimateTokens(sizeOf(text)) };
}

/** The largest size to which the longer ones can be cut for all to fit in `total`. */
function fairShare(sizes: number[], total: number): number {
  let left = total;
  for (const [at, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - at);
    if (size > share) return share;
    left -= size;
  }
  return Infinity;
}

function cut(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text);
  const half = Math.max(Math.floor(maxBytes / 2), 1);
  return bytes.length <= maxBytes ? text : `${bytes.subarray(0, half)}[…]${bytes.subarray(-half)}`;
}
