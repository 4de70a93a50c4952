import * as z from 'zod';
import type { ToolSpec } from '../agent/messages.ts';
import { mcpName, toolPart } from '../permissions/mcp-names.ts';
import type { Listed } from './connection.ts';

const MAX_DESCRIPTION_CHARS = 2000;
/** One property of any other name would have the API refuse every request of the conversation. */
const PROPERTY_NAME = /^[\w.-]{1,64}$/;
const MAX_DEPTH = 4;

const Json = z.record(z.string(), z.unknown());
type Json = z.infer<typeof Json>;
const Branches = z.array(z.unknown()).catch([]);
const Shape = z.object({
  properties: Json.catch({}),
  required: z.array(z.string()).catch([]),
  $ref: z.string().optional().catch(undefined),
  allOf: Branches,
  anyOf: Branches,
  oneOf: Branches,
});

export interface Offered {
  spec: ToolSpec;
  listed: Listed;
}

/** A server's tools as a model can be given them. Neither their names nor their order depend on the server's order. */
export function offeredBy(server: string, tools: Listed[]): Offered[] {
  const byName = new Map(tools.map((listed) => [listed.name, listed]));
  const taken = new Set<string>();
  return [...byName.keys()].sort().map((name) => {
    const listed = byName.get(name) as Listed;
    const tool = toolPart(name, server, (part) => taken.has(part) || (part !== name && byName.has(part)));
    taken.add(tool);
    const description = cut(listed.description?.trim() || name, MAX_DESCRIPTION_CHARS);
    const spec = { name: mcpName({ server, tool }), description, input_schema: acceptable(listed.inputSchema) };
    return { spec, listed };
  });
}

export function cut(text: string, maxChars: number): string {
  return (text.length > maxChars ? `${text.slice(0, maxChars)}…` : text).toWellFormed();
}

/** An object at the top, with no choice between schemas there. The server still checks the input against its own. */
function acceptable(schema: Json): Json {
  const { $schema, $ref, allOf, anyOf, oneOf, not, enum: _, required: __, ...rest } = schema;
  const { properties, required } = flattened(schema, schema, 0);
  const entries = Object.entries(properties);
  const odd = entries.filter(([name]) => !PROPERTY_NAME.test(name));
  const plainRequired = [...new Set(required)].filter((name) => PROPERTY_NAME.test(name));
  return {
    ...rest,
    type: 'object',
    properties: Object.fromEntries(entries.filter(([name]) => PROPERTY_NAME.test(name))),
    ...(plainRequired.length > 0 && { required: plainRequired }),
    ...(odd.length > 0 && {
      additionalProperties: true,
      description: cut(`Also takes: ${JSON.stringify(Object.fromEntries(odd))}`, MAX_DESCRIPTION_CHARS),
    }),
  };
}

/** The properties of every branch. One is required only if it is so whichever branch is taken. */
function flattened(schema: unknown, root: Json, depth: number): { properties: Json; required: string[] } {
  const own = Shape.safeParse(schema).data;
  if (!own || depth > MAX_DEPTH) return { properties: {}, required: [] };
  const target = own.$ref
    ?.split('/')
    .slice(1)
    .reduce<unknown>((at, key) => (at as Json | undefined)?.[key], root);
  const flatten = (each: unknown): ReturnType<typeof flattened> => flattened(each, root, depth + 1);
  const all = [target, ...own.allOf].map(flatten);
  const choices = [...own.anyOf, ...own.oneOf].map(flatten);
  const forms = new Map<string, Map<string, unknown>>();
  for (const [name, form] of [...all, ...choices].flatMap(({ properties }) => Object.entries(properties)))
    forms.set(name, (forms.get(name) ?? new Map()).set(JSON.stringify(form), form));
  const merged = [...forms].map(([name, each]) => [
    name,
    each.size > 1 ? { anyOf: [...each.values()] } : [...each.values()][0],
  ]);
  const always = choices[0]?.required.filter((name) => choices.every(({ required }) => required.includes(name))) ?? [];
  return {
    properties: { ...Object.fromEntries(merged), ...own.properties },
    required: [...own.required, ...all.flatMap(({ required }) => required), ...always],
  };
}
