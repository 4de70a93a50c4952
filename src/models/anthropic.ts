// A bundle of its own, loaded with the first request.
import Anthropic from '@anthropic-ai/sdk';
import type { Usage } from '../agent/events.ts';
import type { t as translate } from '../agent/l10n.ts';
import type { Message, ReplyBlock } from '../agent/messages.ts';
import { faultOf } from './anthropic-faults.ts';
import type { ListedModel, ModelFacts } from './catalog.ts';
import { listedModelOf } from './listing.ts';
import type { Attempt, ModelRequest } from './model.ts';
import { wellFormed } from './well-formed.ts';

const CACHED = { cache_control: { type: 'ephemeral' } } as const;
const THINKING_BUDGET_TOKENS = 4096;
const LISTING_TIMEOUT_MS = 10_000;

type Request = ModelRequest & Pick<ModelFacts, 'thinking'>;

/** Takes nothing from the environment: headers meant for one host must not follow the user to another. */
function clientFor(baseURL: string, apiKey: string): Anthropic {
  // The SDK has no option against this, and cancelling a header by name would also drop its own of that name.
  const inherited = process.env.ANTHROPIC_CUSTOM_HEADERS;
  delete process.env.ANTHROPIC_CUSTOM_HEADERS;
  try {
    return new Anthropic({ baseURL, apiKey, authToken: null, maxRetries: 0, logLevel: 'off', openTelemetry: false });
  } finally {
    if (inherited !== undefined) process.env.ANTHROPIC_CUSTOM_HEADERS = inherited;
  }
}

let current: Anthropic | undefined;

export async function send(baseUrl: string, key: string, request: Request, t: typeof translate): Promise<Attempt> {
  let begun: Anthropic.Message | undefined;
  let contentType: string | undefined;
  try {
    if (current?.baseURL !== baseUrl || current.apiKey !== key) current = clientFor(baseUrl, key);
    const stream = current.messages.stream(paramsOf(request), { signal: request.signal });
    const message = await stream
      .on('connect', () => {
        contentType = stream.response?.headers.get('content-type') ?? undefined;
      })
      .on('streamEvent', ({ type }, snapshot) => {
        begun = snapshot;
        // Only the end of a stream can tell these. The SDK also needs a `usage` to write to.
        if (type === 'message_start')
          Object.assign(snapshot, { stop_reason: null, usage: { ...snapshot.usage, output_tokens: 0 } });
      })
      .on('text', (text) => request.onDelta('text', text))
      .on('thinking', (text) => request.onDelta('thinking', text))
      .finalMessage()
      // A reply that has said why it stopped is whole. The SDK throws just after that if a gateway gives no usage.
      .catch((error) => (begun?.stop_reason ? begun : Promise.reject(error)));
    return {
      blocks: message.content.flatMap(blockOf),
      usage: usageOf(message),
      stopReason: message.stop_reason ?? 'end_turn',
    };
  } catch (error) {
    const fault = faultOf(error, { baseUrl, model: request.model, contentType: begun ? undefined : contentType, t });
    return {
      // Half a call may not even parse.
      blocks: begun?.content?.filter(({ type }) => type !== 'tool_use').flatMap(blockOf) ?? [],
      usage: begun && usageOf(begun),
      fault: { ...fault, reason: key.length < 8 ? fault.reason : fault.reason.replaceAll(key, '[key]') },
    };
  }
}

export async function list(baseUrl: string, key: string): Promise<ListedModel[]> {
  const models: ListedModel[] = [];
  const seen = new Set<string>();
  const signal = AbortSignal.timeout(LISTING_TIMEOUT_MS);
  for await (const info of clientFor(baseUrl, key).models.list({ limit: 1000 }, { signal })) {
    // A gateway that ignores the cursor gives its first page for ever.
    if (seen.has(info.id)) break;
    seen.add(info.id);
    const model = listedModelOf(info);
    if (model) models.push(model);
  }
  return models;
}

function paramsOf({ model, thinking, effort, prompt, maxOutputTokens }: Request): Anthropic.MessageStreamParams {
  return {
    model,
    max_tokens: maxOutputTokens,
    system: [{ type: 'text', text: prompt.system, ...CACHED }],
    ...(prompt.tools.length > 0 && { tools: prompt.tools as Anthropic.Tool[] }),
    messages: withBreakpoints(prompt.messages),
    // Current models narrate in their thinking, which is blank unless it is asked for.
    ...(thinking === 'adaptive' && { thinking: { type: 'adaptive', display: 'summarized' } }),
    ...(effort && { output_config: { effort } }),
    ...(thinking === 'budgeted' &&
      maxOutputTokens > THINKING_BUDGET_TOKENS && {
        thinking: { type: 'enabled', budget_tokens: THINKING_BUDGET_TOKENS },
      }),
  };
}

/**
 * Marks the end of this request and of the one before. The cache looks back only 20 blocks from a mark, so
 * after a wide batch of calls the last mark alone would miss.
 */
function withBreakpoints(messages: Message[]): Anthropic.MessageParam[] {
  return messages.map((message, i) => {
    if (message.role !== 'user' || i < messages.length - 3) return message;
    const last = message.content.length - 1;
    return {
      role: 'user',
      content: message.content.map((block, at) => (at === last ? { ...block, ...CACHED } : block)),
    };
  });
}

function blockOf(block: Anthropic.ContentBlock): ReplyBlock[] {
  switch (block.type) {
    case 'text':
      return [{ type: 'text', text: (block.text ?? '').toWellFormed() }];
    case 'thinking':
      return [{ type: 'thinking', thinking: block.thinking ?? '', signature: block.signature ?? '' }];
    case 'redacted_thinking':
      return [{ type: 'redacted_thinking', data: block.data }];
    case 'tool_use':
      return [{ type: 'tool_use', id: block.id, name: block.name, input: wellFormed(block.input ?? {}) }];
    default:
      return [];
  }
}

/** A gateway may leave out any of these. */
function usageOf({ usage }: { usage?: Partial<Anthropic.Usage> }): Usage {
  return {
    input: usage?.input_tokens ?? 0,
    cacheWrite: usage?.cache_creation_input_tokens ?? 0,
    cacheRead: usage?.cache_read_input_tokens ?? 0,
    output: usage?.output_tokens ?? 0,
  };
}
