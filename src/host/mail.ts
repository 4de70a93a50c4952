import type { InputEvent } from '../agent/events.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { addresseeOf, isFrom } from '../runs/origin.ts';
import { outputDirOf } from '../runs/places.ts';
import { changesOf, reportOf } from '../runs/result.ts';
import { isActive, type Run } from '../runs/run.ts';
import type { Team } from '../runs/team.ts';
import type { Address } from '../session/audience.ts';
import type { Conversation } from '../session/conversation.ts';
import { STATUS_LABELS } from '../session/labels.ts';
import type { SupervisorParts } from '../subagents/supervisor.ts';
import { teamReportOf } from '../teams/report.ts';
import { capped } from '../tools/output.ts';

export interface Letter {
  id: string;
  /** The run or team. */
  about: string;
  /** The conversation that it is for. */
  to: string | undefined;
  /** The chat in which it has to be answered. */
  via?: Address;
  /** It calls for a turn of its own if none is running. */
  wakes?: boolean;
  /** With one, it is shown in the chat at once; without, it waits for the next turn and is only for the model. */
  title?: string;
  shown?: string;
  text(): string;
}

const NOT_THE_USER = 'This is its report, not a message from the user.';

/**
 * What a conversation has not yet been told. It is worked out from the ledger and the transcript rather than
 * queued, so each result arrives exactly once, whether the conversation was busy, idle or in a window that crashed.
 */
export function mailFor(parts: SupervisorParts, { id, transcript }: Pick<Conversation, 'id' | 'transcript'>): Letter[] {
  const cap = (text: string): string => capped(text, outputDirOf(parts.platform, id));
  return parts.ledger
    .entriesOf(id)
    .filter(({ origin }) => !transcript.undoneCalls.has(origin.callId ?? ''))
    .flatMap((entry) => [
      ...announcementOf(entry),
      ...(isTeam(entry) ? teamLetters(parts, entry, cap) : runLetters(entry, cap, transcript.undoneCalls)),
    ])
    .filter((letter) => letter.to === id && !transcript.delivered.has(letter.id));
}

export function inputOf({ id, title, shown, text }: Letter): InputEvent {
  return { type: 'input', from: 'agent', deliveryId: id, title, shown, text: text() };
}

/** What the user starts has no tool call for its card to stand at, so this note stands in for one. */
function announcementOf(entry: Entry): Letter[] {
  const { id, title, origin } = entry;
  if (origin.callId || origin.parentId) return [];
  return [
    {
      id,
      about: id,
      to: origin.conversationId,
      title,
      text: () => `The user started ${isTeam(entry) ? 'team' : 'run'} ${id}, "${title}". You need do nothing about it.`,
    },
  ];
}

function runLetters(run: Run, cap: (text: string) => string, undone: Set<string>): Letter[] {
  const letters: Letter[] = run.owed
    .filter(({ origin }) => !isFrom(undone, origin))
    .map((ended) => ({
      id: `${run.id}:${ended.round}`,
      about: run.id,
      to: addresseeOf(ended.origin),
      via: ended.origin.mail === 'wake' ? ended.origin.audience?.via : undefined,
      wakes: ended.origin.mail === 'wake' && ended.status !== 'cancelled',
      title: `${run.title}: ${STATUS_LABELS[ended.status].toLowerCase()}`,
      text: () => `The subagent "${run.title}" has ended. ${NOT_THE_USER}\n\n${reportOf(ended, cap(ended.output))}`,
    }));
  const news = (id: string, text: () => string): number =>
    letters.push({
      id,
      about: run.id,
      to: addresseeOf(run.origin),
      text: () => `News of run ${run.id}, "${run.title}": ${text()}`,
    });
  if (run.undone.length > 0)
    news(`${run.id}:undone:${run.undone.length}`, () => 'The user undid an accept of its changes.');
  if (!isActive(run) && (run.fate === 'accepted' || run.fate === 'discarded'))
    news(`${run.id}:${run.round}:settled${run.undone.length || ''}`, () => changesOf(run));
  return letters;
}

function teamLetters({ ledger }: SupervisorParts, team: Team, cap: (text: string) => string): Letter[] {
  return team.owed.map(({ outcome, origin }, at) => ({
    id: `${team.id}:${at}`,
    about: team.id,
    to: addresseeOf(origin),
    via: origin.mail === 'wake' ? origin.audience?.via : undefined,
    wakes: origin.mail === 'wake' && outcome.status !== 'cancelled',
    title: `${team.title}: ${STATUS_LABELS[outcome.status].toLowerCase()}`,
    shown: origin.mail === 'quiet' ? outcome.output : undefined,
    text: () =>
      `The team "${team.title}" has ended. ${NOT_THE_USER}\n\n${teamReportOf(ledger, team.id, { ...outcome, output: cap(outcome.output) })}`,
  }));
}
