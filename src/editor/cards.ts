import { t } from '../agent/l10n.ts';
import type { CheckState } from '../checks/checks.ts';
import type { Host } from '../host/host.ts';
import { runsByItself } from '../permissions/self-running.ts';
import type { Clash } from '../proposals/conflicts.ts';
import { type Entry, isTeam, type Ledger } from '../runs/ledger.ts';
import {
  isActive,
  isPartlyAccepted,
  isRestorable,
  isUndoable,
  type Run,
  reviewable,
  wasInterrupted,
} from '../runs/run.ts';
import type { Team, TeamKind } from '../runs/team.ts';
import { local } from '../session/labels.ts';
import { NOT_A_REPOSITORY } from '../subagents/starting-point.ts';
import { canRetry } from '../teams/pipeline.ts';
import type { Card, CardAction } from '../webview/protocol.ts';

const MAX_FILES_SHOWN = 6;
const fateLabels = (): Record<NonNullable<Run['fate']>, string> => ({
  accepted: t('Accepted'),
  discarded: t('Discarded'),
  merged: t('Merged into parent'),
  superseded: t('Superseded'),
});
const kindLabels = (): Record<TeamKind, string> => ({
  parallel: t('parallel'),
  pipeline: t('pipeline'),
  verify: t('generate and verify'),
  best_of: t('best of'),
  review: t('review'),
  findings: t('verification'),
});

const CHECK_ACTIONS: Record<CheckState, CardAction[]> = {
  running: ['showCheckLog', 'stopChecks'],
  passed: ['showCheckLog'],
  failed: ['showCheckLog', 'sendBack', 'runChecks'],
  stale: ['showCheckLog', 'runChecks'],
};

/** A run or a team as the chat and the tree both show it. */
export function cardOf(host: Host, entry: Entry): Card {
  const { id, title, status, startedAt, endedAt, origin } = entry;
  const teamId = host.ledger.findTeam(origin.parentId ?? '')?.id;
  const anchor = origin.callId ?? (origin.parentId ? undefined : id);
  const own = isTeam(entry) ? teamParts(host, entry) : runParts(host, entry);
  const elsewhere = isActive(entry) && entry.window !== host.lease.id;
  const card = { id, title, status, startedAt, endedAt, anchor, teamId, usage: host.ledger.totalUsage(id), ...own };
  return elsewhere ? { ...card, detail: t('In another window'), actions: [] } : card;
}

type Parts = Pick<
  Card,
  | 'agent'
  | 'caution'
  | 'conflict'
  | 'detail'
  | 'notices'
  | 'files'
  | 'fileCount'
  | 'fate'
  | 'actions'
  | 'links'
  | 'checks'
  | 'isTeam'
>;

function runParts({ approvals, ledger, conflicts, checks }: Host, run: Run): Parts {
  const files = reviewable(run)?.files ?? [];
  const asking = approvals.pending.some((approval) => approval.run?.id === run.id);
  const team = ledger.findTeam(run.origin.parentId ?? '');
  const best = team?.kind === 'best_of' && team.outcome?.chosenId === run.id ? t('Best') : undefined;
  const actions: CardAction[] = files.length > 0 ? ['openChanges', 'acceptAll', 'discard'] : [];
  const clashes = files.length > 0 ? conflicts.of(run) : [];
  if (clashes.some(({ withUser }) => withUser)) actions.splice(1, 1, 'openMergeEditor', 'redo', 'acceptAll');
  if (files.length > 0 && run.comments.length > 0) actions.unshift('sendComments');
  if (isUndoable(run)) actions.push('undoAccept');
  const state = checks.stateOf(run);
  if (isRestorable(run)) actions.push('restore');
  if (isActive(run)) actions.push('stopRun');
  if (run.status === 'out_of_budget' && !run.scratch) actions.push('addBudget');
  if (wasInterrupted(run)) actions.push('resume');
  if (run.ending?.reason?.includes(NOT_A_REPOSITORY)) actions.push('initRepository');
  return {
    agent: run.origin.audience ? t('{0}, for {1}', run.agent, run.origin.audience.identity) : run.agent,
    detail: asking ? t('Waiting for your approval') : (stepOf(run) ?? run.ending?.reason),
    notices: run.notices,
    conflict: conflictOf(clashes),
    caution: cautionOf(files),
    checks: state && {
      state,
      label: checkLabelOf(run, state),
      detail: checkDetailOf(ledger, run, state),
      actions: CHECK_ACTIONS[state],
    },
    links: files.length === 0 ? [] : [...(state ? [] : (['runChecks'] as const)), 'openTerminal', 'commitToBranch'],
    files: files.slice(0, MAX_FILES_SHOWN).map(({ path, added, removed }) => ({ path, added, removed })),
    fileCount: files.length,
    fate: isActive(run)
      ? undefined
      : isPartlyAccepted(run)
        ? t('Partly accepted')
        : run.fate
          ? fateLabels()[run.fate]
          : wasInterrupted(run)
            ? t('Interrupted')
            : best,
    actions: [...actions, 'openTranscript'],
  };
}

