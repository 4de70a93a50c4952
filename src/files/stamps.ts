import { statSync } from 'node:fs';
import { codeOf } from '../agent/refusal.ts';

/** File times advance in ticks, so a file this fresh could change again and keep its stamp. */
const TICK_MS = 20;
/** On a disk that keeps only whole seconds. */
const SLOW_TICK_MS = 2000;

type Load<T> = (dependOn: (path: string) => void) => Promise<T>;

/** Keeps each value until a file or folder that it was made from changes, appears or goes. */
export class StampCache<T> {
  readonly #entries = new Map<string, { stamps: [string, unknown][]; value: Promise<T> }>();

  /** Beyond `capacity`, the value that has gone unused for longest is dropped: worktrees come and go. */
  constructor(private readonly capacity: number) {}

  /** `load` names each path before it reads it. A failure is not kept. */
  get(key: string, load: Load<T>): Promise<T> {
    let entry = this.#entries.get(key);
    if (!entry?.stamps.every(([path, stamp]) => stampOf(path) === stamp)) {
      const stamps: [string, unknown][] = [];
      entry = { stamps, value: load((path) => stamps.push([path, stampOf(path)])) };
      entry.value.catch(() => this.#entries.delete(key));
    }
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    if (this.#entries.size > this.capacity) this.#entries.delete(this.#entries.keys().next().value as string);
    return entry.value;
  }
}

/** Equal for a path at two times only if it has not changed between them. */
export function stampOf(path: string): unknown {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    const tick = stats.ctimeMs % 1000 === 0 ? SLOW_TICK_MS : TICK_MS;
    if (Math.abs(Date.now() - stats.ctimeMs) < tick) return Symbol('too fresh to compare');
    return `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  } catch (error) {
    return codeOf(error);
  }
}
