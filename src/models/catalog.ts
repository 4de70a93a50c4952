import type { Effort } from './model.ts';

export const DEFAULT_MODEL = 'claude-sonnet-5-6';
export const EFFORT_LEVELS: readonly Effort[] = ['low', 'medium', 'high', 'xhigh', 'max'];
const MAX_OUTPUT_TOKENS = 64_000;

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
  /** Those that it takes, the lowest first. */
  efforts: readonly Effort[];
  contextTokens: number;
  maxOutputTokens: number;
  price?: Price;
}

/** A model as an endpoint or the editor lists it, with whatever that says of it. */
export interface ListedModel extends Partial<Omit<ModelFacts, 'price'>> {
  id: string;
  name: string;
}

function claude(input: number, output: number, cacheRead: number, longPrompt?: Price['longPrompt']): ModelFacts {
  return {
    thinking: 'adaptive',
    efforts: EFFORT_LEVELS,
    contextTokens: 1_000_000,
    maxOutputTokens: MAX_OUTPUT_TOKENS,
    price: { input, output, cacheRead, longPrompt },
  };
}

const BEFORE_XHIGH = { efforts: EFFORT_LEVELS.filter((effort) => effort !== 'xhigh') };

const MODELS = new Map<string, ModelFacts>([
  ['claude-sonnet-5-6', claude(2, 10, 0.1)],
  ['claude-sonnet-5-5', claude(2, 10, 0.2)],
  ['claude-sonnet-5', claude(2, 10, 0.2)],
  ['claude-sonnet-4-6', { ...claude(3, 15, 0.3), ...BEFORE_XHIGH }],
  ['claude-opus-5-6', claude(4, 20, 0.2)],
  ['claude-opus-5-5', claude(4, 20, 0.2)],
  ['claude-opus-5', claude(5, 25, 0.5)],
  ['claude-opus-4-8', claude(5, 25, 0.5)],
  ['claude-opus-4-7', claude(5, 25, 0.5)],
  ['claude-opus-4-6', { ...claude(5, 25, 0.5), ...BEFORE_XHIGH }],
  ['claude-fable-5-2', claude(8, 40, 0.2)],
  ['claude-fable-5-1', claude(10, 50, 0.25)],
  ['claude-fable-5', claude(10, 50, 1)],
  ['claude-haiku-5-5', claude(0.1, 0.5, 0.01, { aboveTokens: 100_000, factor: 5 })],
  ['claude-haiku-4-5', { ...claude(1, 5, 0.1), thinking: 'budgeted', efforts: [], contextTokens: 200_000 }],
]);

const ALIASES = new Map([
  ['sonnet', DEFAULT_MODEL],
  ['opus', 'claude-opus-5-6'],
  ['opusplan', 'claude-opus-5-6'],
  ['haiku', 'claude-haiku-5-5'],
  ['fable', 'claude-fable-5-2'],
  ['best', 'claude-fable-5-2'],
]);

/** What to offer where the endpoint lists nothing. */
export const CURRENT_MODELS = [...new Set(ALIASES.values())];

/** A model of which nothing is known is sent only what every Messages gateway takes. */
const UNKNOWN: ModelFacts = { thinking: 'none', efforts: [], contextTokens: 200_000, maxOutputTokens: 8192 };

let listed = new Map<string, ListedModel>();

/** Replaces all that has been learnt from listings. A bundle that is loaded later does not share it. */
export function useListings(models: ListedModel[]): void {
  listed = new Map(models.map((model) => [model.id, model]));
}

/** Sees through a gateway's prefix (`anthropic/…`) and a date suffix. */
function builtIn(model: string): ModelFacts | undefined {
  if (editorVendorOf(model)) return undefined;
  return MODELS.get(model.replace(/^.*[./](?=claude-)/, '').replace(/-\d{8}$/, ''));
}

/** What a listing says of a model, and the catalog for the rest. */
export function factsOf(model: string): ModelFacts {
  const facts = builtIn(model) ?? UNKNOWN;
  const said = listed.get(model);
  return {
    thinking: said?.thinking ?? facts.thinking,
    efforts: said?.efforts ?? facts.efforts,
    contextTokens: said?.contextTokens ?? facts.contextTokens,
    maxOutputTokens: Math.min(said?.maxOutputTokens ?? facts.maxOutputTokens, MAX_OUTPUT_TOKENS),
    price: facts.price,
  };
}

/** The highest effort that the model has, up to the one that is wanted. */
export function effortFor(model: string, wanted: Effort | undefined): Effort | undefined {
  const most = wanted ? EFFORT_LEVELS.indexOf(wanted) : -1;
  return factsOf(model).efforts.findLast((effort) => EFFORT_LEVELS.indexOf(effort) <= most);
}

/** The id for an alias such as `opus` or `sonnet[1m]`, or for the id of a current model; otherwise nothing. */
export function knownModel(name: string): string | undefined {
  const plain = name
    .trim()
    .toLowerCase()
    .replace(/\[1m]$/, '');
  return ALIASES.get(plain) ?? (builtIn(plain) && plain);
}

export function editorModelId({ vendor, id }: { vendor: string; id: string }): string {
  return `editor:${vendor}/${id}`;
}

/** Who provides a model of the editor's. Nothing for a model of the endpoint's. */
export function editorVendorOf(model: string): string | undefined {
  return /^editor:([^/]+)/.exec(model)?.[1];
}

/** Whether requests for both go to the same place. A repository may choose only among such models. */
export function isSameProvider(a: string, b: string): boolean {
  return editorVendorOf(a) === editorVendorOf(b);
}
