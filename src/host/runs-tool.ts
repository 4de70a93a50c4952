import * as z from 'zod';
import { Budget } from '../agent/budget.ts';
import { Refusal } from '../agent/refusal.ts';
import type { CallContext, ToolOutput } from '../agent/tool.ts';
import { listingRow } from '../context-engine/agents.ts';
import { patchOf } from '../proposals/patch.ts';
import { pendingOf } from '../proposals/proposals.ts';
import { checkVisible, isVisibleTo } from '../runs/caller.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { outputDirOf } from '../runs/places.ts';
import { changesOf } from '../runs/result.ts';
import { isActive } from '../runs/run.ts';
import { CHECK_LABELS, STATUS_LABELS } from '../session/labels.ts';
import { type Delegation, reportTo } from '../subagents/agent-tool.ts';
import { defineTool } from '../tools/define.ts';
import { capped, page } from '../tools/output.ts';
import { type Controls, messageRun, stopWork } from './control.ts';

const PAGE_ROWS = 30;

const Input = z.object({
  action: z.enum(['list', 'diff', 'accept', 'stop']),
  id: z.string().optional().describe('The run. For stop, also a team'),
  paths: z.array(z.string()).optional().describe('diff, accept: only these files'),
  offset: z.int().min(0).optional().describe('list: rows to skip'),
});

type Target = Delegation & Controls;

export const runsTool = defineTool({
  name: 'Runs',
  effect: 'write',
  description:
    "Work with subagents that have been started, by you or by the user. list: newest first. diff: a proposal's changes. " +
    "accept: merge a proposal into the user's files; only when they ask, and they must approve. " +
    'stop: end one, keeping its changes.',
  input: Input,
  async run(input, target: Target, context) {
    const { ledger, proposals, platform, rulebook } = target.supervisor.parts;
    const { action, id } = input;
    const paths = input.paths?.length ? input.paths : undefined;
    if (action === 'list') {
      const rows = ledger
        .childrenOf(undefined)
        .filter((entry) => isVisibleTo(target.caller, entry))
        .reverse()
        .flatMap((entry) => [entry, ...ledger.childrenOf(entry.id)])
        .map((entry) => rowOf(target, entry));
      return { text: rows.length > 0 ? page(rows, input.offset ?? 0, PAGE_ROWS) : 'There are no runs.' };
    }
    if (!id) throw new Refusal(`${action} needs an id.`);
    checkVisible(ledger, target.caller, id);
    if (action === 'accept' && target.caller.origin.audience?.role === 'sender')
      throw new Refusal('Only an owner can accept a proposal.');
    switch (action) {
      case 'diff':
        return {
          text: capped(
            await patchOf(rulebook, pendingOf(await proposals.refreshed(id)), paths),
            outputDirOf(platform, target.caller.origin.conversationId ?? id),
          ),
        };
      case 'accept':
        return accept(target, id, paths, context);
      case 'stop':
        await stopWork(target, id);
        return { text: `${id} has ended.` };
    }
  },
});

function rowOf({ checks }: Target, entry: Entry): string {
  const state = isTeam(entry) ? undefined : checks.stateOf(entry);
  const changes =
    isTeam(entry) || isActive(entry) ? '' : ` ${changesOf(entry)}${state ? ` ${CHECK_LABELS[state]}.` : ''}`;
  const kind = isTeam(entry) ? 'Team' : entry.origin.parentId ? '  Run' : 'Run';
  return `${kind} ${entry.id}, "${entry.title}": ${STATUS_LABELS[entry.status].toLowerCase()}.${changes}`;
}

async function accept(
  { supervisor }: Target,
  id: string,
  paths: string[] | undefined,
  context: CallContext,
): Promise<ToolOutput> {
  const { proposals, accepts, rulebook } = supervisor.parts;
  const found = pendingOf(await proposals.refreshed(id));
  const {
    run: { title },
    proposal,
  } = found;
  const diff = await patchOf(rulebook, found, paths);
  await context.permit({ kind: 'accept', title, diff, paths: paths ?? proposal.files.map(({ path }) => path) });
  if (proposal.tree !== pendingOf(await proposals.refreshed(id)).proposal.tree)
    throw new Refusal('The proposal changed while the user was deciding, so nothing was accepted.');
  const { applied, conflicts } = await accepts.accept(id, paths);
  if (conflicts.length === 0) return { text: `Accepted: ${applied.join(', ')}.`, diff };
  return {
    text: `Nothing was accepted: the user's own changes conflict with it in ${conflicts.join(', ')}.`,
    isError: true,
  };
}

export const sendMessageTool = defineTool({
  name: 'SendMessage',
  effect: 'delegate',
  description:
    'Message a subagent. A running one reads it before its next step. An ended one resumes with its context and ' +
    'its pending changes, and you get its new report: use this to revise its work, or to give it more budget.',
  input: z.object({
    to: z.string().describe('The run id'),
    message: z.string().optional().describe('Leave out to let it carry on'),
    budget: Budget.optional().describe('What an ended run may spend from here'),
    run_in_background: z.boolean().optional(),
  }),
  async run({ to, message: text, budget, run_in_background: background }, target: Target, { callId, signal }) {
    checkVisible(target.supervisor.parts.ledger, target.caller, to);
    const origin = { ...target.caller.origin, callId, mail: background ? ('wake' as const) : undefined };
    const launch = await messageRun(target, to, {
      text,
      budget,
      caller: { ...target.caller, origin },
      signal: background ? undefined : signal,
    });
    if (!launch) return { text: 'It will read that before its next step.' };
    if (background) return { text: 'It has resumed in the background. Its report will come to you as a message.' };
    await launch.done;
    return reportTo(target, to);
  },
});

export const findAgentsTool = defineTool({
  name: 'FindAgents',
  effect: 'read',
  description:
    'Search all agents by name and description, including those that your list leaves out or that were added since.',
  input: z.object({ query: z.string().describe('Keywords. Empty for all'), offset: z.int().min(0).optional() }),
  async run({ query, offset = 0 }, { supervisor }: Target) {
    const rows = supervisor.parts.agents.search(query).map(listingRow);
    return { text: rows.length > 0 ? page(rows, offset, PAGE_ROWS) : 'No agent matches.' };
  },
});
