import { randomBytes } from 'node:crypto';
import { thinks } from './models.js';
import { textTokens, truncate } from './tokens.js';

const FIELDS = ['text', 'thinking', 'calls', 'stopReason', 'chunkDelayMs', 'fault'];
const NAMED_FAULTS = ['error-event', 'reset', 'no-stop', 'silent', 'refuse'];
const DEFAULT_THINKING = 'Working out the next step.';
const DEFAULT_CUT_TEXT = 'This reply will be cut short.';

export const newId = (prefix) => `${prefix}_${randomBytes(12).toString('hex')}`;

/** Expands the short forms that a script may return, and throws on what is surely a slip. */
export function readAnswer(answer) {
  if (typeof answer === 'string') return { text: answer };
  if (Array.isArray(answer)) return { calls: answer };
  if (!answer || Object.keys(answer).some((field) => !FIELDS.includes(field))) {
    throw new Error(`The script returned ${JSON.stringify(answer)}, which is not a reply`);
  }
  const { fault } = answer;
  if (fault && !fault.status && !NAMED_FAULTS.includes(fault)) throw new Error(`No such fault: ${fault}`);
  return fault && !answer.calls ? { text: DEFAULT_CUT_TEXT, ...answer } : answer;
}

/**
 * Turns an answer into the parts of a reply, cut to `max_tokens`. A part has the `block` that opens it, the
 * `payload` that is streamed into it, and `fixedTokens` for what is billed besides the payload.
 */
export function composeReply({ text, thinking = DEFAULT_THINKING, calls = [], stopReason }, { body, model, sign }) {
  const wanted = calls.map(({ name, input = {} }) => ({
    block: { type: 'tool_use', id: newId('toolu'), name, input: {}, caller: { type: 'direct' } },
    payload: JSON.stringify(input),
    fixedTokens: textTokens(name),
  }));
  if (text) wanted.unshift({ block: { type: 'text', text: '', citations: null }, payload: text, fixedTokens: 0 });
  if (thinks(body, model)) {
    wanted.unshift({ block: { type: 'thinking', thinking: '', signature: '' }, payload: thinking, fixedTokens: 0 });
  }

  const { parts, cut } = cutToLimit(wanted, body.max_tokens);
  if (parts[0]?.block.type === 'thinking') {
    const tokens = textTokens(parts[0].payload);
    const shown = body.thinking?.display === 'summarized';
    const payload = shown ? parts[0].payload : '';
    parts[0] = { ...parts[0], payload, fixedTokens: shown ? 0 : tokens, signature: sign(payload, tokens) };
  }
  return { parts, stopReason: cut ? 'max_tokens' : (stopReason ?? (calls.length > 0 ? 'tool_use' : 'end_turn')) };
}

function cutToLimit(wanted, maxTokens) {
  const parts = [];
  let left = maxTokens;
  for (const part of wanted) {
    const room = left - part.fixedTokens;
    left = room - textTokens(part.payload);
    if (left < 0) {
      if (room > 0) parts.push({ ...part, payload: truncate(part.payload, room), cut: true });
      return { parts, cut: true };
    }
    parts.push(part);
  }
  return { parts, cut: false };
}
