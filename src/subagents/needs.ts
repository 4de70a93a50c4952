import type { ToolCall } from '../agent/messages.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { useMcpTool } from '../mcp/use-tool.ts';
import { MCP_PREFIX } from '../permissions/mcp-names.ts';
import { LOCAL_TOOLS } from '../tools/index.ts';
import { confine, type Site } from '../tools/place.ts';
import { FileInput } from './progress.ts';

const OF_ONE_FILE = ['Read', 'Edit', 'Write'];
/** For more, git's own checkout does better. */
const MAX_CALLS = 100;

export function isMcpCall(name: string): boolean {
  return name.startsWith(MCP_PREFIX) || name === useMcpTool.name;
}

/** The files of the worktree at `root` that a reply's calls will use. Nothing if they need all of it. */
export function filesNeededBy(calls: ToolCall[], site: Site, root: string): string[] | undefined {
  if (calls.length > MAX_CALLS) return undefined;
  const paths = new Set<string>();
  for (const { name, input } of calls) {
    if (!OF_ONE_FILE.includes(name)) {
      // An MCP server may be given paths in it.
      if (name === 'Agent' || isMcpCall(name) || LOCAL_TOOLS.some((tool) => tool.name === name)) return undefined;
      continue;
    }
    const path = pathOf(input, site);
    if (path && path !== root && isInside(root, path)) paths.add(shortPath(root, path));
  }
  return [...paths];
}

/** Nothing for a call that its tool will refuse. */
function pathOf(input: unknown, site: Site): string | undefined {
  try {
    return confine(site, FileInput.parse(input).file_path, 'read');
  } catch {
    return undefined;
  }
}
