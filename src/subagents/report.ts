import type * as z from 'zod';
import type { ToolSpec } from '../agent/messages.ts';
import type { CallContext, Tool } from '../agent/tool.ts';
import { defineTool } from '../tools/define.ts';

/**
 * A tool through which a subagent gives a structured answer. Current models cannot be forced to call a tool, so
 * one that ends without it is reminded, once.
 */
export interface Report<Value = unknown> {
  spec: ToolSpec;
  tool: Tool;
  /** The last valid answer. */
  value?: Value;
}

interface ReportParts<Value> {
  name: string;
  description: string;
  input: z.ZodType<Value>;
  /** Gives what the agent is told. By default an answer is only noted. */
  receive?(value: Value, context: CallContext): Promise<string | undefined>;
}

export function createReport<Value>({ receive, ...parts }: ReportParts<Value>): Report<Value> {
  const definition = defineTool({
    ...parts,
    effect: 'write',
    async run(value, _: undefined, context) {
      const text = (await receive?.(value, context)) ?? 'Recorded. End now, with one sentence.';
      report.value = value;
      return { text };
    },
  });
  const report: Report<Value> = { spec: definition.spec(), tool: definition.bind(undefined) };
  return report;
}
