import { rm } from 'node:fs/promises';
import { leftOutDirOf } from '../changes/left-out.ts';
import { statIfPresent } from '../files/store.ts';
import { earlierThan } from '../proposals/lineage.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { addresseeOf } from '../runs/origin.ts';
import { outputDirOf } from '../runs/places.ts';
import { isActive, pendingProposal, type Run } from '../runs/run.ts';
import type { Host } from './host.ts';
import { mailFor } from './mail.ts';

/** The runs and teams that nothing needs any more. What was started together goes together, or not at all. */
export async function finishedWork(host: Host, isChosen: (entry: Entry) => boolean = () => true): Promise<Entry[]> {
  const { ledger } = host;
  ledger.catchUp();
  const chosen = [...ledger.all(), ...ledger.teams()].filter(isChosen);
  if (chosen.length === 0) return [];
  const results = new Map(chosen.map(({ id, owed }) => [id, owed.length]));
  const unheard = await unheardAmong(host, chosen);
  ledger.catchUp();
  const needed = new Set([...unheard, ...neededIn(host)]);
  // One that has ended since has a result that was not looked for.
  const isFinished = (entry: Entry): boolean =>
    results.get(entry.id) === entry.owed.length && isChosen(entry) && !isActive(entry) && !needed.has(entry.id);
  return ledger
    .childrenOf(undefined)
    .map(({ id }) => ledger.treeOf(id))
    .filter((tree) => tree.every(isFinished))
    .flat();
}

/** Those whose results have yet to reach a conversation. */
async function unheardAmong(host: Host, entries: Entry[]): Promise<string[]> {
  const { transcripts, chats } = host;
  const addressees = new Set(entries.flatMap(({ owed }) => owed.flatMap(({ origin }) => addresseeOf(origin) ?? [])));
  const unheard: string[] = [];
  for (const id of addressees) {
    const letters = chats.isDeleted(id) ? [] : mailFor(host, { id, transcript: await transcripts.load(id) });
    unheard.push(...letters.flatMap(({ about, title }) => (title ? about : [])));
  }
  return unheard;
}

/** Those with changes that are still undecided, and all that such changes or an open finding rest on. */
function neededIn({ ledger, findings, proposals }: Host): (string | undefined)[] {
  const isUndecided = (run: Run): boolean =>
    isActive(run) ||
    proposals.isBusy(run.id) ||
    !!(pendingProposal(run) || run.writing || (run.placement && statIfPresent(run.placement.worktreePath)));
  findings.catchUp();
  return [
    ...ledger
      .all()
      .filter(isUndecided)
      .flatMap((run) => [run.id, ...earlierThan(ledger, run).map(({ id }) => id), ...(run.check?.runs ?? [])]),
    ...findings
      .open()
      .flatMap(({ reviewId, fixRunId, check, questions }) => [
        reviewId,
        fixRunId,
        check?.runId,
        ...questions.map(({ runId }) => runId),
      ]),
  ];
}

/** Deletes runs and teams for good. `entries` must come straight from `finishedWork`. */
export async function clearWork(host: Host, entries: Entry[]): Promise<void> {
  const { ledger } = host;
  if (entries.length > 0) ledger.record({ type: 'cleared', ids: entries.map(({ id }) => id) });
  await ledger.sweep((cleared) => deleteFilesOf(host, cleared));
}

async function deleteFilesOf({ platform, transcripts, proposals }: Host, entries: Entry[]): Promise<void> {
  const runs = entries.flatMap((entry) => (isTeam(entry) ? [] : entry));
  await proposals.release(runs);
  const paths = [
    ...entries.map(({ id }) => outputDirOf(platform, id)),
    ...runs.flatMap(({ id }) => [transcripts.fileOf(id), leftOutDirOf(platform.storageDir, id)]),
  ];
  for (const path of paths) await rm(path, { recursive: true, force: true });
}
