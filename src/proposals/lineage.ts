import { readSides } from '../changes/accept.ts';
import { CONFLICT, mergeFile } from '../changes/merge.ts';
import { sameState } from '../files/store.ts';
import { blobsAt, sameBlob } from '../git/blobs.ts';
import type { Repository } from '../git/repository.ts';
import { type Blob, type ChangedFile, commitEntries, diffTrees } from '../git/trees.ts';
import type { Ledger } from '../runs/ledger.ts';
import { type Placement, pendingProposal, type Run, reviewable } from '../runs/run.ts';

// A run that starts `from` another proposes the changes of both, so accepting either one bears on the other.

interface Link {
  earlier: Run;
  later: Run;
}

/** The nearest first. */
function linksOf(ledger: Ledger, later: Run, seen: Set<Run> = new Set([later])): Link[] {
  const earlier = ledger.find(later.placement?.from ?? '');
  return earlier && !seen.has(earlier) ? [{ earlier, later }, ...linksOf(ledger, earlier, seen.add(earlier))] : [];
}

/**
 * The `present` base, moved on by what the user has accepted from earlier runs, so that a proposal shows and merges only what
 * is still new. A change that this run did not inherit is passed over: with it, the proposal would undo it.
 */
export async function baseAfterAccepts(
  ledger: Ledger,
  run: Run,
  { repository }: Placement,
  present: string,
): Promise<string> {
  const links = linksOf(ledger, run);
  const base = await baseAfterUndos(links, run, repository, present);
  const moved = new Map<string, Blob | undefined>();
  for (const { earlier, later } of links.toReversed()) {
    if (earlier.taken.length === 0 || !later.placement) continue;
    const inherited = new Map(
      (await diffTrees(repository, base, later.placement.start)).map((file) => [file.path, file]),
    );
    for (const step of earlier.taken) {
      const file = inherited.get(step.path);
      if (!file || !sameBlob(step.before, moved.has(step.path) ? moved.get(step.path) : file.before)) continue;
      if (sameBlob(step.after, file.after) || (await isPartOf(repository, step, file)))
        moved.set(step.path, step.after);
    }
  }
  const entries = [...moved].map(([path, blob]) => ({ path, blob }));
  if (entries.length === 0) return base;
  const next = await commitEntries(repository, base, entries, 'Accepted from an earlier run');
  // What was undone may have been accepted again.
  return base !== present && (await diffTrees(repository, present, next)).length === 0 ? present : next;
}

/** `base`, less the accepts from earlier runs that it was moved on by and that have been undone. */
async function baseAfterUndos(links: Link[], run: Run, repository: Repository, base: string): Promise<string> {
  const own = new Set(run.taken.map(({ path }) => path));
  const steps = links.flatMap(({ earlier }) => earlier.undone).filter(({ path }) => !own.has(path));
  if (steps.length === 0) return base;
  const held: Map<string, Blob | undefined> = await blobsAt(
    repository,
    base,
    steps.map(({ path }) => path),
  );
  const moved = new Map<string, Blob | undefined>();
  for (const { path, before, after } of steps) {
    if (sameBlob((moved.has(path) ? moved : held).get(path), after)) moved.set(path, before);
  }
  const entries = [...moved].map(([path, blob]) => ({ path, blob }));
  return entries.length > 0 ? commitEntries(repository, base, entries, 'Undone in an earlier run') : base;
}

/** Whether making `part` again changes nothing in a file that has had `whole`. */
async function isPartOf(repository: Repository, part: ChangedFile, whole: ChangedFile): Promise<boolean> {
  const [[step], [all]] = await Promise.all([readSides(repository, [part]), readSides(repository, [whole])]);
  const merged = await mergeFile(step?.base, step?.head, all?.head);
  return merged !== CONFLICT && sameState(merged, all?.head);
}

/** The runs that this one started from, directly or not. */
export function earlierThan(ledger: Ledger, run: Run): Run[] {
  return linksOf(ledger, run).map(({ earlier }) => earlier);
}

function grewFrom(ledger: Ledger, later: Run, run: Run): boolean {
  return earlierThan(ledger, later).includes(run);
}

/** The runs with a proposal to review that started from this one, directly or not. */
export function grownFrom(ledger: Ledger, run: Run): Run[] {
  return ledger.open().filter((later) => reviewable(later) && grewFrom(ledger, later, run));
}

/** The earlier runs whose pending proposals are wholly inside this one's. */
export function containedIn(ledger: Ledger, run: Run): Run[] {
  return linksOf(ledger, run).flatMap(({ earlier, later }) =>
    pendingProposal(earlier)?.head === later.placement?.start ? earlier : [],
  );
}

/** Whether two proposals were never meant to be merged with each other: one grew from the other, or they are rivals. */
export function areRelated(ledger: Ledger, a: Run, b: Run): boolean {
  const rivals =
    a.origin.parentId === b.origin.parentId && ledger.findTeam(a.origin.parentId ?? '')?.kind === 'best_of';
  return rivals || grewFrom(ledger, a, b) || grewFrom(ledger, b, a);
}
