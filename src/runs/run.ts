import * as z from 'zod';
import { Budget } from '../agent/budget.ts';
import { Charge, Ending, type Status } from '../agent/events.ts';
import { type Holder, Proposal } from '../changes/proposal.ts';
import { RunConfig } from '../context-engine/index.ts';
import { lazyCommitOf } from '../git/lazy.ts';
import { Repository } from '../git/repository.ts';
import { ChangedFile } from '../git/trees.ts';
import { isWhole, worktreeAt } from '../git/worktree.ts';
import { laterOrigin, Origin } from './origin.ts';

/** The worktree starts at `start`, and what it ends with is compared with `base`. They differ under `from`. */
export const Placement = z.object({
  repository: Repository,
  worktreePath: z.string(),
  base: z.string(),
  start: z.string(),
  from: z.string().optional(),
});
export type Placement = z.infer<typeof Placement>;

/** `merged` went into its parent's worktree; `superseded` is part of, or lost to, another proposal. */
export const Fate = z.enum(['accepted', 'discarded', 'merged', 'superseded']);
export type Fate = z.infer<typeof Fate>;

const NewRun = RunConfig.extend({
  id: z.string(),
  createdAt: z.number(),
  /** The user's folder that it works on a copy of. */
  folder: z.string(),
  /** Its changes are a means to its answer, and are not kept. */
  scratch: z.boolean().optional(),
  /** It only reads, and reads the user's own files rather than a copy. */
  inPlace: z.boolean().optional(),
});

/** One run of the check command, on the user's files with the proposals of `runs`, which together made `tree`. */
export const Check = z.object({
  runs: z.array(z.string()),
  tree: z.string(),
  command: z.string(),
  /** How it ended, unless that was exit code 0. */
  fault: z.string().optional(),
  log: z.string(),
});
export type Check = z.infer<typeof Check>;

/** The user's words on a line of a diff, from 0, with the text that it had. */
export const LineComment = z.object({
  id: z.string(),
  path: z.string(),
  side: z.enum(['base', 'head']),
  line: z.number(),
  code: z.string(),
  text: z.string(),
});
export type LineComment = z.infer<typeof LineComment>;

/** A write to the user's files that has begun and is not yet accounted for. */
const Writing = z.object({ receipt: z.string(), window: z.string() });

const event = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), id: z.string(), ...shape });

export const RunEvent = z.discriminatedUnion('type', [
  event('created', NewRun.shape),
  event('queued', { window: z.string(), origin: Origin, budget: Budget }),
  event('placed', { placement: Placement, notices: z.array(z.string()) }),
  event('started', { at: z.number() }),
  event('proposed', { proposal: Proposal.optional() }),
  event('ended', {
    at: z.number(),
    ending: Ending,
    output: z.string(),
    usage: Charge,
    notices: z.array(z.string()),
    unheard: z.boolean().optional(),
  }),
  event('writing', { writing: Writing.optional() }),
  event('accepted', { files: z.array(ChangedFile), base: z.string(), receipt: z.string().optional() }),
  event('hunk_accepted', { part: ChangedFile, proposal: Proposal, receipt: z.string().optional() }),
  event('undone', { proposal: Proposal }),
  event('rejected', { head: z.string() }),
  event('checked', { check: Check }),
  event('commented', { comments: z.array(LineComment) }),
  event('restored', {}),
  event('settled', { at: z.number(), fate: Fate }),
  event('forgotten', {}),
]);
export type RunEvent = z.infer<typeof RunEvent>;

export interface Run extends z.infer<typeof NewRun> {
  status: Status | 'queued' | 'running';
  /** 1 at first, and one more each time it is resumed. */
  round: number;
  origin: Origin;
  window: string;
  placement?: Placement;
  startedAt?: number;
  endedAt?: number;
  ending?: Ending;
  output: string;
  usage: Charge;
  notices: string[];
  proposal?: Proposal;
  /** What has been accepted of the present proposal, step by step. */
  taken: ChangedFile[];
  /** The accepts that can be undone, oldest first, each with how the run stood before it. */
  undoable: { receipt: string; takenBefore: number; wasAccepted?: boolean }[];
  /** What was accepted and then undone, in that order. */
  undone: ChangedFile[];
  /** Where commits of its are held under refs. They outlast the placement of their round. */
  refsIn?: Repository;
  /** The next proposal is the outcome of a rejection. */
  isRejecting?: boolean;
  writing?: z.infer<typeof Writing>;
  check?: Check;
  /** Those not yet sent. */
  comments: LineComment[];
  /** Some of it has been rejected. */
  hasRejections?: boolean;
  /** The head before this round's first rejection, which a restore goes back to. */
  wholeHead?: string;
  fate?: Fate;
  settledAt?: number;
  /** A whole proposal of its was accepted, in this round or an earlier one. */
  wasAccepted?: boolean;
  /** The run as it stood at each ending that is to be mailed, so that a quick follow-up cannot displace one. */
  owed: Run[];
  /** While it runs; not stored. */
  step?: string;
  pid?: number;
}

export function applyRunEvent(runs: Map<string, Run>, event: RunEvent): void {
  if (event.type === 'created') {
    const { type: _, ...created } = event;
    const blank = {
      round: 0,
      origin: {},
      window: '',
      output: '',
      usage: { tokens: 0 },
      notices: [],
      taken: [],
      undoable: [],
      undone: [],
      comments: [],
    };
    runs.set(event.id, { ...created, ...blank, owed: [], status: 'queued' });
    return;
  }
  const run = runs.get(event.id);
  if (run) Object.assign(run, changeOf(run, event));
}

