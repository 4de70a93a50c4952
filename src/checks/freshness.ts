import { queue } from '../agent/turns.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { ignoredAmong } from '../git/snapshot.ts';
import type { Rulebook } from '../guard/rulebook.ts';
import { type Proposals, pendingOf } from '../proposals/proposals.ts';
import type { Ledger } from '../runs/ledger.ts';
import { type Check, hasWorktree, type Run, reviewable } from '../runs/run.ts';
import { Listeners } from '../session/listeners.ts';
import { mergedState } from './merged.ts';

interface Scope {
  paths?: string[];
  only?: Check;
}

/**
 * A check holds for as long as accepting would give the very files that it ran on. So it outlasts a save or an
 * accepted hunk, and not an edit or a rejected one. Once stale it stays so, and costs nothing more.
 */
export class Freshness {
  /** Told the id of a run whose check has been found to hold, or not to. */
  readonly listeners = new Listeners<string>();
  /** The versions of its proposals for which a check was last found to hold. */
  readonly #holds = new WeakMap<Check, string | false>();
  readonly #inTurn = queue();

  constructor(
    private readonly ledger: Ledger,
    private readonly rulebook: Rulebook,
    private readonly proposals: Proposals,
  ) {}

  holds(check: Check): boolean {
    return this.#holds.get(check) === this.#versionsIn(check);
  }

  /** The runs whose checks an edit could make stale. */
  watched(): Run[] {
    return this.ledger.open().filter((run) => reviewable(run) && run.check && this.#holds.get(run.check) !== false);
  }

  /** Looks again: at every check, at `only` one, or at those that a change to one of `paths` bears on. */
  look(scope: Scope = {}): Promise<void> {
    return this.#inTurn(() => this.#look(scope));
  }

  #versionsIn({ runs }: Check): string {
    return runs
      .map((id) => this.ledger.find(id))
      .map((run) => run?.fate !== 'discarded' && run?.proposal?.tree)
      .join();
  }

  async #look({ paths, only }: Scope): Promise<void> {
    const snapshots = new Map<string, Promise<string | undefined>>();
    for (const run of this.watched()) {
      const { check, placement } = run;
      if (!check || !placement || (only && check !== only)) continue;
      const { repository } = placement;
      const take = async (): Promise<string | undefined> => {
        const inside = paths?.filter((path) => isInside(repository.root, path));
        const names = inside?.map((path) => shortPath(repository.root, path));
        if (names && (await ignoredAmong(repository, names)).length === names.length) return undefined;
        return (await this.rulebook.snapshotOf(repository)).commit;
      };
      if (!snapshots.has(repository.root)) snapshots.set(repository.root, take());
      try {
        const snapshot = await snapshots.get(repository.root);
        if (!snapshot) continue;
        // Its worktree may have been edited while nothing was watching.
        if (!paths && !only && hasWorktree(placement)) await this.proposals.refreshed(run.id);
        const chosen = check.runs.flatMap((id) => this.ledger.find(id) ?? []).filter(reviewable);
        const versions = this.#versionsIn(check);
        const { tree } = await mergedState(snapshot, chosen.map(pendingOf));
        this.#holds.set(check, tree === check.tree && versions);
      } catch {
        // A conflict, or a repository that is gone: either way the check says nothing of an accept now.
        this.#holds.set(check, false);
      }
      this.listeners.notify(run.id);
    }
  }
}
