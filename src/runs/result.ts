import type { Status } from '../agent/events.ts';
import type { SubagentResult } from '../context-engine/task.ts';
import { runsByItself } from '../permissions/self-running.ts';
import { countOf, formatUsage, STATUS_LABELS } from '../session/labels.ts';
import { newId } from './ledger.ts';
import { isPartlyAccepted, pendingProposal, type Run } from './run.ts';

const MAX_FILES_LISTED = 50;

/** Not enumerable, so that results still compare and serialise as plain data. */
export function readsAsOutput<T extends { output: string }>(value: T): T {
  return Object.defineProperty(value, 'toString', { value: () => value.output });
}

export function resultOf(run: Run): SubagentResult {
  const proposal = pendingProposal(run);
  const files = proposal?.files.map(({ path }) => path) ?? [];
  const selfRunning = files.filter(runsByItself);
  return readsAsOutput({
    id: run.id,
    title: run.title,
    agent: run.agent,
    status: run.ending?.status ?? 'failed',
    output: run.output,
    hasChanges: !!proposal,
    files,
    ...(proposal && { worktreePath: run.placement?.worktreePath, branch: proposal.branch }),
    usage: { ...run.usage },
    notices: [
      ...run.notices,
      ...(selfRunning.length > 0 ? [`It changes what runs by itself: ${selfRunning.join(', ')}.`] : []),
    ],
  });
}

/** The result of a spawn that never became a run. */
export function refusedResult(title: string, output: string, status: Status = 'failed'): SubagentResult {
  return readsAsOutput({
    id: newId(),
    title,
    agent: '',
    status,
    output,
    hasChanges: false,
    files: [],
    usage: { tokens: 0 },
    notices: [],
  });
}

/** What a model is told of a run: its final output, and the facts that do not rest on its word. */
export function reportOf(run: Run, output: string = run.output): string {
  const facts = [
    `Run ${run.id} (${run.agent}): ${STATUS_LABELS[run.status].toLowerCase()}, ${formatUsage(run.usage)}.`,
    changesOf(run),
  ];
  return `${output}\n\n---\n${[...facts, ...run.notices].join('\n')}`.trimStart();
}

export function changesOf(run: Run): string {
  const files = run.proposal?.files ?? [];
  const listed = files.slice(0, MAX_FILES_LISTED).map(({ path, added, removed }) => `${path} (+${added} -${removed})`);
  if (files.length > listed.length) listed.push(`and ${files.length - listed.length} more`);
  if (isPartlyAccepted(run))
    return 'The user accepted some of its changes and rejected the rest. Read the files to see which.';
  switch (run.fate) {
    case undefined:
      if (!run.proposal) return 'It changed no files.';
      return `A proposal of ${countOf(files.length, 'file')} is waiting for the user, on branch ${run.proposal.branch}: ${listed.join(', ')}.`;
    case 'merged':
      return `Its changes are now in your working directory: ${run.taken
        .slice(0, MAX_FILES_LISTED)
        .map(({ path }) => path)
        .join(', ')}.`;
    case 'accepted':
      return "Its proposal was accepted, and is in the user's files.";
    case 'discarded':
      return 'Its proposal was discarded.';
    case 'superseded':
      return 'Its proposal gave way to a later one.';
  }
}
