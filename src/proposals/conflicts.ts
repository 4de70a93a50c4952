import { join } from 'node:path';
import { planner, readSides, type Sides } from '../changes/accept.ts';
import { CONFLICT, mergeFile } from '../changes/merge.ts';
import type { FileState, FileStore } from '../files/store.ts';
import type { Ledger } from '../runs/ledger.ts';
import { type Run, reviewable } from '../runs/run.ts';
import { Listeners } from '../session/listeners.ts';
import { areRelated } from './lineage.ts';

export interface Clash {
  /** As the proposal names it. */
  path: string;
  /** With the user's present text. */
  withUser: boolean;
  /** With these proposals, whichever is accepted first. */
  withRuns: Run[];
}

interface Watched {
  version: string;
  /** By absolute path. */
  files: Map<string, Sides>;
  plan: ReturnType<typeof planner>;
  clashes: Map<string, Clash>;
  /** Whether it conflicts with another proposal in a file. Typing does not change that, so it is worked out once. */
  pairs: Map<string, boolean>;
}

/** Tries the merges ahead of Accept, so that a conflict can be shown before anyone meets it. */
export class Conflicts {
  /** Told the id of a run whose clashes have changed. */
  readonly listeners = new Listeners<string>();
  readonly #watched = new Map<Run, Watched>();

  constructor(
    private readonly ledger: Ledger,
    private readonly store: FileStore,
  ) {}

  of(run: Run): Clash[] {
    return [...(this.#watched.get(run)?.clashes.values() ?? [])];
  }

  at(run: Run, path: string): Clash[] {
    const clash = this.#watched.get(run)?.clashes.get(join(run.placement?.repository.root ?? '', path));
    return clash ? [clash] : [];
  }

  /** Catches up with the ledger. Gives the files that pending proposals touch, and those that need a `check`. */
  async sync(): Promise<{ paths: Set<string>; stale: Set<string> }> {
    const stale = new Set<string>();
    const drop = (run: Run): void => {
      for (const path of this.#watched.get(run)?.files.keys() ?? []) stale.add(path);
      if (this.#watched.delete(run)) this.listeners.notify(run.id);
    };
    const pending = this.ledger.open().filter(reviewable);
    for (const run of this.#watched.keys()) if (!pending.includes(run)) drop(run);
    for (const run of pending) {
      const { placement, proposal } = run;
      const version = `${proposal?.base}..${proposal?.head}`;
      if (!placement || !proposal || this.#watched.get(run)?.version === version) continue;
      drop(run);
      const { repository } = placement;
      // A repository that has been moved cannot be read. Accept says so.
      const sides = await readSides(repository, proposal.files).catch(() => []);
      const files = new Map(sides.map((each) => [join(repository.root, each.path), each]));
      this.#watched.set(run, {
        version,
        files,
        plan: planner(repository, this.store, sides),
        clashes: new Map(),
        pairs: new Map(),
      });
      for (const path of files.keys()) stale.add(path);
    }
    return { paths: new Set([...this.#watched.values()].flatMap(({ files }) => [...files.keys()])), stale };
  }

  /** Looks again at every proposal that touches one file. */
  async check(path: string): Promise<void> {
    const touching: { run: Run; watched: Watched; clash: Clash; merged?: FileState }[] = [];
    for (const [run, watched] of [...this.#watched]) {
      const sides = watched.files.get(path);
      if (!sides) continue;
      const planned = await watched.plan(sides);
      const clash: Clash = { path: sides.path, withUser: planned === CONFLICT, withRuns: [] };
      for (const other of clash.withUser ? [] : touching) {
        if (other.clash.withUser || areRelated(this.ledger, run, other.run)) continue;
        const pair = `${other.watched.version} ${path}`;
        if (!watched.pairs.has(pair))
          watched.pairs.set(pair, (await mergeFile(sides.base, sides.head, other.merged)) === CONFLICT);
        if (!watched.pairs.get(pair)) continue;
        clash.withRuns.push(other.run);
        other.clash.withRuns.push(run);
      }
      touching.push({ run, watched, clash, merged: planned === CONFLICT ? undefined : planned.after });
    }
    for (const { run, watched, clash } of touching) {
      const clashes = clash.withUser || clash.withRuns.length > 0;
      if (clashes) watched.clashes.set(path, clash);
      if (clashes || watched.clashes.delete(path)) this.listeners.notify(run.id);
    }
  }
}
