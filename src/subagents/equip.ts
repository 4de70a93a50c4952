import type { Account } from '../agent/budget.ts';
import type { InputEvent } from '../agent/events.ts';
import type { Step } from '../agent/loop.ts';
import type { ToolSpec } from '../agent/messages.ts';
import type { Tool } from '../agent/tool.ts';
import { mayUseMcp, type Rights } from '../context-engine/index.ts';
import { environmentNote } from '../context-engine/prompts.ts';
import type { GuardParts } from '../guard/post.ts';
import type { Guidance } from '../guidance/guidance.ts';
import { type McpKit, mcpKit } from '../mcp/kit.ts';
import type { McpServers } from '../mcp/servers.ts';
import type { Model } from '../models/model.ts';
import { briefingFor } from '../recall/briefing.ts';
import type { Memories } from '../recall/memories.ts';
import { MEMORY_TOOLS } from '../recall/tools.ts';
import { identityOf } from '../runs/outcome.ts';
import { placeInCheckout } from '../runs/places.ts';
import type { Run } from '../runs/run.ts';
import { createStep } from '../session/step.ts';
import { type Transcript, tell } from '../session/transcript.ts';
import { LOCAL_TOOLS } from '../tools/index.ts';
import { webFetch } from '../tools/web-fetch.ts';
import { nestedAgentTool } from './agent-tool.ts';
import type { Report } from './report.ts';
import type { Seat } from './slots.ts';
import type { Workplace } from './workplace.ts';

/** One stretch of a run's work, from a start or a resume to an ending. */
export interface Round {
  run: Run;
  transcript: Transcript;
  account: Account;
  seat: Seat;
  /** Aborted with the `Ending` that should be reported. */
  controller: AbortController;
  /** Messages for the agent. It is gone once the agent can read no more. */
  mailbox: InputEvent[] | undefined;
  hostTools: Tool[];
  report?: Report;
  /** For the user, about its worktree. */
  notices: string[];
}

export interface Stores extends GuardParts {
  memories: Memories;
  guidance: Guidance;
  mcp: McpServers;
  send: Model;
}

export interface Equipment {
  /** The names of those that its own process runs. */
  localTools: string[];
  hostTools: Tool[];
  step(signal: AbortSignal): Promise<Step>;
}

function kitFor(mcp: McpServers, rights: Rights): McpKit | undefined {
  return rights.mcp && mcpKit(mcp, (name) => mayUseMcp(rights, name));
}

function grantedOf<Definition extends { name: string }>(tools: readonly Definition[], rights: Rights): Definition[] {
  return tools.filter(({ name }) => rights.tools.some((tool) => tool === name));
}

/** The tools that a run is told of. */
export function specsFor({ mcp }: Stores, rights: Rights): ToolSpec[] {
  const own = [
    ...grantedOf([...LOCAL_TOOLS, webFetch, nestedAgentTool], rights),
    ...(rights.memory ? MEMORY_TOOLS : []),
  ];
  return [...own.map((tool) => tool.spec()), ...((mcp.states().length > 0 && kitFor(mcp, rights)?.specs()) || [])];
}

/** Gives a round its tools and its step, and tells it where it is. */
export async function equip(round: Round, parts: Stores, { site, gate }: Workplace): Promise<Equipment> {
  const { platform, send, memories, guidance } = parts;
  const { run, transcript } = round;
  const granted = grantedOf(LOCAL_TOOLS, run.rights);
  const kit = kitFor(parts.mcp, run.rights);
  if (kit) await parts.mcp.tools(0);
  // A run with no worktree reads the user's own files, through the host and so through the buffers.
  const inCheckout = run.placement ? undefined : await placeInCheckout(platform, site, gate);
  const mind = { memories, identity: identityOf(run), seen: new Map() };
  const briefing = run.rights.memory && run.round === 1 && (await briefingFor(memories, mind.identity));
  const hostTools = [
    ...round.hostTools,
    ...grantedOf([webFetch], run.rights).map((tool) => tool.bind(site)),
    ...(kit?.tools(transcript, site.outputDir) ?? []),
    ...(run.rights.memory ? MEMORY_TOOLS.map((tool) => tool.bind(mind)) : []),
    ...(inCheckout ? granted.map((tool) => tool.bind(inCheckout)) : []),
  ];

  tell(transcript, 'environment', [environmentNote(site.roots), ...run.notices].join('\n'));
  if (briefing) tell(transcript, 'memory', briefing);
  let unfiled = round.report;
  const owesAnswer = (): boolean => {
    if (unfiled && unfiled.value === undefined) {
      round.mailbox?.push({
        type: 'input',
        from: 'offshoot',
        text: `Your work counts only once you call ${unfiled.spec.name}. Call it now.`,
      });
    }
    unfiled = undefined;
    return !!round.mailbox?.length;
  };
  // The files may be personal or uncommitted, so they are not for strangers.
  const isInstructed = granted.length > 0 && run.origin.audience?.role !== 'sender';
  const { signal } = round.controller;
  const step = createStep({
    transcript,
    send,
    model: run.model,
    effort: run.effort,
    limits: platform.settings(),
    account: round.account,
    maxRequests: run.maxTurns,
    remembers: run.rights.memory,
    async update() {
      if (isInstructed) await guidance.instruct({ transcript, folders: [run.folder], cwd: site.cwd, signal });
      kit?.announce(transcript);
    },
    takeMail: () => round.mailbox?.splice(0) ?? [],
    owesAnswer,
  });

  return { localTools: inCheckout ? [] : granted.map(({ name }) => name), hostTools, step };
}
