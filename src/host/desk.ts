import type { ToolSpec } from '../agent/messages.ts';
import type { Tool } from '../agent/tool.ts';
import { listingRow } from '../context-engine/agents.ts';
import { BUILT_IN_AGENTS } from '../context-engine/built-ins.ts';
import { READ_ONLY_TOOLS } from '../context-engine/definition.ts';
import { environmentNote, mainPrompt } from '../context-engine/prompts.ts';
import { diskStore } from '../files/store.ts';
import { type Guard, guardFor } from '../guard/index.ts';
import { MEMORY_TOOLS, type Mind } from '../recall/tools.ts';
import { agentTool, type Delegation } from '../subagents/agent-tool.ts';
import type { Caller } from '../subagents/caller.ts';
import { placeInCheckout, postInCheckout } from '../subagents/places.ts';
import { userRights } from '../subagents/rights.ts';
import type { ToolDefinition } from '../tools/define.ts';
import { MAIN_TOOLS } from '../tools/index.ts';
import type { Place } from '../tools/place.ts';
import type { Controls } from './control.ts';
import { findAgentsTool, runsTool, sendMessageTool } from './runs-tool.ts';
import type { SharedCopy } from './shared-copy.ts';
import { teamTool } from './team-tool.ts';

const DELEGATING_TOOLS: ToolDefinition<Delegation & Controls>[] = [agentTool, teamTool, sendMessageTool, runsTool];

/** The version of each file and note that the agent last saw. */
export interface Seen {
  files: Place['seen'];
  notes: Mind['seen'];
}

/** What the main agent works with for one turn. That depends on whom it is talking to. */
export interface Desk {
  guard: Guard;
  /** Tells it where it is. */
  note: string;
  opening(): { system: string; tools: ToolSpec[] };
  tools(): Promise<Tool[]>;
}

interface Sitting {
  caller: Caller;
  seen: Seen;
  signal: AbortSignal;
}

export function deskFor(controls: Controls & { sharedCopy: SharedCopy }, { caller, seen, signal }: Sitting): Desk {
  const { parts } = controls.supervisor;
  const { platform, agents, memories } = parts;
  const { conversationId = '', audience } = caller.origin;
  const isSender = audience?.role === 'sender';
  const copy = isSender ? controls.sharedCopy.place() : undefined;
  const roots = isSender ? (copy ? [copy.cwd] : []) : platform.folders();
  const guard = guardFor(parts, { ...postInCheckout(platform, conversationId, roots, signal), audience, copy });
  const local = isSender ? MAIN_TOOLS.filter(({ name }) => READ_ONLY_TOOLS.some((each) => each === name)) : MAIN_TOOLS;
  const delegating = isSender ? DELEGATING_TOOLS : [...DELEGATING_TOOLS, findAgentsTool];
  // An agent file may be in the user's home folder, or not yet committed.
  const rights = isSender
    ? { ...userRights(platform.settings()), agents: BUILT_IN_AGENTS.map(({ name }) => name), builtInOnly: true }
    : undefined;

  return {
    guard,
    note: environmentNote(isSender && copy ? ['. (use relative paths)'] : roots),
    opening: () => ({
      system: mainPrompt(isSender ? BUILT_IN_AGENTS.map(listingRow).join('\n') : agents.listing(), audience?.role),
      tools: [...local, ...delegating, ...MEMORY_TOOLS].map((tool) => tool.spec()),
    }),
    async tools() {
      const place = await placeInCheckout(platform, guard.post.site, guard, seen.files);
      const bind = (definition: ToolDefinition<Place>): Tool => {
        if (!isSender) return definition.bind(place);
        const tool = definition.bind({ ...place, store: diskStore(platform.store.encodingOf) });
        return { ...tool, run: (input, context) => controls.sharedCopy.use(() => tool.run(input, context)) };
      };
      return [
        ...local.map(bind),
        ...delegating.map((tool) => tool.bind({ ...controls, caller: { ...caller, rights } })),
        ...MEMORY_TOOLS.map((tool) =>
          tool.bind({ memories, identity: { privateTo: audience?.key }, seen: seen.notes }),
        ),
      ];
    },
  };
}
