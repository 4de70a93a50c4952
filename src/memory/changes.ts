import { type FSWatcher, watch } from 'node:fs';
import { basename, join, posix, sep } from 'node:path';
import { statIfPresent } from '../files/store.ts';
import { isSafeName } from './places.ts';
import { passOver } from './walk.ts';

/** Node's recursive watch on Linux watches every file. A watch for each folder reports the same. */
const RECURSIVE = process.platform !== 'linux';
/** The system drops events when there are very many, and does not tell Node. */
const TRUSTED_EVENTS = 1000;

/** Gathers the paths in a collection that may have changed. `''` is the whole collection. */
export class Changes {
  private readonly watchers = new Map<string, FSWatcher>();
  private paths = new Set<string>();
  private events = 0;
  private identity?: string;

  constructor(private readonly folder: string) {}

  mark(path: string): void {
    if (++this.events > TRUSTED_EVENTS) this.paths.add('');
    else if (!path || path.split('/').every(isSafeName)) this.paths.add(path);
  }

  take(): Set<string> {
    // No watch reports a folder that is not there yet, or whose parent is moved away.
    const stats = statIfPresent(this.folder);
    const identity = stats && `${stats.ino}`;
    if (identity !== this.identity) this.paths.add('');
    const { paths } = this;
    this.identity = identity;
    this.paths = new Set();
    this.events = 0;
    return paths;
  }

  /** A folder that cannot be watched counts as changed every time. */
  watch(path: string): void {
    if (RECURSIVE && path) return;
    const folder = join(this.folder, path);
    this.unwatch(path);
    try {
      const watcher = watch(folder, { persistent: false, recursive: RECURSIVE }, (_, name) => {
        // What happens to the folder itself is reported under its own name.
        this.mark(name && name !== basename(folder) ? posix.join(path, name.replaceAll(sep, '/')) : path);
      });
      this.watchers.set(path, watcher);
      watcher.on('error', () => this.mark(path));
    } catch (error) {
      passOver(error);
      this.mark(path);
    }
  }

  unwatch(path: string): void {
    this.watchers.get(path)?.close();
    this.watchers.delete(path);
  }

  dispose(): void {
    for (const path of this.watchers.keys()) this.unwatch(path);
  }
}
