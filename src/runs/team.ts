import * as z from 'zod';
import { Budget } from '../agent/budget.ts';
import { Status } from '../agent/events.ts';
import { laterOrigin, Origin } from './origin.ts';

export const TeamKind = z.enum(['parallel', 'pipeline', 'verify', 'best_of', 'review', 'findings']);
export type TeamKind = z.infer<typeof TeamKind>;

const Started = z.object({
  id: z.string(),
  at: z.number(),
  window: z.string(),
  origin: Origin,
  kind: TeamKind,
  title: z.string(),
  /** How many members it expects. */
  size: z.number(),
  budget: Budget.optional(),
  /** What it would need to be run again. */
  plan: z.unknown().optional(),
});

export const TeamOutcome = z.object({
  status: Status,
  output: z.string(),
  /** One line for its card. */
  headline: z.string().optional(),
  /** The member whose proposal or answer is the team's. */
  chosenId: z.string().optional(),
});
export type TeamOutcome = z.infer<typeof TeamOutcome>;

export const TeamEvent = z.discriminatedUnion('type', [
  Started.extend({ type: z.literal('team_started') }),
  z.object({
    type: z.literal('team_ended'),
    id: z.string(),
    at: z.number(),
    outcome: TeamOutcome,
    unheard: z.boolean().optional(),
  }),
]);
export type TeamEvent = z.infer<typeof TeamEvent>;

/** A group of runs that work to one plan. Its members name it as their parent. */
export interface Team extends Omit<z.infer<typeof Started>, 'at'> {
  status: Status | 'running';
  startedAt: number;
  endedAt?: number;
  outcome?: TeamOutcome;
  /** The outcomes that are to be mailed to its conversation. A retry can add another. */
  owed: { outcome: TeamOutcome; origin: Origin }[];
}

export function applyTeamEvent(teams: Map<string, Team>, event: TeamEvent): void {
  const team = teams.get(event.id);
  if (event.type === 'team_started') {
    const { type: _, at, ...started } = event;
    const origin = team ? laterOrigin(team.origin, event.origin) : event.origin;
    teams.set(event.id, { ...started, origin, status: 'running', startedAt: at, owed: team?.owed ?? [] });
  } else if (team) {
    const { outcome } = event;
    const mail = event.unheard ? 'quiet' : team.origin.mail;
    Object.assign(team, { status: outcome.status, endedAt: event.at, outcome });
    if (mail) team.owed.push({ outcome, origin: { ...team.origin, mail } });
  }
}
