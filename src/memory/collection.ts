import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../agent/refusal.ts';
import { giveWay, queue } from '../agent/turns.ts';
import { realPath } from '../files/paths.ts';
import { stampOf } from '../files/stamps.ts';
import { Changes } from './changes.ts';
import { readNote } from './note.ts';
import { type Entry, Postings } from './postings.ts';
import { sectionsOf } from './sections.ts';
import { passOver, walk } from './walk.ts';

/** Network disks report no changes, so every file's time is checked this often while the collection is in use. */
const SWEEP_MS = 30_000;
/** Stamps that no file has. */
const FOLDER = Symbol('a folder');
const UNREAD = Symbol('to be read again');

export interface CollectionOptions {
  /** The VS Code encoding id of a file, by its absolute path, when it has no BOM. */
  encodingOf(file: string): Promise<string>;
  /** Told of a note that search cannot read, again at each sweep. */
  warn(message: string): void;
}

/** Keeps one folder's index in step with its files. It lives only in memory. */
export class Collection {
  readonly postings: Postings;
  readonly changes: Changes;
  /** Notes, and folders, which have no entries. */
  private readonly known = new Map<string, { stamp: unknown; entries: Entry[] }>();
  private readonly sweep: NodeJS.Timeout;
  private readonly inTurn = queue();
  private disposed = false;

  constructor(
    agentId: string,
    readonly folder: string,
    private readonly options: CollectionOptions,
  ) {
    this.postings = new Postings(agentId);
    this.changes = new Changes(folder);
    this.sweep = setInterval(() => {
      this.changes.mark('');
      // The next search tries again, and reports the error.
      this.refresh().catch(() => {});
    }, SWEEP_MS).unref();
  }

  /** Resolves when the index has every change that the system had reported by the time of the call. */
  refresh(): Promise<void> {
    const update = (): Promise<void> =>
      this.update().catch((error) => {
        this.changes.mark('');
        throw error;
      });
    return this.inTurn(update);
  }

  dispose(): void {
    this.disposed = true;
    clearInterval(this.sweep);
    this.changes.dispose();
  }

  private async update(): Promise<void> {
    // Only two turns are sure to have a poll for events between them.
    await nextTurn();
    await nextTurn();
    const marked = this.changes.take();
    const tops = [...marked].filter((path) => !path || !isBelowAny(marked, path));
    const seen = new Set<string>();
    let firstFlaw: string | undefined;
    for (const top of tops.filter((path) => this.isReal(path))) {
      for await (const { path, isFolder } of walk(this.folder, top)) {
        if (this.disposed) return;
        seen.add(path);
        if (isFolder) {
          this.changes.watch(path);
          await this.put(path, FOLDER);
          continue;
        }
        const stamp = stampOf(join(this.folder, path));
        if (!marked.has(path) && this.known.get(path)?.stamp === stamp) continue;
        const { text, flaw } = await this.read(path);
        firstFlaw ??= flaw;
        await this.put(path, flaw ? UNREAD : stamp, text);
      }
    }
    // One is enough: a wrong encoding may be that of every note.
    if (firstFlaw) this.options.warn(`Search misses some or all of a note in ${this.folder}: ${firstFlaw}`);
    const hadFolder = tops.some((path) => this.known.get(path)?.stamp === FOLDER);
    for (const path of hadFolder ? this.known.keys() : tops) {
      if (seen.has(path) || !(marked.has(path) || isBelowAny(marked, path))) continue;
      this.changes.unwatch(path);
      await this.put(path, UNREAD);
      this.known.delete(path);
    }
  }

  private async read(path: string): Promise<{ text?: string; flaw?: string }> {
    const file = join(this.folder, path);
    try {
      return (await readNote({ path, file, encoding: await this.options.encodingOf(file) })) ?? {};
    } catch (error) {
      return passOver(error) ?? { flaw: messageOf(error) };
    }
  }

  /** False for a path that has come to lead through a link, or is spelt in a case that the disk no longer has. */
  private isReal(path: string): boolean {
    try {
      return !path || realPath(join(this.folder, path)) === join(this.folder, path);
    } catch (error) {
      return passOver(error) ?? false;
    }
  }

  /** Sections that are as they were stay indexed, so an append to a long note costs little. */
  private async put(path: string, stamp: unknown, text?: string): Promise<void> {
    const old = new Set(this.known.get(path)?.entries);
    const entries: Entry[] = [];
    for (const section of text ? sectionsOf(path, text) : []) {
      await giveWay();
      const same = [...old].find(
        ({ line, context, text }) => line === section.line && context === section.context && text === section.text,
      );
      if (same) old.delete(same);
      entries.push(same ? Object.assign(same, section) : await this.postings.insert(section));
    }
    for (const entry of old) {
      await giveWay();
      await this.postings.delete(entry);
    }
    this.known.set(path, { stamp, entries });
  }
}

function isBelowAny(folders: Set<string>, path: string): boolean {
  return path.split('/').some((_, depth, names) => folders.has(names.slice(0, depth).join('/')));
}
