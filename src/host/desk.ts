import type { ToolSpec } from '../agent/messages.ts';
import type { Approver, Tool } from '../agent/tool.ts';
import { listingRow } from '../context-engine/agents.ts';
import { BUILT_IN_AGENTS } from '../context-engine/built-ins.ts';
import { READ_ONLY_TOOLS } from '../context-engine/definition.ts';
import type { Rights } from '../context-engine/index.ts';
import { environmentNote, mainPrompt, planningNote } from '../context-engine/prompts.ts';
import { skillListing, skillTool } from '../context-engine/skills/index.ts';
import { diskStore } from '../files/store.ts';
import { MEMORY_TOOLS, type Mind } from '../recall/tools.ts';
import { type Transcript, tell } from '../session/transcript.ts';
import { agentTool, type Delegation } from '../subagents/agent-tool.ts';
import type { Caller } from '../subagents/caller.ts';
import { placeInCheckout, postInCheckout } from '../subagents/places.ts';
import { userRights } from '../subagents/rights.ts';
import type { MainPlace } from '../tools/bash.ts';
import type { ToolDefinition } from '../tools/define.ts';
import { MAIN_TOOLS } from '../tools/index.ts';
import { lsp } from '../tools/language.ts';
import { editErrors } from '../tools/language-errors.ts';
import type { Place } from '../tools/place.ts';
import { todoWrite } from '../tools/todo.ts';
import { askUser } from './ask-user.ts';
import type { Controls } from './control.ts';
import { bashOutput, type Jobs } from './jobs.ts';
import { mainGuard } from './planning.ts';
import { withCheckpoints } from './rewind.ts';
import { findAgentsTool, runsTool, sendMessageTool } from './runs-tool.ts';
import type { SharedCopy } from './shared-copy.ts';
import { skillTarget } from './skills.ts';
import { teamTool } from './team-tool.ts';

const DELEGATING_TOOLS: ToolDefinition<Delegation & Controls>[] = [agentTool, teamTool, sendMessageTool, runsTool];

export interface DeskParts extends Controls {
  sharedCopy: SharedCopy;
  jobs: Jobs;
}

/** The version of each file and note that the agent last saw. */
export interface Seen {
  files: Place['seen'];
  notes: Mind['seen'];
}

/** What the main agent works with for one turn. That depends on whom it is talking to. */
export interface Desk {
  opening(): Promise<{ system: string; tools: ToolSpec[] }>;
  /** Tells it, at the start of a turn, what else it can use. */
  announce(): Promise<void>;
  /** Tells it, before each request, what has changed around it. */
  update(): Promise<void>;
  tools(): Promise<Tool[]>;
  approve: Approver;
  dispose(): Promise<void>;
}

interface Sitting {
  transcript: Transcript;
  caller: Caller;
  seen: Seen;
  signal: AbortSignal;
}

export function deskFor(controls: DeskParts, { transcript, caller, seen, signal }: Sitting): Desk {
  const { sharedCopy, jobs, supervisor } = controls;
  const { parts } = supervisor;
  const { platform, agents, memories, approvals, guidance } = parts;
  const { conversationId = '', audience } = caller.origin;
  const { isPlanning } = transcript;
  const isSender = audience?.role === 'sender';
  const copy = isSender ? sharedCopy.place() : undefined;
  const roots = isSender ? (copy ? [copy.cwd] : []) : platform.folders();
  const post = { ...postInCheckout(platform, conversationId, roots, signal), audience, copy };
  const guard = mainGuard(parts, post, isPlanning);
  const { language } = platform;
  const errors = editErrors(language, { ...post.site, gate: guard }, transcript.history, signal);
  const local = isSender ? MAIN_TOOLS.filter(({ name }) => READ_ONLY_TOOLS.some((each) => each === name)) : MAIN_TOOLS;
  const delegating = isSender ? DELEGATING_TOOLS : [...DELEGATING_TOOLS, findAgentsTool];
  const shown = audience ? [] : [todoWrite, askUser];
  const rights = (): Rights | undefined => {
    const settings = platform.settings();
    if (isPlanning) return userRights({ ...settings, permissionMode: 'readOnly' });
    // An agent file may be in the user's home folder, or not yet committed.
    const builtIns = { agents: BUILT_IN_AGENTS.map(({ name }) => name), builtInOnly: true };
    return isSender ? { ...userRights(settings), ...builtIns } : undefined;
  };

  return {
    approve: guard.approve,
    dispose: guard.dispose,
    opening: async () => ({
      system: mainPrompt(isSender ? BUILT_IN_AGENTS.map(listingRow).join('\n') : agents.listing(), audience?.role),
      tools: [
        ...local,
        ...(isSender ? [] : [lsp, bashOutput, skillTool]),
        ...shown,
        ...delegating,
        ...MEMORY_TOOLS,
      ].map((tool) => tool.spec()),
    }),
    async update() {
      tell(transcript, 'environment', environmentNote(copy ? ['. (use relative paths)'] : roots));
      if (isPlanning || transcript.history.standing.has('mode')) tell(transcript, 'mode', planningNote(isPlanning));
      // The files may be personal or uncommitted, so they are not for strangers.
      if (isSender) return;
      await guidance.instruct({ transcript, folders: roots, cwd: post.site.cwd, signal });
      const caused = await errors.take();
      if (caused) transcript.emit({ type: 'input', from: 'offshoot', text: caused });
      for (const text of jobs.takeNews(conversationId)) transcript.emit({ type: 'input', from: 'offshoot', text });
    },
    async announce() {
      if (isSender) return;
      const listing = skillListing(await guidance.skills());
      if (listing || transcript.history.standing.has('skills'))
        tell(transcript, 'skills', `Skills that you can load:\n${listing || 'None.'}`);
    },
    async tools() {
      const place: MainPlace = {
        ...(await placeInCheckout(platform, post.site, guard, seen.files)),
        store: isSender
          ? diskStore(platform.store.encodingOf)
          : errors.watching(withCheckpoints(platform, conversationId, transcript)),
        startJob: (request, turn) => jobs.start({ conversationId, audience, isPlanning }, request, turn),
      };
      const delegation = { ...controls, caller: { ...caller, rights: rights() } };
      const bind = (definition: ToolDefinition<MainPlace>): Tool => {
        const tool = errors.reporting(definition.bind(place));
        return isSender ? { ...tool, run: (input, context) => sharedCopy.use(() => tool.run(input, context)) } : tool;
      };
      return [
        ...local.map(bind),
        ...(isSender
          ? []
          : [
              lsp.bind({ ...place, language }),
              bashOutput.bind({ jobs, conversationId }),
              skillTool.bind(skillTarget(delegation, place, signal)),
            ]),
        ...shown.map((tool) => tool.bind(approvals)),
        ...delegating.map((tool) => tool.bind(delegation)),
        ...MEMORY_TOOLS.map((tool) =>
          tool.bind({ memories, identity: { privateTo: audience?.key }, seen: seen.notes }),
        ),
      ];
    },
  };
}
