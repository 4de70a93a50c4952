import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../agent/refusal.ts';
import { statIfPresent } from '../files/store.ts';

const HEARTBEAT_MS = 10_000;
const STALE_MS = 60_000;

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

/** This window's claim on the work that it starts, so that another window can tell running from abandoned. */
export class WindowLease {
  readonly id = `${process.pid}-${randomBytes(4).toString('hex')}`;
  readonly #watched = new Map<string, { beat: number; at: number; silentMs: number }>();
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly folder: string) {}

  /** The id to record as the owner of something. */
  claim(): string {
    if (!this.#heartbeat) {
      this.#touch();
      this.#heartbeat = setInterval(() => this.#touch(), HEARTBEAT_MS).unref();
    }
    return this.id;
  }

  /** The pid shows a crash at once; the heartbeat guards against a pid that has been reused. */
  isAlive(id: string): boolean {
    if (id === this.id) return true;
    const beat = statIfPresent(join(this.folder, id))?.mtimeMs;
    if (beat === undefined) return false;
    // Counted in checks that saw no new beat, not by the clock, which also runs while the machine sleeps.
    const last = this.#watched.get(id);
    const now = performance.now();
    const silentMs = last?.beat === beat ? last.silentMs + Math.min(now - last.at, HEARTBEAT_MS) : 0;
    this.#watched.set(id, { beat, at: now, silentMs });
    return silentMs <= STALE_MS && isRunning(Number.parseInt(id, 10));
  }

  /** The other windows that hold a claim here. */
  others(): string[] {
    const ids = statIfPresent(this.folder) ? readdirSync(this.folder) : [];
    return ids.filter((id) => id !== this.id && this.isAlive(id));
  }

  /** Deletes the claims of windows that crashed. */
  async sweep(): Promise<void> {
    for (const id of await readdir(this.folder)) {
      if (isRunning(Number.parseInt(id, 10))) continue;
      this.#watched.delete(id);
      await rm(join(this.folder, id), { force: true });
    }
  }

  release(): void {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
    rmSync(join(this.folder, this.id), { force: true });
  }

  #touch(): void {
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeFileSync(join(this.folder, this.id), '');
    } catch {
      // The journals report a disk that cannot be written.
    }
  }
}