/** The ledger has steps in English, since models and chat apps may be told of them too. */
function stepOf({ step }: Run): string | undefined {
  const reason = step?.match(/^Retrying: (.*)/s)?.[1];
  if (reason) return t('Retrying: {0}', reason);
  return step === 'Thinking' ? t('Thinking') : step === 'Writing' ? t('Writing') : step;
}

/** A failure beside other proposals may be theirs. */
function checkLabelOf({ check }: Run, state: CheckState): string {
  const label = local.checkLabels()[state];
  const count = state === 'running' ? 1 : (check?.runs.length ?? 1);
  return count > 1 ? t('{0}, {1} proposals together', label, count) : label;
}

function checkDetailOf(ledger: Ledger, { id, check }: Run, state: CheckState): string {
  if (!check || state === 'running') return t('On your present files with this proposal merged in');
  if (state === 'stale')
    return check.fault
      ? t('They failed, but the files have changed since')
      : t('They passed, but the files have changed since');
  const others = check.runs
    .flatMap((other) => (other !== id && ledger.find(other)) || [])
    .map(({ title }) => `"${title}"`);
  const ran = others.length > 0 ? t('{0}, with {1}', check.command, local.firstFew(others)) : check.command;
  return check.fault ? `${ran}. ${check.fault}` : ran;
}

export function cautionOf(files: { path: string }[]): string | undefined {
  const paths = files.map(({ path }) => path).filter(runsByItself);
  return paths.length > 0 ? t('Changes what runs by itself: {0}', local.firstFew(paths)) : undefined;
}

export function conflictOf(clashes: Clash[]): string | undefined {
  const mine = clashes.filter(({ withUser }) => withUser).map(({ path }) => path);
  if (mine.length > 0) return t('Conflicts with your edits in {0}', local.firstFew(mine));
  const others = new Set(clashes.flatMap(({ withRuns }) => withRuns.map(({ title }) => `"${title}"`)));
  return others.size > 0 ? t('Conflicts with {0}', local.firstFew([...others])) : undefined;
}

function teamParts({ ledger, findings }: Host, team: Team): Parts {
  const members = ledger.membersOf(team.id);
  const ended = members.filter((run) => !isActive(run)).length;
  const actions: CardAction[] = isActive(team) ? ['stopRun'] : [];
  if (canRetry(team)) actions.push('retryTeam');
  if (team.kind === 'best_of' && members.filter(reviewable).length > 1) actions.push('compareAttempts');
  if (team.kind === 'review' && !isActive(team) && findings.unverified(team.id).length > 0)
    actions.push('verifyFindings');
  const detail = isActive(team)
    ? t('{0} of {1} done', ended, Math.max(team.size, members.length))
    : team.outcome?.headline;
  return {
    isTeam: true,
    agent: kindLabels()[team.kind],
    detail,
    notices: [],
    files: [],
    fileCount: 0,
    actions,
    links: [],
  };
}
