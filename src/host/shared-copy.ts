import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../agent/refusal.ts';
import { queue } from '../agent/turns.ts';
import { findRepository, type Repository } from '../git/repository.ts';
import { headOf } from '../git/trees.ts';
import { addWorktree, removeWorktree, worktreeAt } from '../git/worktree.ts';
import type { Post } from '../guard/post.ts';
import { windowWorktreeOf } from '../runs/places.ts';
import { NOTHING_COMMITTED } from '../subagents/starting-point.ts';
import type { SupervisorParts } from '../subagents/supervisor.ts';

const READERS_MS = 2000;

/** The committed files of the first workspace folder, which all the bridge's senders read. It is made when first read. */
export class SharedCopy {
  #origin: Repository | undefined;
  #commit: string | undefined;
  readonly #inTurn = queue();
  readonly #readers = new Set<Promise<unknown>>();

  constructor(private readonly parts: Pick<SupervisorParts, 'platform' | 'lease'>) {}

  /** Must have resolved before `place` is asked. */
  async locate(): Promise<void> {
    const [folder] = this.parts.platform.folders();
    this.#origin ??= folder ? await findRepository(folder) : undefined;
  }

  /** Nothing if the folder is in no repository. */
  place(): (NonNullable<Post['copy']> & { cwd: string }) | undefined {
    const { platform, lease } = this.parts;
    const [folder] = platform.folders();
    const origin = this.#origin;
    if (!origin || !folder) return undefined;
    const worktree = worktreeAt(origin, windowWorktreeOf(platform, lease, 'shared'));
    return { origin, worktree, cwd: join(worktree.root, relative(origin.root, folder)) };
  }

  /** Runs `read` while the copy holds what HEAD does. */
  use<T>(read: () => Promise<T>): Promise<T> {
    const started = this.#inTurn(async () => {
      await this.#catchUp();
      const reading = read();
      const leave = (): boolean => this.#readers.delete(reading);
      this.#readers.add(reading);
      reading.then(leave, leave);
      return { reading };
    });
    return started.then(({ reading }) => reading);
  }

  close(): Promise<void> {
    return this.#inTurn(async () => {
      const place = this.place();
      if (place && this.#commit) await removeWorktree(place.origin, place.worktree.root).catch(() => {});
    });
  }

  async #catchUp(): Promise<void> {
    const place = this.place();
    const head = place && (await headOf(place.origin));
    if (!place || !head) throw new Refusal(NOTHING_COMMITTED);
    if (head === this.#commit) return;
    // A reader may be waiting for the user's approval, so the others are not kept waiting for it long.
    await Promise.race([Promise.allSettled(this.#readers), sleep(READERS_MS, undefined, { ref: false })]);
    this.#commit = undefined;
    await addWorktree(place.origin, place.worktree.root, head);
    this.#commit = head;
  }
}
