import * as z from 'zod';
import type { ToolSpec } from '../agent/messages.ts';
import { Refusal } from '../agent/refusal.ts';
import type { CallContext, Effect, Tool, ToolOutput } from '../agent/tool.ts';

/** A tool before it is bound to what it works on. */
export interface ToolDefinition<Target> {
  name: string;
  spec(): ToolSpec;
  bind(target: Target): Tool;
}

interface Parts<Input, Target> {
  name: string;
  description: string;
  effect: Effect;
  input: z.ZodType<Input>;
  run(input: Input, target: Target, context: CallContext): Promise<ToolOutput>;
}

/** One schema gives a tool's input type, its validation and what the model is told. */
export function defineTool<Input, Target>(parts: Parts<Input, Target>): ToolDefinition<Target> {
  const { name, description, effect } = parts;
  let spec: ToolSpec | undefined;
  return {
    name,
    spec: () => (spec ??= { name, description, input_schema: jsonSchemaOf(parts.input) }),
    bind: (target) => ({
      name,
      effect,
      async run(raw, context) {
        const given = withoutNulls(raw);
        const input = checked(parts.input, given, `${name} input`);
        const output = await parts.run(input, target, context);
        // Models bring parameters from other products. A `description` is only a label, and is not worth a remark.
        const ignored = Object.keys(given as object).filter(
          (key) => !(key in (input as object)) && key !== 'description',
        );
        return ignored.length === 0
          ? output
          : { ...output, text: `${output.text}\n[${name} does not take, and ignored: ${ignored.join(', ')}.]` };
      },
    }),
  };
}

/** Parses a value from outside, or refuses it with what is wrong. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) =>
    path.length ? `${path.join('.')}: ${message}` : message,
  );
  throw new Refusal(`Invalid ${what}. ${faults.join('; ')}`);
}

/** Models behind some gateways send `null` for each optional parameter that they do not use. */
function withoutNulls(input: unknown): unknown {
  if (typeof input !== 'object' || input === null) return input;
  return Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
}

/** They are still checked, but no sensible call comes near them, so they are not worth their tokens. */
const OBVIOUS_BOUNDS = ['minLength', 'maxLength', 'minimum', 'exclusiveMinimum', 'minItems', 'maxItems'];

function jsonSchemaOf(schema: z.ZodType): Record<string, unknown> {
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io: 'input',
    override({ jsonSchema }) {
      for (const bound of OBVIOUS_BOUNDS) delete jsonSchema[bound];
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return json;
}
