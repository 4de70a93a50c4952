import { sizeOf } from '../agent/history.ts';
import type { ToolSpec } from '../agent/messages.ts';
import type { Tool } from '../agent/tool.ts';
import { MCP_PREFIX } from '../permissions/mcp-names.ts';
import { type Transcript, tell } from '../session/transcript.ts';
import type { McpServers, McpTool } from './servers.ts';
import { mcpNote, useMcpTool } from './use-tool.ts';

/** Past this, a server's schemas are not worth sending with every request, and are looked up instead. */
const MAX_SPEC_BYTES = 32_000;
/** How long a first request waits for servers to start. */
export const START_WAIT_MS = 5000;

/** One agent's share of the MCP tools. */
export interface McpKit {
  /** For the start of its prompt. */
  specs(): ToolSpec[];
  /** Tells it of those that came too late, or were too many, to be listed there. */
  announce(transcript: Transcript): void;
  tools(transcript: Transcript, outputDir: string): Tool[];
}

export function mcpKit(servers: McpServers, allows: (name: string) => boolean): McpKit {
  const known = (): McpTool[] => servers.known().filter(({ spec }) => allows(spec.name));
  const unlisted = ({ history }: Transcript): McpTool[] =>
    known().filter(({ spec }) => !history.tools.some(({ name }) => name === spec.name));
  return {
    specs() {
      let bytes = 0;
      const fitting = known().filter(({ spec }) => {
        bytes += sizeOf(spec);
        return bytes <= MAX_SPEC_BYTES;
      });
      return [...fitting.map(({ spec }) => spec), useMcpTool.spec()];
    },
    announce(transcript) {
      const late = unlisted(transcript);
      if (late.length > 0 && transcript.history.tools.some(({ name }) => name === useMcpTool.name))
        tell(transcript, 'mcp', mcpNote(late));
    },
    tools(transcript, outputDir) {
      const listed = transcript.history.tools.filter(({ name }) => name.startsWith(MCP_PREFIX));
      return [
        ...[...listed.map((spec) => servers.toolFor(spec)), ...unlisted(transcript)].map((tool) =>
          tool.bind(outputDir),
        ),
        useMcpTool.bind({ tools: () => known().map((tool) => tool.bind(outputDir)) }),
      ];
    },
  };
}
