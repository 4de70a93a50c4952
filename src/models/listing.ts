import * as z from 'zod';
import { EFFORT_LEVELS, editorVendorOf, type ListedModel } from './catalog.ts';

/** A gateway may leave out any field, or put anything in it. */
const maybe = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> => schema.optional().catch(undefined);
const Tokens = maybe(z.int().positive());
const Supports = maybe(z.record(z.string(), maybe(z.object({ supported: z.boolean() }))));

const Row = z.object({
  id: z.string().min(1),
  display_name: maybe(z.string().min(1)),
  lifecycle: maybe(z.string()),
  max_input_tokens: Tokens,
  /** What some gateways call it. */
  context_length: Tokens,
  max_tokens: Tokens,
  capabilities: maybe(z.object({ effort: Supports, thinking: maybe(z.object({ types: Supports })) })),
});

/** One row of `GET /v1/models`. Nothing for a model that cannot be used. */
export function listedModelOf(row: unknown): ListedModel | undefined {
  const { data } = Row.safeParse(row);
  if (!data || data.lifecycle === 'retired' || editorVendorOf(data.id)) return undefined;
  const { effort, thinking } = data.capabilities ?? {};
  const types = thinking?.types;
  return {
    id: data.id,
    name: data.display_name ?? data.id,
    contextTokens: data.max_input_tokens ?? data.context_length,
    maxOutputTokens: data.max_tokens,
    efforts: effort && EFFORT_LEVELS.filter((level) => effort[level]?.supported),
    thinking: types && (types.adaptive?.supported ? 'adaptive' : types.enabled?.supported ? 'budgeted' : 'none'),
  };
}
