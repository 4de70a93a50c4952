import { LOOKING_TOOLS, SUBAGENT_TOOLS } from '../context-engine/definition.ts';
import type { Rights } from '../context-engine/index.ts';
import { ALL_MCP } from '../context-engine/mcp-scope.ts';
import type { Settings } from '../session/platform.ts';

/** The most that the user, or their main agent, can give to a subagent. */
export function userRights({ permissionMode, maxDepth }: Settings): Rights {
  return {
    tools: permissionMode === 'readOnly' ? [...LOOKING_TOOLS, 'Agent'] : [...SUBAGENT_TOOLS],
    memory: true,
    mcp: permissionMode === 'readOnly' ? undefined : ALL_MCP,
    levelsBelow: maxDepth,
  };
}
