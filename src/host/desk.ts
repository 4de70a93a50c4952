import type { InputEvent } from '../agent/events.ts';
import { permitFor } from '../agent/loop.ts';
import type { ToolSpec } from '../agent/messages.ts';
import type { Approver, Tool } from '../agent/tool.ts';
import { listingRow } from '../context-engine/agents.ts';
import { BUILT_IN_AGENTS } from '../context-engine/built-ins.ts';
import { READ_ONLY_TOOLS } from '../context-engine/definition.ts';
import type { Rights } from '../context-engine/index.ts';
import { environmentNote, mainPrompt, planningNote } from '../context-engine/prompts.ts';
import { skillListing, skillTool } from '../context-engine/skills/index.ts';
import { diskStore } from '../files/store.ts';
import { mcpKit, START_WAIT_MS } from '../mcp/kit.ts';
import { MEMORY_TOOLS, type Mind } from '../recall/tools.ts';
import type { Caller } from '../runs/caller.ts';
import { placeInCheckout, postInCheckout } from '../runs/places.ts';
import { userRights } from '../runs/rights.ts';
import { untilAborted } from '../session/abort.ts';
import type { Audience } from '../session/audience.ts';
import type { Settings } from '../session/platform.ts';
import { type Transcript, tell } from '../session/transcript.ts';
import { agentTool, type Delegation } from '../subagents/agent-tool.ts';
import type { MainPlace } from '../tools/bash.ts';
import type { ToolDefinition } from '../tools/define.ts';
import { MAIN_TOOLS } from '../tools/index.ts';
import { lsp } from '../tools/language.ts';
import { editErrors } from '../tools/language-errors.ts';
import type { Place } from '../tools/place.ts';
import { todoWrite } from '../tools/todo.ts';
import { webFetch } from '../tools/web-fetch.ts';
import { askUser } from './ask-user.ts';
import type { Controls } from './control.ts';
import { bashOutput, type Jobs } from './jobs.ts';
import { mainGuard } from './planning.ts';
import { withCheckpoints } from './rewind.ts';
import { findAgentsTool, runsTool, sendMessageTool } from './runs-tool.ts';
import type { SharedCopy } from './shared-copy.ts';
import { skillTarget, withSkill } from './skills.ts';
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
  /** A message, with the skill that it starts with attached. */
  withSkill(input: InputEvent): Promise<InputEvent>;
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

/** A tool, and how to get what it works on. */
interface Loan {
  spec(): ToolSpec;
  bind(place: MainPlace): Tool;
}

function lend<Target>(tools: readonly ToolDefinition<Target>[], target: (place: MainPlace) => Target): Loan[] {
  return tools.map((tool) => ({ spec: tool.spec, bind: (place) => tool.bind(target(place)) }));
}

