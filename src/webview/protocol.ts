import type { Attachment, Charge, Ending, LiveEvent, Status, TranscriptEvent } from '../agent/events.ts';
import type { CheckState } from '../checks/checks.ts';
import type { Answer, Approval } from '../session/approvals.ts';

/** A run or a team, as much of it as its card shows. */
export interface Card {
  id: string;
  /** The id of the tool call or note that it is drawn at. */
  anchor?: string;
  /** The team that it is drawn inside. */
  teamId?: string;
  isTeam?: boolean;
  title: string;
  agent: string;
  status: Status | 'queued' | 'running';
  /** Its present step, or why it ended. */
  detail?: string;
  usage: Charge;
  startedAt?: number;
  endedAt?: number;
  notices: string[];
  /** What accepting it would run into. */
  conflict?: string;
  /** Names those of its files that run by themselves. */
  caution?: string;
  /** How it did in the checks, with what can be done about that. */
  checks?: { state: CheckState; detail: string; actions: CardAction[] };
  /** The first few of the pending files. */
  files: { path: string; added: number; removed: number }[];
  fileCount: number;
  fate?: string;
  /** What its buttons do. */
  actions: CardAction[];
  /** What is offered less boldly. */
  links: CardAction[];
}

export type CardAction =
  | 'openChanges'
  | 'acceptAll'
  | 'discard'
  | 'restore'
  | 'redo'
  | 'undoAccept'
  | 'openMergeEditor'
  | 'sendComments'
  | 'openTerminal'
  | 'commitToBranch'
  | 'runChecks'
  | 'stopChecks'
  | 'showCheckLog'
  | 'sendBack'
  | 'stopRun'
  | 'resume'
  | 'addBudget'
  | 'openTranscript'
  | 'initRepository'
  | 'retryTeam'
  | 'compareAttempts'
  | 'verifyFindings';

export interface PageState {
  /** `run` is a subagent's transcript, and `bridge` a conversation from a chat app. */
  mode: 'chat' | 'run' | 'bridge';
  hasKey: boolean;
  model: string;
  approvals: Approval[];
  slashCommands: readonly { name: string; usage: string; summary: string }[];
  /** Why nothing can be shown, if that is so. */
  fault?: string;
}

export type ToPage =
  | { type: 'events'; reset: boolean; events: (TranscriptEvent | LiveEvent)[] }
  | { type: 'cards'; reset: boolean; cards: Card[] }
  | { type: 'state'; state: PageState }
  | { type: 'add'; text: string; attachment?: Attachment }
  /** A message that could not be sent goes back into the box. */
  | { type: 'unsent'; text: string; reason: string };

export type FromPage =
  | { type: 'ready' | 'stop' | 'retry' }
  | { type: 'send'; text: string; attachments: Attachment[] }
  | ({ type: 'answer'; id: string } & Answer)
  | { type: 'fix'; fix: NonNullable<Ending['fix']> }
  | { type: 'act'; action: CardAction; id: string; path?: string }
  | { type: 'open'; target: string };
