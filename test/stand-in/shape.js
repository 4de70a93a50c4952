import * as z from 'zod';
import { reject } from './errors.js';

const BINDING_BETA = 'thinking-binding-controls-2026-08-01';

const kind = (type, fields) => z.strictObject({ type: z.literal(type), ...fields });
const oneOf = (...kinds) => z.discriminatedUnion('type', kinds);
const object = z.record(z.string(), z.unknown());
const toolId = z.string().regex(/^[a-zA-Z0-9_-]+$/);
/** A string is short for one text block. */
function toBlocks(content) {
  if (typeof content !== 'string') return content;
  return content ? [{ type: 'text', text: content }] : [];
}
const blocks = (list) => z.preprocess(toBlocks, list);

const cache_control = kind('ephemeral', { ttl: z.enum(['5m', '1h']).optional() }).nullish();
const text = kind('text', {
  text: z
    .string()
    .min(1, 'text content blocks must be non-empty')
    .regex(/\S/, 'text content blocks must contain non-whitespace text'),
  citations: z.array(object).nullish(),
  cache_control,
});
const userText = text.extend({ citations: z.array(object).max(0, 'not permitted on user text').nullish() });
const image = kind('image', { source: object, transformations: object.nullish(), cache_control });
const document = kind('document', {
  source: object,
  title: z.string().nullish(),
  context: z.string().nullish(),
  citations: object.nullish(),
  cache_control,
});
const toolUse = kind('tool_use', {
  id: toolId,
  name: z.string().min(1),
  input: object,
  caller: kind('direct').optional(),
  toolset_name: z.string().nullish(),
  cache_control,
});
const toolResult = kind('tool_result', {
  tool_use_id: toolId,
  content: z
    .union([z.string(), z.array(oneOf(userText, image, document))])
    .transform(toBlocks)
    .default([]),
  is_error: z.boolean().optional(),
  status: z.enum(['running', 'completed', 'failed']).optional(),
  toolset_name: z.string().nullish(),
  cache_control,
});
const thinkingBlock = kind('thinking', { thinking: z.string(), signature: z.string() });

const messageFrom = (role, ...kinds) =>
  z.strictObject({
    role: z.literal(role),
    content: blocks(z.array(oneOf(...kinds)).min(1, 'all messages must have non-empty content')),
  });
const message = z.discriminatedUnion('role', [
  messageFrom('user', userText, image, document, toolResult),
  messageFrom('assistant', text, thinkingBlock, toolUse),
  messageFrom('system', userText),
]);

const tool = oneOf(
  z.strictObject({
    type: z.literal('custom').nullish(),
    name: z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/),
    description: z.string().optional(),
    input_schema: z.looseObject({ type: z.literal('object') }),
    input_examples: z.array(object).optional(),
    allowed_callers: z.array(z.string()).optional(),
    defer_loading: z.boolean().optional(),
    eager_input_streaming: z.boolean().nullish(),
    strict: z.boolean().optional(),
    cache_control,
  }),
  kind('wait_20261101', { name: z.literal('wait'), max_wait_seconds: z.number().optional(), cache_control }),
);

const thinkingOptions = {
  display: z.enum(['summarized', 'omitted']).nullish(),
  block_binding: z.strictObject({ prefix_mismatch_behavior: z.enum(['error', 'drop_block']) }).optional(),
};
const parallel = { disable_parallel_tool_use: z.boolean().optional() };

const request = z.strictObject({
  model: z.string().min(1),
  max_tokens: z.int().min(0),
  messages: z.array(message).min(1, 'at least one message is required').max(100_000),
  system: blocks(z.array(userText)).default([]),
  tools: z.array(tool).default([]),
  tool_choice: oneOf(
    kind('auto', parallel),
    kind('any', parallel),
    kind('tool', { name: z.string(), ...parallel }),
    kind('none'),
  ).optional(),
  thinking: oneOf(
    kind('adaptive', thinkingOptions),
    kind('enabled', { budget_tokens: z.int().min(1024), ...thinkingOptions }),
    kind('disabled'),
    kind('between_tools'),
  ).optional(),
  output_config: z
    .strictObject({
      effort: z.enum(['low', 'medium', 'high', 'xhigh', 'max']).nullish(),
      format: kind('json_schema', { schema: object }).nullish(),
    })
    .optional(),
  stream: z.boolean().optional(),
  stop_sequences: z.array(z.string()).optional(),
  metadata: z.strictObject({ user_id: z.string().nullish() }).optional(),
  diagnostics: z.strictObject({ previous_message_id: z.string().nullish() }).nullish(),
  service_tier: z.enum(['auto', 'standard_only']).optional(),
  speed: z.enum(['standard', 'fast']).nullish(),
  inference_geo: z.string().nullish(),
  cache_control,
});

function isWellFormed(value) {
  if (typeof value === 'string') return value.isWellFormed();
  if (value === null || typeof value !== 'object') return true;
  return Object.entries(value).every(([key, item]) => key.isWellFormed() && isWellFormed(item));
}

export function parseJson(bytes) {
  let json;
  try {
    json = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    reject(`The request body is not valid JSON: ${error.message}`);
  }
  if (!isWellFormed(json)) reject('The request body is not valid JSON: lone surrogate in string');
  return json;
}

/** Returns a copy in which all content is a list of blocks, and the fields of each are in a fixed order. */
export function checkShape(json, headers) {
  const { data, error } = request.safeParse(json);
  if (error) {
    const [{ code, path, keys, message }] = error.issues;
    if (code === 'unrecognized_keys') reject(`${[...path, keys[0]].join('.')}: Extra inputs are not permitted`);
    reject(`${path.join('.')}: ${message}`);
  }
  if (data.thinking?.block_binding && !headers['anthropic-beta']?.includes(BINDING_BETA)) {
    reject('thinking.block_binding: Extra inputs are not permitted');
  }
  return data;
}
