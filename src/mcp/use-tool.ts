import * as z from 'zod';
import type { ToolSpec } from '../agent/messages.ts';
import { Refusal } from '../agent/refusal.ts';
import { defineTool } from '../tools/define.ts';
import { fitting } from '../tools/output.ts';
import type { BoundMcpTool } from './servers.ts';
import { cut } from './specs.ts';

const MAX_SUMMARY_CHARS = 100;
const MAX_NOTE_CHARS = 2000;

/** A conversation's tools are frozen at its start, so those of a later server are reached through this one. */
export const useMcpTool = defineTool({
  name: 'UseMcpTool',
  effect: 'write',
  description:
    'Call an MCP tool that is not among your own. With no name, lists them. With no input, shows its schema.',
  input: z.object({
    name: z.string().optional(),
    input: z.looseObject({}).optional(),
  }),
  async run({ name = '', input }, { tools }: { tools(): BoundMcpTool[] }, context) {
    const all = tools();
    const tool = all.find((each) => each.name === name);
    if (tool) return input ? tool.run(input, context) : { text: JSON.stringify(tool.spec) };
    const rows = input ? [] : all.filter((each) => each.name.startsWith(name)).map(({ spec }) => rowOf(spec));
    if (rows.length > 0) return { text: listing(rows) };
    if (!name && !input) return { text: 'No MCP tools are available to you now.' };
    throw new Refusal(`There is no MCP tool called "${name}". Call UseMcpTool with nothing to list them.`);
  },
});

/** Announces tools that came after a conversation began. It holds only their names, which are not a server's prose. */
export function mcpNote(tools: { spec: ToolSpec }[]): string {
  let chars = 0;
  const names = tools
    .map(({ spec }) => spec.name)
    .filter((name) => {
      chars += name.length + 2;
      return chars <= MAX_NOTE_CHARS;
    });
  const more = names.length < tools.length ? ` and ${tools.length - names.length} more` : '';
  return `These MCP tools can be used through UseMcpTool: ${names.join(', ')}${more}.`;
}

function listing(rows: string[]): string {
  const shown = fitting(rows);
  const rest = rows.length - shown.length;
  return shown.join('\n') + (rest > 0 ? `\n[${rest} more. Give the start of a name to list only those.]` : '');
}

function rowOf({ name, description }: ToolSpec): string {
  return `${name}: ${cut(description.replace(/\s+/g, ' '), MAX_SUMMARY_CHARS)}`;
}
