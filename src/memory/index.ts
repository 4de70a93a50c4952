import { readdir, rm } from 'node:fs/promises';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { Collection, type CollectionOptions } from './collection.ts';
import { checkedLimit, type MemoryHit } from './hits.ts';
import { exclusively } from './lock.ts';
import { appendToNote, type Note, type NoteFile, readNote, removePassage, replaceNote } from './note.ts';
import { collectionFolder, isSafeName, noteFile } from './places.ts';
import { rank } from './rank.ts';
import { walk } from './walk.ts';

export type { MemoryHit } from './hits.ts';
export { searchWithQmd } from './qmd.ts';

interface NotesOptions extends CollectionOptions {
  /** How long a collection that nobody searches stays in memory. */
  idleMs: number;
}

interface Loaded {
  collection: Collection;
  searches: number;
  idle?: NodeJS.Timeout;
}

/** The notes under `<directory>/<agentId>/`. Who may ask for which collection is the caller's to decide. */
export class Notes {
  private readonly loaded = new Map<string, Loaded>();
  private readonly options: NotesOptions;

  constructor(
    private readonly directory: string,
    options: Partial<NotesOptions> = {},
  ) {
    this.options = { encodingOf: async () => 'utf8', warn: () => {}, idleMs: 15 * 60_000, ...options };
  }

  /** The best sections of these collections, ranked as if there were no others. */
  async search(collections: string[], query: string, { limit }: { limit?: number } = {}): Promise<MemoryHit[]> {
    const count = checkedLimit(limit);
    const folders = new Map(collections.map((agentId) => [collectionFolder(this.directory, agentId), agentId]));
    const held = [...folders].map(([folder, agentId]) => this.hold(folder, agentId));
    try {
      await Promise.all(held.map(({ collection }) => collection.refresh()));
      const indexes = held.map(({ collection }) => collection.postings);
      return rank(indexes, query, count);
    } finally {
      for (const loaded of held) this.release(loaded);
    }
  }

  async collections(): Promise<string[]> {
    const entries = await readdir(this.directory, { withFileTypes: true }).catch((error) => {
      if (codeOf(error) === 'ENOENT') return [];
      throw error;
    });
    return entries.flatMap((entry) => (entry.isDirectory() && isSafeName(entry.name) ? [entry.name] : [])).sort();
  }

  async list(agentId: string): Promise<{ path: string }[]> {
    const notes: { path: string }[] = [];
    for await (const { path, isFolder } of walk(collectionFolder(this.directory, agentId), '')) {
      if (!isFolder) notes.push({ path });
    }
    return notes.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  async read(agentId: string, path: string): Promise<Note | undefined> {
    return readNote(await this.open(collectionFolder(this.directory, agentId), path));
  }

  /** Creates a note, appends lines to one, or replaces the version that has `digest`. Returns the new digest. */
  async write(
    agentId: string,
    path: string,
    text: string,
    { append, digest }: { append?: boolean; digest?: string } = {},
  ): Promise<string> {
    if (text.includes('\0')) throw new Refusal('A note is text, and cannot hold a NUL character.');
    return this.change(agentId, path, (note) => (append ? appendToNote(note, text) : replaceNote(note, text, digest)));
  }

  /** Deletes a note, or only a passage that it holds once. */
  async forget(agentId: string, path: string, text?: string): Promise<void> {
    const file = noteFile(collectionFolder(this.directory, agentId), path);
    if (!statIfPresent(file)?.isFile()) throw new Refusal(`There is no note ${path}.`);
    await this.change(agentId, path, (note) =>
      text === undefined ? rm(note.file, { force: true }) : removePassage(note, text),
    );
  }

  dispose(): void {
    for (const loaded of this.loaded.values()) this.unload(loaded);
  }

  private async open(folder: string, path: string): Promise<NoteFile> {
    const file = noteFile(folder, path);
    if (statIfPresent(file)?.isDirectory()) throw new Refusal(`${path} is a folder, not a note.`);
    return { path, file, encoding: await this.options.encodingOf(file) };
  }

  private change<T>(agentId: string, path: string, work: (note: NoteFile) => Promise<T>): Promise<T> {
    const folder = collectionFolder(this.directory, agentId);
    // Checked before the lock is made as well, since the collection itself may be the link.
    noteFile(folder, path);
    return exclusively(folder, async () => {
      const note = await this.open(folder, path);
      const result = await work(note);
      this.loaded.get(folder)?.collection.changes.mark(shortPath(folder, note.file));
      return result;
    });
  }

  private hold(folder: string, agentId: string): Loaded {
    const loaded = this.loaded.get(folder) ?? {
      collection: new Collection(agentId, folder, this.options),
      searches: 0,
    };
    this.loaded.set(folder, loaded);
    clearTimeout(loaded.idle);
    loaded.searches++;
    return loaded;
  }

  private release(loaded: Loaded): void {
    if (--loaded.searches > 0 || this.loaded.get(loaded.collection.folder) !== loaded) return;
    loaded.idle = setTimeout(() => this.unload(loaded), this.options.idleMs).unref();
  }

  private unload({ collection, idle }: Loaded): void {
    clearTimeout(idle);
    collection.dispose();
    this.loaded.delete(collection.folder);
  }
}
