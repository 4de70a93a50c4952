import type { Agents } from '../context-engine/agents.ts';
import { GLANCES } from '../session/platform.ts';

// These write what `host/mentions.ts` reads.

export function mentionOf(name: string): string {
  return /[\s`#，。；：？！、）]/.test(name) ? `@"${name}"` : `@${name}`;
}

/** Nothing for a name that no mention can hold. */
export function mentionOfPath(agents: Agents, path: string): string | undefined {
  if (/["\n]/.test(path)) return undefined;
  // A word or an agent of the same name would be taken first.
  const isTaken = [...GLANCES, 'diff'].includes(path) || agents.find(path);
  return mentionOf(isTaken ? `./${path}` : path);
}
