import { join, resolve } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { Refusal } from '../agent/refusal.ts';
import { READ_ONLY_TOOLS } from '../context-engine/definition.ts';
import { isInside, realPath } from '../files/paths.ts';
import { diskStore, statIfPresent } from '../files/store.ts';
import { findRepository, headOf, type Repository } from '../git/repository.ts';
import { type Snapshot, takeSnapshot } from '../git/snapshot.ts';
import { worktreeAt } from '../git/worktree.ts';
import type { Rulebook } from '../guard/rulebook.ts';
import { untilAborted } from '../session/abort.ts';
import type { Platform } from '../session/platform.ts';
import type { Ledger } from './ledger.ts';
import { worktreesDirOf } from './places.ts';
import type { Proposals } from './proposals.ts';
import { type Placement, pendingProposal, type Run } from './run.ts';

interface StartingPoint extends Omit<Placement, 'worktreePath'> {
  notices: string[];
}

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

  /** Fixes what a run starts from. That is done at once, so that time in the queue does not change it. */
  async place(run: Run, parent: Run | undefined, from: string | undefined, signal: AbortSignal): Promise<void> {
    // A snapshot may be shared, so Stop leaves it running and only stops waiting.
    const isSenders = run.origin.audience?.role === 'sender';
    const point =
      run.inPlace && !(isSenders && run.rights.tools.length > 0)
        ? undefined
        : await untilAborted(this.#pointFor(run, parent, from), signal);
    if (point) {
      const { notices, ...rest } = point;
      const worktreePath = join(worktreesDirOf(this.platform), `offshoot-${run.id}`);
      this.ledger.record({ type: 'placed', id: run.id, placement: { ...rest, worktreePath }, notices });
    } else if (!run.rights.tools.every((tool) => tool === 'Agent' || READ_ONLY_TOOLS.includes(tool))) {
      throw new Refusal(
        `${run.folder} ${NOT_A_REPOSITORY}, and a subagent that changes files needs one for its worktree. ` +
          'Run "git init" there, or use a read-only agent such as explorer.',
      );
    }
  }

  async #pointFor(run: Run, parent: Run | undefined, from: string | undefined): Promise<StartingPoint | undefined> {
    if (pendingProposal(run)) return run.placement && { ...run.placement, notices: [] };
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
      (repository) => this.rulebook.snapshotOf(repository),
    );
  }

  /** What a running subagent has in its worktree now. */
  #ofWorktree({ repository, worktreePath }: Placement): Promise<StartingPoint | undefined> {
    const store = diskStore(this.platform.store.encodingOf);
    return this.#shared(
      worktreePath,
      async () => repository,
      () => takeSnapshot(worktreeAt(repository, worktreePath), store),
    );
  }

  #shared(
    key: string,
    find: () => Promise<Repository | undefined>,
    take: (repository: Repository) => Promise<Snapshot>,
  ): Promise<StartingPoint | undefined> {
    // Shared only until it begins to read files: a later caller may have edits that it would miss.
    const point =
      this.#gathering.get(key) ??
      nextTick()
        .then(find)
        .finally(() => this.#gathering.delete(key))
        .then(async (repository) => repository && pointAt(repository, await take(repository)));
    this.#gathering.set(key, point);
    return point;
  }
}

async function committedIn(folder: string): Promise<StartingPoint> {
  const repository = await findRepository(folder);
  const commit = repository && (await headOf(repository));
  if (!repository || !commit) throw new Refusal(NOTHING_COMMITTED);
  return pointAt(repository, { commit, notices: [] });
}

function pointAt(repository: Repository, { commit, notices }: Snapshot): StartingPoint {
  return { repository, base: commit, start: commit, notices };
}

/** A run's proposal, to build on. Nothing if it has none, or if the user's own files now hold it. */
function pointAfter({ id, placement, proposal, fate }: Run): StartingPoint | undefined {
  if (!placement || !proposal || fate === 'accepted') return undefined;
  return { repository: placement.repository, base: proposal.base, start: proposal.head, from: id, notices: [] };
}
