import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import type { ToolOutput } from '../agent/tool.ts';
import { withoutSecrets } from '../session/secrets.ts';
import { capped } from '../tools/output.ts';

export function outputOf({ content, structuredContent, isError }: CallToolResult, outputDir: string): ToolOutput {
  const parts = content.map(textOf);
  const json = JSON.stringify(structuredContent);
  // A server is meant to repeat its structured content as text, though not all do.
  if (json && !parts.some((part) => repeats(part, structuredContent, json))) parts.push(json);
  const text = withoutSecrets(parts.join('\n\n')).trim() || '[The tool gave no output.]';
  return { text: capped(text, outputDir).toWellFormed(), ...(isError && { isError }) };
}

/** As JSON in any layout, or as the one value of a wrapper such as `{ result }`. */
function repeats(text: string, structured: unknown, json: string): boolean {
  const values = Object.values(structured ?? {});
  return (values.length === 1 && values[0] === text) || text.replace(/\s+/g, '') === json.replace(/\s+/g, '');
}

function textOf(block: ContentBlock): string {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'image':
    case 'audio':
      return `[Left out: ${block.type}, ${block.mimeType}.]`;
    case 'resource_link':
      return `[Link to the resource ${block.name}: ${block.uri}] ${block.description ?? ''}`.trimEnd();
    case 'resource': {
      const { resource } = block;
      return 'text' in resource
        ? `[Resource ${resource.uri}]\n${resource.text}`
        : `[Left out: the binary resource ${resource.uri}, ${resource.mimeType ?? 'of unknown type'}.]`;
    }
  }
}
