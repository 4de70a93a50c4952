import * as z from 'zod';
import type { Budget } from '../agent/budget.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Checks } from '../checks/checks.ts';
import { MessageText } from '../context-engine/task.ts';
import type { Findings } from '../reviews/findings.ts';
import { findingsReport } from '../reviews/report.ts';
import { verdictReport } from '../reviews/verify.ts';
import { type Caller, rootCaller } from '../runs/caller.ts';
import type { Run } from '../runs/run.ts';
import type { Report } from '../subagents/report.ts';
import type { Launch, Supervisor } from '../subagents/supervisor.ts';
import type { Teams } from '../teams/teams.ts';
import { checked } from '../tools/define.ts';

// What the user and the main agent can both do to work that has been started.

export interface Controls {
  supervisor: Supervisor;
  teams: Teams;
  checks: Checks;
  findings: Findings;
}

export interface RunMessage {
  /** Without one, the run carries on with its task. */
  text?: string;
  budget?: Budget;
  /** By default the user, whose conversation hears of the result without answering it. */
  caller?: Caller;
  signal?: AbortSignal;
}

/** Steers a run that is working, or follows up with one that has ended. Only a follow-up has a result to wait for. */
export async function messageRun(controls: Controls, id: string, message: RunMessage): Promise<Launch | undefined> {
  const { supervisor } = controls;
  const { platform, ledger } = supervisor.parts;
  const text = checked(MessageText.optional(), message.text, 'message');
  const [own, held] = [ledger.get(id).rights, message.caller?.rights];
  if (held && (own.tools.some((tool) => !held.tools.includes(tool)) || (own.mcp && !held.mcp)))
    throw new Refusal('That subagent can do more than you may now, so you cannot message it.');
  if (text && supervisor.steer(id, text)) return undefined;
  const caller = message.caller ?? rootCaller(platform.settings(), { mail: 'quiet' });
  const report = reportFor(controls, ledger.get(id));
  // One that is only asked a question owes no new report.
  if (report && text) report.value = {};
  return supervisor.resume(id, { ...message, text, caller, report });
}

/** A reviewer or a finding's verifier can still report after its team has ended. */
function reportFor({ supervisor, findings }: Controls, { id, agent, folder, origin }: Run): Report | undefined {
  const { ledger } = supervisor.parts;
  const team = ledger.findTeam(origin.parentId ?? '');
  if (team?.kind === 'review')
    return findingsReport({ ...supervisor.parts, findings }, { reviewId: team.id, agent, folder });
  const findingId = team?.kind === 'findings' ? z.array(z.string()).parse(team.plan)[origin.stage ?? 0] : undefined;
  return findingId
    ? verdictReport((verdict) => findings.change(findingId, { check: { ...verdict, runId: id } }))
    : undefined;
}

/** Stops a run or a team, and resolves once its changes are safe. */
export function stopWork({ supervisor, teams }: Controls, id: string): Promise<void> {
  return supervisor.parts.ledger.findTeam(id) ? teams.stop(id) : supervisor.stop(id);
}
