import { join, resolve } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { Refusal } from '../agent/refusal.ts';
import { LOOKING_TOOLS } from '../context-engine/definition.ts';
import { isInside, realPath } from '../files/paths.ts';
import { diskStore, statIfPresent } from '../files/store.ts';
import { findRepository, type Repository } from '../git/repository.ts';
import { type Snapshot, takeSnapshot } from '../git/snapshot.ts';
import { headOf } from '../git/trees.ts';
import { register, worktreeAt } from '../git/worktree.ts';
import type { Rulebook } from '../guard/rulebook.ts';
import type { Proposals } from '../proposals/proposals.ts';
import type { Ledger } from '../runs/ledger.ts';
import { worktreesDirOf } from '../runs/places.ts';
import { type Placement, pendingProposal, type Run } from '../runs/run.ts';
import { untilAborted } from '../session/abort.ts';
import type { Platform } from '../session/platform.ts';

interface StartingPoint {
  repository: Repository;
  notices: string[];
  /** Those of a snapshot come a moment after its files have been read. */
  commits: Promise<Pick<Placement, 'base' | 'start' | 'from'>>;
}

type Taker = (repository: Repository, onRead: (notices: string[]) => void) => Promise<Snapshot>;

export const NOTHING_COMMITTED = 'This conversation may see only committed files, and the project has none.';
export const NOT_A_REPOSITORY = 'is not a git repository';

/** The user's folder that a task names, by path or by the name of a workspace folder. */
export function folderFor(platform: Platform, workingDirectory: string | undefined): string {
  const folders = platform.folders();
  const [first] = folders;
  if (!first) throw new Refusal('No folder is open. Open one to give subagents something to work on.');
  if (!workingDirectory) return first;
  const named = folders.filter((folder) => folder === join(folder, '..', workingDirectory));
  const folder = [resolve(first, workingDirectory), ...named]
    .map(realPath)
    .find((path) => statIfPresent(path)?.isDirectory() && folders.some((root) => isInside(root, path)));
  if (!folder)
    throw new Refusal(`${workingDirectory} is not a folder of this workspace, which has: ${folders.join(', ')}.`);
  return folder;
}

/** Takes the snapshots that runs start from. Runs that are asked for together share one. */
export class StartingPoints {
  readonly #gathering = new Map<string, Promise<StartingPoint | undefined>>();

  constructor(
    private readonly platform: Platform,
    private readonly ledger: Ledger,
    private readonly proposals: Proposals,
    private readonly rulebook: Rulebook,
  ) {}

  /**
   * Fixes what a run starts from. That is done at once, so that time in the queue does not change it. The model can
   * then be asked, but the run's placement has its commits only once `placed` resolves. If that fails, it has none.
   */
  async place(
    run: Run,
    parent: Run | undefined,
    from: string | undefined,
    signal: AbortSignal,
  ): Promise<{ placed?: Promise<void> }> {
    // A snapshot may be shared, so Stop leaves it running and only stops waiting.
    const isSenders = run.origin.audience?.role === 'sender';
    const point =
      run.inPlace && !(isSenders && run.rights.tools.length > 0)
        ? undefined
        : await untilAborted(this.#pointFor(run, parent, from), signal);
    if (point) return { placed: this.#record(run, point) };
    if (!run.rights.tools.every((tool) => tool === 'Agent' || LOOKING_TOOLS.includes(tool))) {
      throw new Refusal(
        `${run.folder} ${NOT_A_REPOSITORY}, and a subagent that changes files needs one for its worktree. ` +
          'Run "git init" there, or use a read-only agent such as explorer.',
      );
    }
    return {};
  }

  #record({ id, placement: earlier }: Run, { repository, notices, commits }: StartingPoint): Promise<void> {
    const worktreePath = join(worktreesDirOf(this.platform), `offshoot-${id}`);
    this.ledger.show(id, { placement: earlier ?? { repository, worktreePath, base: '', start: '' }, notices });
    const placed = commits.then((known) =>
      this.ledger.record({ type: 'placed', id, placement: { repository, worktreePath, ...known }, notices }),
    );
    placed.catch(() => this.ledger.show(id, { placement: earlier }));
    return placed;
  }

  async #pointFor(run: Run, parent: Run | undefined, from: string | undefined): Promise<StartingPoint | undefined> {
    if (pendingProposal(run)) return run.placement && pointAt(run.placement);
    const inherited = from ? pointAfter(await this.proposals.refreshed(from)) : undefined;
    if (inherited) return inherited;
    if (parent?.placement) return this.#ofWorktree(parent.placement);
    return run.origin.audience?.role === 'sender' ? committedIn(run.folder) : this.#ofUser(run.folder);
  }

  /** What the user sees now; nothing if the folder is in no repository. */
  #ofUser(folder: string): Promise<StartingPoint | undefined> {
    return this.#shared(
      folder,
      () => findRepository(folder),
      (repository, onRead) => this.rulebook.snapshotOf(repository, { onRead }),
    );
  }

  /** What a running subagent has in its worktree now. */
  #ofWorktree({ repository, worktreePath }: Placement): Promise<StartingPoint | undefined> {
    const store = diskStore(this.platform.store.encodingOf);
    return this.#shared(
      worktreePath,
      async () => repository,
      (_, onRead) => takeSnapshot(worktreeAt(repository, worktreePath), store, { onRead }),
    );
  }

  #shared(key: string, find: () => Promise<Repository | undefined>, take: Taker): Promise<StartingPoint | undefined> {
    // Shared only until it begins to read files: a later caller may have edits that it would miss.
    const point =
      this.#gathering.get(key) ??
      nextTick()
        .then(find)
        .finally(() => this.#gathering.delete(key))
        .then((repository) => repository && pointOnceRead(repository, take));
    this.#gathering.set(key, point);
    return point;
  }
}

/** `placed` for a run that has to wait. Nothing else refers to its snapshot, so an empty worktree keeps `git gc` from it. */
export function pinned(run: Run, placed: Promise<void>): Promise<void> {
  const done = placed.then(async () => {
    const { placement } = run;
    if (placement && !pendingProposal(run))
      await register(placement.repository, placement.worktreePath, placement.start);
  });
  // It is awaited only once the run has left the queue.
  done.catch(() => {});
  return done;
}

async function committedIn(folder: string): Promise<StartingPoint> {
  const repository = await findRepository(folder);
  const commit = repository && (await headOf(repository));
  if (!repository || !commit) throw new Refusal(NOTHING_COMMITTED);
  return pointAt({ repository, base: commit, start: commit });
}

function pointAt({ repository, base, start, from }: Omit<Placement, 'worktreePath'>): StartingPoint {
  return { repository, notices: [], commits: Promise.resolve({ base, start, from }) };
}

function pointOnceRead(repository: Repository, take: Taker): Promise<StartingPoint> {
  return new Promise((resolve, reject) => {
    const commits: StartingPoint['commits'] = take(repository, (notices) =>
      resolve({ repository, notices, commits }),
    ).then(({ commit }) => ({ base: commit, start: commit }));
    commits.catch(reject);
  });
}

/** A run's proposal, to build on. Nothing if it has none, or if the user's own files now hold it. */
function pointAfter({ id, placement, proposal, fate }: Run): StartingPoint | undefined {
  if (!placement || !proposal || fate === 'accepted') return undefined;
  return pointAt({ repository: placement.repository, base: proposal.base, start: proposal.head, from: id });
}
