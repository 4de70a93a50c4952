import { type ChangedFile, diffTrees } from '../git/trees.ts';
import type { Ledger } from './ledger.ts';
import { pendingProposal, type Run } from './run.ts';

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

/** `files`, with each that was already accepted from an earlier run measured from where that run left it. */
export async function sinceAccepted(ledger: Ledger, run: Run, files: ChangedFile[]): Promise<ChangedFile[]> {
  const inherited = new Map<string, ChangedFile>();
  for (const { earlier, later } of linksOf(ledger, run).reverse()) {
    if (!later.placement || earlier.acceptedPaths.length === 0) continue;
    const { repository, base, start } = later.placement;
    const accepted = new Set(earlier.acceptedPaths);
    for (const file of await diffTrees(repository, base, start))
      if (accepted.has(file.path)) inherited.set(file.path, file);
  }
  return files.map((file) => (inherited.has(file.path) ? { ...file, before: inherited.get(file.path)?.after } : file));
}

/** The earlier runs whose pending proposals are wholly inside this one's. */
export function containedIn(ledger: Ledger, run: Run): Run[] {
  return linksOf(ledger, run).flatMap(({ earlier, later }) =>
    pendingProposal(earlier)?.head === later.placement?.start ? earlier : [],
  );
}

/** Whether two proposals were never meant to be merged with each other: one grew from the other, or they are rivals. */
export function areRelated(ledger: Ledger, a: Run, b: Run): boolean {
  const grewFrom = (later: Run, run: Run): boolean => linksOf(ledger, later).some(({ earlier }) => earlier === run);
  const rivals =
    a.origin.parentId === b.origin.parentId && ledger.findTeam(a.origin.parentId ?? '')?.kind === 'best_of';
  return rivals || grewFrom(a, b) || grewFrom(b, a);
}
