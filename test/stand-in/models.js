import { reject } from './errors.js';

const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'];
/** Fewer than there are models, so that a client has to turn the page. */
const MAX_PAGE = 10;

// Kept apart from the product's catalog, so that a mistake there is caught here.
// Where the service's behaviour is not documented, the stricter reading is taken.
const CURRENT = {
  contextTokens: 1_000_000,
  outputTokens: 128_000,
  cacheMinimumTokens: 512,
  thinkingTypes: ['adaptive'],
  thinksByDefault: true,
  efforts: EFFORTS,
  forcedTools: false,
  prefill: false,
  systemMessages: true,
  claude: true,
};
const V5 = { ...CURRENT, forcedTools: true };
const V4_8 = { ...V5, thinkingTypes: ['adaptive', 'disabled'], thinksByDefault: false, cacheMinimumTokens: 1024 };
const V4_6 = {
  ...V4_8,
  thinkingTypes: ['adaptive', 'enabled', 'disabled'],
  systemMessages: false,
  efforts: ['low', 'medium', 'high', 'max'],
};
const V4_5 = {
  ...V4_6,
  contextTokens: 200_000,
  outputTokens: 64_000,
  cacheMinimumTokens: 4096,
  thinkingTypes: ['enabled', 'disabled'],
  prefill: true,
};
const NOT_CLAUDE = { ...V4_5, cacheMinimumTokens: 1024, thinkingTypes: [], prefill: false, claude: false };

const MODELS = new Map(
  Object.entries({
    'claude-opus-5-6': CURRENT,
    'claude-sonnet-5-6': CURRENT,
    'claude-fable-5-2': CURRENT,
    'claude-haiku-5-5': CURRENT,
    'claude-opus-5-5': CURRENT,
    'claude-sonnet-5-5': { ...CURRENT, thinkingTypes: ['adaptive', 'between_tools'] },
    'claude-fable-5-1': CURRENT,
    'claude-fable-5': CURRENT,
    'claude-opus-5': V5,
    'claude-sonnet-5': { ...V5, thinkingTypes: ['adaptive', 'disabled'], cacheMinimumTokens: 1024 },
    'claude-opus-4-8': V4_8,
    'claude-opus-4-7': { ...V4_8, cacheMinimumTokens: 2048, systemMessages: false },
    'claude-opus-4-6': { ...V4_6, cacheMinimumTokens: 4096 },
    'claude-sonnet-4-6': V4_6,
    'claude-haiku-4-5': { ...V4_5, efforts: [] },
    'claude-haiku-4-5-20251001': { ...V4_5, efforts: [] },
    'claude-opus-4-5': V4_5,
    'claude-opus-4-5-20251101': V4_5,
  }),
);

/** A gateway takes any id, and may put a prefix before Claude's, as in `anthropic/claude-opus-5-6`. */
export function findModel(id, gateway) {
  if (!gateway) return MODELS.get(id) ?? reject(`model: ${id}`, 404);
  const claudeId = id.match(/claude-.*/)?.[0];
  return claudeId ? (MODELS.get(claudeId) ?? CURRENT) : NOT_CLAUDE;
}

/** One page of `GET /v1/models`. `listing` replaces the service's own models. */
export function listModels(query, listing = [...MODELS].map(describe)) {
  const limit = Number(query.get('limit') ?? 20);
  if (!(limit >= 1 && limit <= 1000)) reject('limit: must be between 1 and 1000');
  const start = listing.findIndex(({ id }) => id === query.get('after_id')) + 1;
  const data = listing.slice(start, start + Math.min(limit, MAX_PAGE));
  const [first_id, last_id] = [data.at(0)?.id ?? null, data.at(-1)?.id ?? null];
  return { data, has_more: start + data.length < listing.length, first_id, last_id };
}

function describe([id, model]) {
  const flags = (names, has) => Object.fromEntries(names.map((name) => [name, { supported: has(name) }]));
  return {
    type: 'model',
    id,
    display_name: id
      .replace(/(?<=\d)-/, '.')
      .replace(/(^|-)(\w)/g, (_, dash, first) => (dash && ' ') + first.toUpperCase()),
    lifecycle: 'active',
    max_input_tokens: model.contextTokens,
    max_tokens: model.outputTokens,
    capabilities: {
      effort: { supported: model.efforts.length > 0, ...flags(EFFORTS, (name) => model.efforts.includes(name)) },
      thinking: {
        supported: true,
        types: flags(['adaptive', 'enabled', 'disabled', 'between_tools'], (name) =>
          model.thinkingTypes.includes(name),
        ),
      },
    },
  };
}

export function thinks(body, model) {
  return body.thinking ? ['adaptive', 'enabled'].includes(body.thinking.type) : model.thinksByDefault;
}

/** The rules for top-level parameters, most of which depend on the model. */
export function checkParameters(body, model) {
  const { thinking, output_config: output, max_tokens: maxTokens } = body;
  const forced = ['any', 'tool'].includes(body.tool_choice?.type);
  for (const field of model.claude ? [] : ['thinking', 'output_config']) {
    if (body[field]) reject(`${field}: Extra inputs are not permitted`);
  }
  if (maxTokens > model.outputTokens) {
    reject(`max_tokens: ${maxTokens} > ${model.outputTokens}, which is the maximum allowed for ${body.model}`);
  }
  if (maxTokens === 0 && (body.stream || thinking?.type === 'enabled' || output?.format || forced)) {
    reject('max_tokens: 0 cannot be used with streaming, enabled thinking, an output format or forced tool use');
  }
  if (thinking && !model.thinkingTypes.includes(thinking.type)) {
    reject(`"thinking.type.${thinking.type}" is not supported for this model`);
  }
  if (thinking?.budget_tokens >= maxTokens) reject('`max_tokens` must be greater than `thinking.budget_tokens`');
  if (output?.effort && !model.efforts.includes(output.effort)) {
    reject(`This model does not support the effort parameter '${output.effort}'`);
  }
  if (forced && !model.forcedTools) reject('tool_choice: forced tool use is not supported for this model');
  if (body.tool_choice?.name && !body.tools?.some((tool) => tool.name === body.tool_choice.name)) {
    reject(`tool_choice: tool '${body.tool_choice.name}' not found in provided tools`);
  }
}
