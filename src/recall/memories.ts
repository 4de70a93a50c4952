import { type Dirent, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, messageOf, Refusal } from '../agent/refusal.ts';
import type { Agents } from '../context-engine/agents.ts';
import type { AgentDefinition } from '../context-engine/definition.ts';
import { fold } from '../files/store.ts';
import type { MemoryHit, Notes } from '../memory/index.ts';
import { isSafeName } from '../memory/places.ts';
import { Listeners } from '../session/listeners.ts';
import type { Platform } from '../session/platform.ts';
import { withoutSecrets } from '../session/secrets.ts';
import type { MemoryDirectory } from './directory.ts';
import { agentIdOf, findId, grantsIn, MAIN, unknownId } from './grants.ts';

/** Whose memory is meant. It comes from the host's records, never from a tool's input. */
export interface Identity {
  /** Absent for the main agent. */
  agent?: string;
  /** The key of the bridge conversation that it works for, whose notes no one else sees. */
  privateTo?: string;
}

/** What one identity may reach. */
export interface Shelf {
  directory: string;
  own: string;
  /** Read-only. What those agents were granted in turn is no part of it. */
  granted: string[];
  problems: string[];
}

/** The notes of all agents, and who may see which. */
export class Memories {
  /** Told after each change that is made through it. */
  readonly listeners = new Listeners();
  readonly #notes = new Map<string, Promise<Notes>>();
  readonly #ids = new WeakMap<AgentDefinition, string>();
  readonly #writes = new Set<Promise<unknown>>();

  constructor(
    private readonly platform: Platform,
    private readonly agents: Agents,
    readonly directory: MemoryDirectory,
  ) {}

  shelfOf({ agent, privateTo }: Identity): Shelf {
    if (privateTo) {
      const directory = join(this.platform.storageDir, 'private-memory');
      return { directory, own: `${privateTo}.${agentIdOf(agent)}`, granted: [], problems: [] };
    }
    const list =
      agent === undefined ? this.platform.settings().extraCollections : this.agents.find(agent)?.extraCollections;
    const id = agentIdOf(agent);
    const isPlain = [list ?? []].flat().length === 0 && existsSync(join(this.directory.path, id));
    const known = isPlain ? [id] : this.knownIds();
    const own = findId(known, id) ?? id;
    const { granted, problems } = grantsIn(list, known);
    const source =
      agent === undefined ? 'offshoot.memorySearch.qmd.extraCollections' : `The memory grants of "${agent}"`;
    for (const problem of problems) this.platform.warn(`${source}: ${problem}`);
    return {
      directory: this.directory.path,
      own,
      granted: [...new Set(granted)].filter((each) => each !== own),
      problems,
    };
  }

  /** For the user and the API, who may take any agent's place. */
  shelfNamed(agentId: string): Shelf {
    const known = this.knownIds();
    const id = findId(known, agentId);
    if (!id) throw new Refusal(unknownId(known, agentId));
    const agent = this.agents.all().find((each) => fold(this.#idOf(each)) === fold(id))?.name;
    if (agent || id === findId(known, MAIN)) return { ...this.shelfOf({ agent }), own: id };
    return { directory: this.directory.path, own: id, granted: [], problems: [] };
  }

  /** The folders that exist first, then the agents that have none yet. */
  knownIds(): string[] {
    const folders = this.#entries().flatMap((entry) =>
      entry.isDirectory() && isSafeName(entry.name) ? entry.name : [],
    );
    const taken = new Set(folders.map(fold));
    const agents = [MAIN, ...this.agents.all().map((agent) => this.#idOf(agent))];
    return [...folders, ...agents.filter((id) => !taken.has(fold(id)))];
  }

  async search(
    directory: string,
    collections: string[],
    query: string,
    options: { limit?: number; signal?: AbortSignal } = {},
  ): Promise<MemoryHit[]> {
    const notes = await this.settled(directory);
    const { qmdCommand: command, qmdMode: mode } = this.platform.settings();
    if (!command) return notes.search(collections, query, options);
    const { searchWithQmd } = await import('../memory/index.ts');
    return searchWithQmd({
      command,
      mode,
      directory,
      stateDir: join(this.platform.storageDir, 'qmd'),
      collections,
      query,
      ...options,
    });
  }

  /** The notes in `directory`, once the changes that are under way have been made. */
  async settled(directory: string): Promise<Notes> {
    await Promise.allSettled(this.#writes);
    return this.#notesIn(directory);
  }

  change<T>({ directory }: Pick<Shelf, 'directory'>, work: (notes: Notes) => Promise<T>): Promise<T> {
    const done = this.#notesIn(directory).then(work);
    const leave = (): void => {
      this.#writes.delete(done);
      this.listeners.notify();
    };
    this.#writes.add(done);
    done.then(leave, leave);
    return done;
  }

  /** Adds what Offshoot itself has seen to an agent's notes. Nobody waits for it, so a failure is a warning. */
  record(identity: Identity, path: string, text: string): void {
    const shelf = this.shelfOf(identity);
    this.change(shelf, (notes) =>
      notes.write(shelf.own, path, withoutSecrets(text).replaceAll('\0', ''), { append: true }),
    ).catch((error) => this.platform.warn(`A note could not be saved in ${shelf.directory}: ${messageOf(error)}`));
  }

  /** Nothing if there is no such note, which is found without loading the index. */
  async textOf({ directory, own }: Shelf, path: string): Promise<string | undefined> {
    await Promise.allSettled(this.#writes);
    if (!existsSync(join(directory, own, path))) return undefined;
    return (await (await this.#notesIn(directory)).read(own, path))?.text;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#writes);
    for (const notes of this.#notes.values()) (await notes).dispose();
  }

  /** Every run asks as it starts and as it ends, and must not fail for want of its notes. */
  #entries(): Dirent[] {
    const { path } = this.directory;
    try {
      return readdirSync(path, { withFileTypes: true });
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') this.platform.warn(`The notes in ${path} cannot be listed: ${messageOf(error)}`);
      return [];
    }
  }

  #idOf(agent: AgentDefinition): string {
    const id = this.#ids.get(agent) ?? agentIdOf(agent.name);
    this.#ids.set(agent, id);
    return id;
  }

  #notesIn(directory: string): Promise<Notes> {
    const { store, warn } = this.platform;
    const notes =
      this.#notes.get(directory) ??
      import('../memory/index.ts').then(({ Notes }) => new Notes(directory, { encodingOf: store.encodingOf, warn }));
    this.#notes.set(directory, notes);
    return notes;
  }
}
