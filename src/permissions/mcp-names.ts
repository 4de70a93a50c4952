import { createHash } from 'node:crypto';
import { fits, wildcard } from './wildcard.ts';

// A tool of an MCP server is `mcp__server__tool` to models, rules and agent files alike.

export const MCP_PREFIX = 'mcp__';
const MAX_NAME_CHARS = 64;
const MAX_SERVER_CHARS = 40;
/** Ends a part of a name that had to be cut, or told from another. */
const MARK = /-[\da-f]{8}$/;
const MARK_CHARS = 9;

/** The two parts of a name, or of a pattern, in which a missing tool stands for all. */
export function mcpParts(name: string): { server: string; tool: string } {
  const [server = '', ...rest] = name.slice(MCP_PREFIX.length).split('__');
  return { server, tool: rest.length > 0 ? rest.join('__') : '*' };
}

export function mcpName({ server, tool }: { server: string; tool: string }): string {
  return `${MCP_PREFIX}${server}__${tool}`;
}

/** It never holds `__` or ends in `_`, so that no server's tools can pass for another's. */
export function serverPart(name: string, folder: string, isTaken: (part: string) => boolean): string {
  const part = name.replace(/[^a-zA-Z\d-]+/g, '_').replace(/_$/, '');
  const isUsable = part !== '' && part.length <= MAX_SERVER_CHARS && !isTaken(part);
  return isUsable ? part : marked(part || 'server', MAX_SERVER_CHARS, `${folder} ${name}`);
}

export function toolPart(name: string, server: string, isTaken: (part: string) => boolean): string {
  const part = name.replace(/[^\w-]/g, '_');
  const room = MAX_NAME_CHARS - mcpName({ server, tool: '' }).length;
  return part.length <= room && !isTaken(part) ? part : marked(part, room, name);
}

function marked(part: string, room: number, identity: string): string {
  const digest = createHash('sha256').update(identity).digest('hex');
  return `${part.slice(0, room - MARK_CHARS)}-${digest.slice(0, MARK_CHARS - 1)}`;
}

/** A pattern is `mcp__server` or `mcp__server__tool`, with any `*`. */
export function grantsMcp(pattern: string, name: string): boolean {
  return matches(pattern, name, (wanted, part) => fits(wildcard(wanted), part));
}

/** A denial also holds in another case, and for a tool whose name was cut or marked. */
export function barsMcp(pattern: string, name: string): boolean {
  return matches(pattern.toLowerCase(), name.toLowerCase(), (wanted, part) => {
    const stem = part.replace(MARK, '');
    return fits(wildcard(wanted), part) || (stem !== part && (fits(wildcard(wanted), stem) || wanted.startsWith(stem)));
  });
}

function matches(pattern: string, name: string, fitsPart: (wanted: string, part: string) => boolean): boolean {
  const [wanted, given] = [mcpParts(pattern.replace(/[^\w*-]/g, '_')), mcpParts(name)];
  return fitsPart(wanted.server, given.server) && fitsPart(wanted.tool, given.tool);
}
