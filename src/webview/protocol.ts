import type { Attachment, Charge, Ending, Status } from '../agent/events.ts';
import type { Image } from '../agent/messages.ts';
import type { CheckState } from '../checks/checks.ts';
import type { SlashCommand } from '../host/chat.ts';
import type { Answer, Approval } from '../session/approvals.ts';
import type { Item, View } from '../session/view.ts';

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
  checks?: { state: CheckState; label: string; detail: string; actions: CardAction[] };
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

/** A message that is being written. */
export interface Draft {
  text: string;
  attachments: Attachment[];
  images: Image[];
}

export interface Suggestion {
  /** The whole mention, as it goes into the message. */
  text: string;
  label: string;
  detail: string;
  icon: string;
}

/** What the page shows of a conversation besides its items. */
export interface Progress
  extends Pick<View, 'running' | 'isCompacting' | 'retrying' | 'usage' | 'cache' | 'todos' | 'isPlanning' | 'hasPlan'> {
  hasOpenCalls: boolean;
  contextTokens: number;
  waiting: { id: string; text: string; isSteering: boolean }[];
}

export interface PageState extends Progress {
  /** `run` is a subagent's transcript, and `bridge` a conversation from a chat app. */
  mode: 'chat' | 'run' | 'bridge';
  hasKey: boolean;
  model: string;
  effort?: string;
  compactAtTokens: number;
  jobs: { id: string; command: string }[];
}

/** The page holds the items from `first` on, and asks for earlier ones as they are scrolled to. */
export interface LogChange {
  type: 'log';
  reset: boolean;
  first: number;
  count: number;
  items: [at: number, item: Item][];
  /** What to add to the reply that is streaming, after emptying it if it `isNew`. */
  streamed: View['draft'] & { isNew: boolean };
}

export type ToPage =
  | { type: 'translations'; bundle?: Record<string, string> }
  /** Why nothing can be shown. */
  | { type: 'broken'; reason: string }
  /** The page now shows another conversation. */
  | { type: 'opened'; id: string; draft: Draft }
  | LogChange
  /** `gone` are the ids of runs and teams that have left the ledger. */
  | { type: 'cards'; reset: boolean; cards: Card[]; gone: string[] }
  | { type: 'state'; state: PageState }
  | { type: 'approvals'; approvals: Approval[] }
  | { type: 'add'; text: string; attachment?: Attachment }
  /** A message goes back into the box. With `rewindTo`, sending it takes the place of that message. */
  | { type: 'returned'; draft: Draft; rewindTo?: number }
  | { type: 'failed'; reason: string }
  | { type: 'rewound'; notices: string[] }
  | { type: 'commands'; commands: SlashCommand[] }
  | { type: 'suggestions'; query: string; suggestions: Suggestion[] };

/** What only the sidebar asks for. */
export type ChatRequest =
  | { type: 'listCommands' }
  | { type: 'pickModel' | 'carryOut' }
  | { type: 'suggest'; query: string }
  | { type: 'plan'; on: boolean }
  | { type: 'edit'; index: number }
  | { type: 'rewind'; index: number; draft: Draft }
  | { type: 'sendNow' | 'editWaiting' | 'withdraw' | 'stopJob' | 'showJob'; id: string };

export interface Send {
  type: 'send';
  draft: Draft;
  steer: boolean;
  rewindTo?: number;
}

export type FromPage =
  | { type: 'ready' | 'stop' | 'retry' | 'earlier' }
  | Send
  | { type: 'draft'; id: string; change: Partial<Draft> }
  | ({ type: 'answer'; id: string } & Answer)
  | { type: 'fix'; fix: NonNullable<Ending['fix']> }
  | { type: 'act'; action: CardAction; id: string; path?: string }
  | { type: 'open'; target: string }
  | { type: 'copy' | 'insert'; text: string }
  | ChatRequest;
