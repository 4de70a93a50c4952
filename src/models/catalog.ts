export const DEFAULT_MODEL = 'claude-sonnet-5-6';

/** USD per million tokens. */
export interface Price {
  input: number;
  output: number;
  cacheRead: number;
  /** Every rate is multiplied by `factor` once the prompt is longer than `aboveTokens`. */
  longPrompt?: { aboveTokens: number; factor: number };
}

export interface ModelFacts {
  thinking: 'adaptive' | 'budgeted' | 'none';
  contextTokens: number;
  maxOutputTokens: number;
  price?: Price;
}

function claude(input: number, output: number, cacheRead: number, longPrompt?: Price['longPrompt']): ModelFacts {
  return {
    thinking: 'adaptive',
    contextTokens: 1_000_000,
    maxOutputTokens: 64_000,
    price: { input, output, cacheRead, longPrompt },
  };
}

const MODELS = new Map<string, ModelFacts>([
  ['claude-sonnet-5-6', claude(2, 10, 0.1)],
  ['claude-sonnet-5-5', claude(2, 10, 0.2)],
  ['claude-sonnet-5', claude(2, 10, 0.2)],
  ['claude-sonnet-4-6', claude(3, 15, 0.3)],
  ['claude-opus-5-6', claude(4, 20, 0.2)],
  ['claude-opus-5-5', claude(4, 20, 0.2)],
  ['claude-opus-5', claude(5, 25, 0.5)],
  ['claude-opus-4-8', claude(5, 25, 0.5)],
  ['claude-opus-4-7', claude(5, 25, 0.5)],
  ['claude-opus-4-6', claude(5, 25, 0.5)],
  ['claude-fable-5-2', claude(8, 40, 0.2)],
  ['claude-fable-5-1', claude(10, 50, 0.25)],
  ['claude-fable-5', claude(10, 50, 1)],
  ['claude-haiku-5-5', claude(0.1, 0.5, 0.01, { aboveTokens: 100_000, factor: 5 })],
  ['claude-haiku-4-5', { ...claude(1, 5, 0.1), thinking: 'budgeted', contextTokens: 200_000 }],
]);

const ALIASES = new Map([
  ['sonnet', DEFAULT_MODEL],
  ['opus', 'claude-opus-5-6'],
  ['opusplan', 'claude-opus-5-6'],
  ['haiku', 'claude-haiku-5-5'],
  ['fable', 'claude-fable-5-2'],
  ['best', 'claude-fable-5-2'],
]);

/** A model of which nothing is known is sent only what every Messages gateway takes. */
const UNKNOWN: ModelFacts = { thinking: 'none', contextTokens: 200_000, maxOutputTokens: 8192 };

/** Sees through a gateway's prefix (`anthropic/…`) and a date suffix. */
export function factsOf(model: string): ModelFacts {
  return MODELS.get(model.replace(/^.*[./](?=claude-)/, '').replace(/-\d{8}$/, '')) ?? UNKNOWN;
}

/** The id for an alias such as `opus` or `sonnet[1m]`, or for the id of a current model; otherwise nothing. */
export function knownModel(name: string): string | undefined {
  const plain = name
    .trim()
    .toLowerCase()
    .replace(/\[1m]$/, '');
  return ALIASES.get(plain) ?? (factsOf(plain) === UNKNOWN ? undefined : plain);
}