export function deskFor(controls: DeskParts, sitting: Sitting): Desk {
  const { transcript, caller, seen, signal } = sitting;
  const { sharedCopy, jobs, supervisor } = controls;
  const { parts } = supervisor;
  const { platform, agents, guidance, mcp } = parts;
  const { conversationId = '', audience } = caller.origin;
  const { isPlanning } = transcript;
  const isSender = audience?.role === 'sender';
  const copy = isSender ? sharedCopy.place() : undefined;
  const roots = isSender ? (copy ? [copy.cwd] : []) : platform.folders();
  const post = { ...postInCheckout(platform, conversationId, roots, signal), audience, copy };
  const guard = mainGuard(parts, post, isPlanning);
  const errors = editErrors(platform.language, { ...post.site, gate: guard }, transcript.history, signal);
  const loans = loansFor(controls, sitting);
  const kit = isSender ? undefined : mcpKit(mcp, () => true);

  return {
    approve: guard.approve,
    dispose: guard.dispose,
    async opening() {
      if (kit) await untilAborted(mcp.tools(START_WAIT_MS), signal);
      return {
        system: mainPrompt(isSender ? BUILT_IN_AGENTS.map(listingRow).join('\n') : agents.listing(), audience?.role),
        tools: [...loans.map((tool) => tool.spec()), ...(kit?.specs() ?? [])],
      };
    },
    async announce() {
      if (isSender) return;
      const [skills] = await Promise.all([guidance.skills(), mcp.tools(0)]);
      const listing = transcript.history.tools.some(({ name }) => name === skillTool.name) && skillListing(skills);
      if (listing || transcript.history.standing.has('skills'))
        tell(transcript, 'skills', `Skills that you can load:\n${listing || 'None.'}`);
    },
    async update() {
      tell(transcript, 'environment', environmentNote(copy ? ['. (use relative paths)'] : roots));
      if (isPlanning || transcript.history.standing.has('mode')) tell(transcript, 'mode', planningNote(isPlanning));
      // The files may be personal or uncommitted, so they are not for strangers.
      if (isSender) return;
      await guidance.instruct({ transcript, folders: roots, cwd: post.site.cwd, signal });
      kit?.announce(transcript);
      const caused = await errors.take();
      if (caused) transcript.emit({ type: 'input', from: 'offshoot', text: caused });
      for (const text of jobs.takeNews(conversationId)) transcript.emit({ type: 'input', from: 'offshoot', text });
    },
    async withSkill(input) {
      if (!input.text.trimStart().startsWith('/')) return input;
      const target = skillTarget(
        delegationOf(controls, sitting),
        await placeInCheckout(platform, post.site, guard),
        signal,
      );
      return withSkill(input, target, {
        callId: '',
        signal,
        permit: permitFor(guard.approve, { name: 'Skill', input: {} }),
      });
    },
    async tools() {
      const place: MainPlace = {
        ...(await placeInCheckout(platform, post.site, guard, seen.files)),
        store: isSender
          ? diskStore(platform.store.encodingOf)
          : errors.watching(withCheckpoints(platform, conversationId, transcript)),
        startJob: (request, call) => jobs.start({ conversationId, audience, isPlanning }, request, call),
      };
      return [
        ...loans.map((loan) => errors.reporting(loan.bind(place))),
        ...(kit?.tools(transcript, place.outputDir) ?? []),
      ];
    },
  };
}

function delegationOf(controls: DeskParts, { transcript, caller }: Sitting): Delegation & Controls {
  const rights = rightsFor(
    controls.supervisor.parts.platform.settings(),
    caller.origin.audience,
    transcript.isPlanning,
  );
  return { ...controls, caller: { ...caller, rights } };
}

function loansFor(controls: DeskParts, sitting: Sitting): Loan[] {
  const { caller, seen, signal } = sitting;
  const { sharedCopy, jobs, supervisor } = controls;
  const { platform, memories, approvals } = supervisor.parts;
  const { conversationId = '', audience } = caller.origin;
  const delegation = delegationOf(controls, sitting);
  const common = [
    ...lend(DELEGATING_TOOLS, () => delegation),
    ...lend(MEMORY_TOOLS, () => ({ memories, identity: { privateTo: audience?.key }, seen: seen.notes })),
  ];
  if (audience?.role === 'sender') {
    const reading = MAIN_TOOLS.filter(({ name }) => READ_ONLY_TOOLS.some((each) => each === name));
    const inSharedCopy = (tool: Tool): Tool => ({
      ...tool,
      run: (input, context) => sharedCopy.use(() => tool.run(input, context)),
    });
    return [
      ...reading.map((tool): Loan => ({ spec: tool.spec, bind: (place) => inSharedCopy(tool.bind(place)) })),
      ...common,
    ];
  }
  return [
    ...lend([...MAIN_TOOLS, webFetch], (place) => place),
    ...lend([lsp], (place) => ({ ...place, language: platform.language })),
    ...lend([bashOutput], () => ({ jobs, conversationId })),
    ...lend([skillTool], (place) => skillTarget(delegation, place, signal)),
    ...lend(audience ? [] : [todoWrite, askUser], () => approvals),
    ...common,
    ...lend([findAgentsTool], () => delegation),
  ];
}

/** What its subagents may be given, where that is less than the user's own rights. */
function rightsFor(settings: Settings, audience: Audience | undefined, isPlanning: boolean): Rights | undefined {
  if (isPlanning) return userRights({ ...settings, permissionMode: 'readOnly' });
  if (audience?.role !== 'sender') return undefined;
  const rights = userRights(settings);
  return {
    ...rights,
    tools: rights.tools.filter((name) => name !== 'WebFetch'),
    mcp: undefined,
    // An agent file may be in the user's home folder, or not yet committed.
    agents: BUILT_IN_AGENTS.map(({ name }) => name),
    builtInOnly: true,
  };
}