function changeOf(run: Run, event: Exclude<RunEvent, { type: 'created' }>): Partial<Run> {
  switch (event.type) {
    case 'queued': {
      const { window, budget } = event;
      const origin = run.round === 0 ? event.origin : laterOrigin(run.origin, event.origin);
      // Without a pending proposal there is nothing to carry into the new round.
      const placement = pendingProposal(run) && run.placement;
      const blank = { startedAt: undefined, endedAt: undefined, ending: undefined, notices: [], wholeHead: undefined };
      return { ...blank, status: 'queued', round: run.round + 1, window, origin, budget, placement };
    }
    case 'placed':
      return {
        placement: event.placement,
        notices: event.notices,
        ...(run.fate && {
          proposal: undefined,
          fate: undefined,
          taken: [],
          undoable: [],
          check: undefined,
          comments: [],
          hasRejections: false,
        }),
      };
    case 'started':
      return { status: 'running', startedAt: event.at };
    case 'proposed': {
      // Going back past any other change would lose it.
      const isSame = run.isRejecting || event.proposal?.tree === run.proposal?.tree;
      return {
        proposal: event.proposal,
        refsIn: run.placement?.repository,
        isRejecting: false,
        wholeHead: isSame ? run.wholeHead : undefined,
      };
    }
    case 'ended': {
      const { at, ending, output, usage } = event;
      const notices = [...run.notices, ...event.notices];
      const ended = {
        status: ending.status,
        endedAt: at,
        ending,
        output,
        usage,
        notices,
        step: undefined,
        pid: undefined,
      };
      const mail = event.unheard && !run.origin.parentId ? 'quiet' : run.origin.mail;
      return mail ? { ...ended, owed: [...run.owed, { ...run, ...ended, origin: { ...run.origin, mail } }] } : ended;
    }
    case 'writing':
      return { writing: event.writing };
    case 'accepted': {
      const paths = new Set(event.files.map(({ path }) => path));
      const files = run.proposal?.files.filter(({ path }) => !paths.has(path)) ?? [];
      return {
        proposal: run.proposal && { ...run.proposal, base: event.base, files },
        ...taking(run, event.files, event.receipt),
      };
    }
    case 'hunk_accepted':
      return { proposal: event.proposal, ...taking(run, [event.part], event.receipt) };
    case 'undone': {
      const last = run.undoable.at(-1);
      return {
        proposal: event.proposal,
        taken: run.taken.slice(0, last?.takenBefore),
        undoable: run.undoable.slice(0, -1),
        undone: [...run.undone, ...run.taken.slice(last?.takenBefore)],
        wasAccepted: last?.wasAccepted,
        writing: undefined,
        ...(run.fate === 'accepted' && { fate: undefined, settledAt: undefined }),
      };
    }
    case 'rejected':
      return { hasRejections: true, isRejecting: true, wholeHead: run.wholeHead ?? event.head };
    case 'checked':
      return { check: event.check };
    case 'commented':
      return { comments: event.comments };
    case 'restored': {
      const proposal = run.proposal && { ...run.proposal, head: run.wholeHead ?? run.proposal.head };
      return { proposal, fate: undefined, settledAt: undefined, wholeHead: undefined, hasRejections: false };
    }
    case 'settled':
      return { fate: event.fate, settledAt: event.at, wasAccepted: run.wasAccepted || event.fate === 'accepted' };
    case 'forgotten':
      return { proposal: undefined, undoable: [], refsIn: undefined };
  }
}

function taking({ taken, undoable, wasAccepted }: Run, files: ChangedFile[], receipt?: string): Partial<Run> {
  return {
    taken: [...taken, ...files],
    undoable: receipt ? [...undoable, { receipt, takenBefore: taken.length, wasAccepted }] : [],
    writing: undefined,
  };
}

export function isActive({ status }: Pick<Run, 'status'>): boolean {
  return status === 'queued' || status === 'running';
}

export function pendingProposal(run: Run): Proposal | undefined {
  return run.fate ? undefined : run.proposal;
}

/** The proposal that can be looked at and decided on now. */
export function reviewable(run: Run): Proposal | undefined {
  return isActive(run) ? undefined : pendingProposal(run);
}

export function isRestorable(run: Run): boolean {
  return !isActive(run) && !!run.placement && !!run.proposal && (run.fate === 'discarded' || run.fate === 'superseded');
}

/** And so it can carry on where it was. */
export function wasInterrupted({ ending, scratch }: Run): boolean {
  return !!ending?.interrupted && !scratch;
}

export function isUndoable(run: Run): boolean {
  return !isActive(run) && !!run.proposal && run.undoable.length > 0;
}

/** Settled with some of its changes taken and some not. */
export function isPartlyAccepted({ fate, taken, hasRejections }: Run): boolean {
  return fate === 'accepted' ? !!hasRejections : fate === 'discarded' && taken.length > 0;
}

/** Whether its worktree is there, whole or lazy. */
export function hasWorktree({ repository, worktreePath }: Placement): boolean {
  const worktree = worktreeAt(repository, worktreePath);
  return isWhole(worktree) || !!lazyCommitOf(worktree);
}

export function holderOf({ id, title }: Run, { repository, worktreePath }: Placement): Holder {
  return { id, title, repository, worktreePath };
}
