import { setTimeout as sleep } from 'node:timers/promises';
import { errorBody } from './errors.js';
import { newId } from './reply.js';
import { textTokens } from './tokens.js';

const DELTA_CHARACTERS = 24;
const MAX_DELTAS = 200;
// A reset throws away what the client has not read yet.
const BEFORE_RESET_MS = 100;

const DELTA = {
  text: (text) => ({ type: 'text_delta', text }),
  thinking: (thinking) => ({ type: 'thinking_delta', thinking }),
  tool_use: (partial_json) => ({ type: 'input_json_delta', partial_json }),
};

function split(payload) {
  const characters = [...payload];
  const { length } = characters;
  const size = Math.max(Math.min(Math.ceil(length / 3), DELTA_CHARACTERS), Math.ceil(length / MAX_DELTAS), 1);
  return Array.from({ length: Math.ceil(length / size) }, (_, i) =>
    characters.slice(i * size, (i + 1) * size).join(''),
  );
}

function bill(usage, part, sent) {
  const tokens = part.fixedTokens + textTokens(sent);
  usage.output_tokens += tokens;
  if (part.block.type === 'thinking') usage.output_tokens_details.thinking_tokens += tokens;
}

function envelope(model, usage) {
  const unset = { stop_reason: null, stop_sequence: null, stop_details: null, container: null, diagnostics: null };
  return { id: newId('msg'), type: 'message', role: 'assistant', model, content: [], ...unset, usage };
}

function ending(stopReason) {
  const details = stopReason === 'refusal' ? { type: 'refusal', category: null, explanation: null } : null;
  return { stop_reason: stopReason, stop_sequence: null, stop_details: details, container: null };
}

export function sendJson(response, status, body, headers) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

export function sendError(response, error) {
  sendJson(response, error.status, errorBody(error, response.getHeader('request-id')), error.headers);
}

export function sendMessage(response, { body, usage }, { parts, stopReason }) {
  const content = parts.map(({ block, payload, signature, cut }) => {
    if (block.type === 'tool_use') return { ...block, input: cut ? {} : JSON.parse(payload) };
    return { ...block, [block.type]: payload, signature };
  });
  for (const part of parts) bill(usage, part, part.payload);
  sendJson(response, 200, { ...envelope(body.model, usage), content, ...ending(stopReason) });
}

/** Streams a reply and bills `usage` for what went out. A fault strikes halfway through the first text or call. */
export async function streamMessage(response, { body, usage, signal }, { parts, stopReason, chunkDelayMs, fault }) {
  const send = (type, fields) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  const pause = (ms) => sleep(ms, undefined, { signal }).catch(() => {});

  response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' });
  send('message_start', { message: envelope(body.model, { ...usage, output_tokens: 1, output_tokens_details: null }) });
  send('ping');
  for (const [index, part] of parts.entries()) {
    const { type } = part.block;
    const struck = fault && type !== 'thinking';
    const pieces = split(part.payload);
    if (struck) pieces.splice(Math.ceil(pieces.length / 2));
    if (type === 'tool_use') pieces.unshift('');

    send('content_block_start', { index, content_block: part.block });
    let sent = '';
    for (const piece of pieces) {
      if (signal.aborted) break;
      send('content_block_delta', { index, delta: DELTA[type](piece) });
      sent += piece;
      if (chunkDelayMs) await pause(chunkDelayMs);
    }
    bill(usage, part, sent);
    if (signal.aborted) return;
    if (struck) break;
    if (part.signature) {
      send('content_block_delta', { index, delta: { type: 'signature_delta', signature: part.signature } });
    }
    send('content_block_stop', { index });
  }

  switch (fault) {
    case 'silent':
      return;
    case 'reset':
      await pause(BEFORE_RESET_MS);
      if (!signal.aborted) response.socket.resetAndDestroy();
      return;
    case 'error-event':
      send('error', errorBody({ status: 529 }, response.getHeader('request-id')));
      break;
    case 'no-stop':
      break;
    default: {
      const { cache_creation, service_tier, speed, inference_geo, ...totals } = usage;
      send('message_delta', { delta: ending(stopReason), usage: totals });
      send('message_stop');
    }
  }
  response.end();
}
