import * as z from 'zod';
import { barsMcp, grantsMcp } from '../permissions/mcp-names.ts';

/** The MCP tools that match a pattern of every list in `only`, and none in `except`. No server need be known yet. */
export const McpScope = z.object({ only: z.array(z.array(z.string())), except: z.array(z.string()) });
export type McpScope = z.infer<typeof McpScope>;

export const ALL_MCP: McpScope = { only: [], except: [] };
export const NO_MCP: McpScope = { only: [[]], except: [] };

/** What all of them allow. */
export function narrowed(...scopes: Partial<McpScope>[]): McpScope {
  const only = scopes.flatMap(({ only = [] }) => only);
  if (only.some((patterns) => patterns.length === 0)) return NO_MCP;
  return { only, except: [...new Set(scopes.flatMap(({ except = [] }) => except))] };
}

export function isInScope({ only, except }: McpScope, name: string): boolean {
  return (
    only.every((patterns) => patterns.some((pattern) => grantsMcp(pattern, name))) &&
    !except.some((pattern) => barsMcp(pattern, name))
  );
}
