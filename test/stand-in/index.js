import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { admit, summarize } from './admit.js';
import { PromptCache } from './cache.js';
import { Rejection, reject } from './errors.js';
import { listModels } from './models.js';
import { composeReply, newId, readAnswer } from './reply.js';
import { sendError, sendJson, sendMessage, streamMessage } from './respond.js';
import { parseJson } from './shape.js';

export const DUMMY_KEY = 'dummy-key-for-the-stand-in';
const MAX_REQUEST_BYTES = 32_000_000;

export const call = (name, input) => ({ name, input });

/**
 * Starts a strict stand-in for the Messages API on loopback.
 *
 * `script(request)` gives each reply: a string, a list of calls, or
 * `{ text, thinking, calls, stopReason, chunkDelayMs, fault }`. A fault is an HTTP error,
 * `{ status, type, message, errorCode, headers }`, or 'error-event', 'reset', 'no-stop', 'silent' or 'refuse'.
 *
 * `requests` holds the valid, authorised requests. Each gains `usage` when its response begins, and
 * `repliedAt` once the last of it is written. `rejections` holds the reason for each invalid request, and each error
 * that the script threw. `advanceClock(ms)` ages the prompt cache.
 *
 * `listings` holds the URL of each `GET /v1/models`. Set `listing` to give other rows, or to null to have no such path.
 */
export async function startStandIn({ script, key = DUMMY_KEY, gateway = false } = {}) {
  const cache = new PromptCache();
  const server = createServer((incoming, response) => {
    response.setHeader('request-id', newId('req'));
    serve(incoming, response).catch((error) => {
      // An upload that the client abandoned is no fault of the request.
      if (incoming.complete) api.rejections.push(error.message);
      if (response.headersSent) response.destroy();
      else sendError(response, { status: error instanceof Rejection ? error.status : 400, message: error.message });
    });
  });
  // Closing an idle connection just as the client reuses it would be a fault that no test asked for.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const api = {
    url: `http://127.0.0.1:${server.address().port}`,
    requests: [],
    rejections: [],
    listings: [],
    script,
    advanceClock: (ms) => cache.advanceClock(ms),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };

  async function serve(incoming, response) {
    const { method, url, headers } = incoming;
    const hangUp = new AbortController();
    response.on('close', () => response.writableEnded || hangUp.abort());
    const bytes = await buffer(incoming);
    const at = performance.now();

    const { pathname, searchParams } = new URL(url, api.url);
    const isListing = method === 'GET' && pathname === '/v1/models';
    if (!isListing && (method !== 'POST' || url !== '/v1/messages')) reject(`Not found: ${method} ${url}`, 404);
    if (headers.authorization !== `Bearer ${key}`) {
      return sendError(response, { status: 401, message: 'Invalid API key' });
    }
    if (isListing) {
      api.listings.push(url);
      if (api.listing === null) return sendError(response, { status: 404, message: 'Not found' });
      return sendJson(response, 200, listModels(searchParams, api.listing));
    }
    if (bytes.length > MAX_REQUEST_BYTES) reject('Request exceeds the maximum allowed number of bytes.', 413);
    const body = parseJson(bytes);
    const prompt = admit(body, headers, gateway);
    const cached = cache.lookUp(prompt);
    const request = { body, headers, at, ...summarize(prompt), signal: hangUp.signal };
    api.requests.push(request);

    try {
      const answer = readAnswer(await api.script(request));
      if (!request.signal.aborted) await deliver(response, { request, answer, prompt, cached });
    } catch (error) {
      // A script that waits on `signal` ends by throwing, and nobody is left to answer.
      if (!(request.signal.aborted && error.name === 'AbortError')) throw error;
    } finally {
      request.usage ??= newUsage();
      request.repliedAt = performance.now();
    }
  }

  return api;
}

async function deliver(response, { request, answer, prompt, cached }) {
  const { fault, chunkDelayMs } = answer;
  if (fault?.status) return sendError(response, fault);
  if (fault === 'refuse') return response.destroy();
  if (fault && !request.body.stream) throw new Error(`The fault '${fault}' needs a streaming request`);

  const reply = { ...composeReply(answer, prompt), fault, chunkDelayMs };
  cached.commit();
  request.usage = newUsage(cached.usage);
  await (request.body.stream ? streamMessage : sendMessage)(response, request, reply);
}

function newUsage(input) {
  return {
    input_tokens: 0,
    cache_read_input_tokens: 0,
    cache_creation_input_tokens: 0,
    cache_creation: { ephemeral_1h_input_tokens: 0, ephemeral_5m_input_tokens: 0 },
    ...input,
    output_tokens: 0,
    output_tokens_details: { thinking_tokens: 0 },
    server_tool_use: null,
    service_tier: 'standard',
    speed: null,
    inference_geo: null,
  };
}
