import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { giveWay } from '../../agent/turns.ts';
import { isInside, shortPath } from '../../files/paths.ts';
import { StampCache } from '../../files/stamps.ts';
import { destinationOf } from '../../permissions/path-patterns.ts';
import { type Document, readDocument } from './document.ts';
import { type Candidate, isInherited, Places } from './places.ts';
import type { MayRead, ReaderOptions } from './reading.ts';

export type { MayRead };

export interface Instruction {
  /** A real path. */
  path: string;
  /** Ready for the model. For the same folders, it changes only when the file does. */
  text: string;
}

/** One call's progress. */
interface Gathering {
  folders: string[];
  mayRead: MayRead;
  /** By real path. Nothing for a file that may not be read. */
  opened: Map<string, Document | undefined>;
  /** The fewest imports by which each included file has been reached. */
  hops: Map<string, number>;
  found: Instruction[];
  characters: number;
}

type Applies = (rule: NonNullable<Candidate['rule']>, document: Document) => boolean;

const MAX_HOPS = 4;
const MAX_TOTAL_CHARACTERS = 150_000;

/** CLAUDE.md, AGENTS.md, rules and Copilot's instructions, as they are now. Cheap while nothing changes. */
export class Instructions {
  readonly #documents = new StampCache<Document>(3000);
  readonly #places: Places;
  readonly #warn: (message: string) => void;

  constructor(private readonly options: ReaderOptions) {
    this.#warn = options.warn;
    this.#places = new Places(options.home, this.#warn);
  }

  /** What applies from the start to an agent working in these folders. */
  async atStart(folders: string[], mayRead: MayRead): Promise<Instruction[]> {
    const gathering = begin(folders, mayRead);
    await this.#gather(gathering, await this.#places.atStart(gathering.folders), alwaysApplies);
    return gathering.found;
  }

  /** What else applies once these files have been read or edited. A relative path starts at the first folder. */
  async forFiles(folders: string[], paths: string[], mayRead: MayRead): Promise<Instruction[]> {
    const gathering = begin(folders, mayRead);
    const [first] = gathering.folders;
    if (first === undefined || paths.length === 0) return [];
    const files = withRealFolders(paths.map((path) => resolve(first, path)));
    const namesUnder = memoized((root) =>
      files.filter((file) => isInside(root, file)).map((file) => shortPath(root, file)),
    );
    const matches: Applies = ({ roots }, { scope }) =>
      !!scope && !scope.isEverything && roots.some((root) => namesUnder(root).some(scope.matches));

    const rules = (await this.#places.atStart(gathering.folders)).filter(({ rule }) => rule);
    const nested = await this.#places.onTheWayTo(gathering.folders, files);
    // A folder's own file goes first, so that a heap of rules cannot crowd it out.
    await this.#gather(gathering, nested, (rule, document) => alwaysApplies(rule, document) || matches(rule, document));
    await this.#gather(gathering, rules, matches);
    return gathering.found;
  }

  async #gather(gathering: Gathering, candidates: Candidate[], applies: Applies): Promise<void> {
    for (const { path: given, rule, isPersonal = false } of candidates) {
      await giveWay();
      const path = realFile(given);
      const document = path && (await this.#open(gathering, path, isPersonal));
      if (!document) continue;
      if (rule && document.scopeFault) this.#warn(document.scopeFault);
      else if (rule?.dialect === 'copilot' && !document.scope)
        this.#warn(`${given}: Not used, as it has no "applyTo".`);
      else if (!rule || applies(rule, document)) await this.#include(gathering, path, document, isPersonal, 0);
    }
  }

  async #open(
    { folders, mayRead, opened }: Gathering,
    path: string,
    isPersonal: boolean,
  ): Promise<Document | undefined> {
    if (opened.has(path)) return opened.get(path);
    opened.set(path, undefined);
    const isOwn = isPersonal || isInProject(folders, path) || isInherited(folders, path);
    if (!(await mayRead(path, isOwn ? 'own' : 'import-outside'))) return undefined;
    // While the user was deciding, the file may have been replaced by a link.
    if (realFile(path) !== path) return undefined;
    const encoding = await this.options.encodingOf(path);
    const document = await this.#documents.get(`${encoding} ${path}`, (dependOn) => {
      dependOn(path);
      return readDocument(path, encoding);
    });
    for (const warning of document.warnings) this.#warn(warning);
    opened.set(path, document);
    return document;
  }

  async #include(
    gathering: Gathering,
    path: string,
    document: Document,
    isPersonal: boolean,
    hops: number,
  ): Promise<void> {
    const before = gathering.hops.get(path);
    if (before !== undefined && before <= hops) return;
    gathering.hops.set(path, hops);
    if (before === undefined && !this.#add(gathering, path, document)) return;

    // The user vouches for what their own files import, but not for what a project's file goes on to import.
    const vouches = isPersonal && !isInProject(gathering.folders, path);
    for (const mention of document.mentions) {
      const target = realFile(
        mention.startsWith('~/') ? join(this.options.home, mention.slice(2)) : resolve(dirname(path), mention),
      );
      if (!target) {
        if (/\.md$/i.test(mention)) this.#warn(`${path}: @${mention} is not imported, as there is no such file.`);
      } else if (hops < MAX_HOPS) {
        const imported = await this.#open(gathering, target, vouches);
        if (imported) await this.#include(gathering, target, imported, vouches, hops + 1);
      } else if (!gathering.hops.has(target)) {
        this.#warn(`${path}: @${mention} is not imported, as it is more than ${MAX_HOPS} imports deep.`);
      }
    }
  }

  #add(gathering: Gathering, path: string, { body, scope }: Document): boolean {
    if (body === '') return true;
    const range = scope && !scope.isEverything ? `, for ${scope.globs.join(', ')}` : '';
    const text = `Instructions from ${this.#nameOf(gathering.folders, path)}${range}:\n\n${body}`;
    if (gathering.characters + text.length > MAX_TOTAL_CHARACTERS) {
      this.#warn(`${path}: Not used, as the instructions would come to more than ${MAX_TOTAL_CHARACTERS} characters.`);
      return false;
    }
    gathering.characters += text.length;
    gathering.found.push({ path, text });
    return true;
  }

  /** Free of the project's own location, so that a worktree gives the same text. */
  #nameOf(folders: string[], path: string): string {
    const [first] = folders;
    if (first !== undefined && isInside(first, path)) return shortPath(first, path);
    const home = destinationOf(this.options.home) ?? this.options.home;
    if (isInside(join(home, '.claude'), path)) return `~/${shortPath(home, path)}`;
    return first === undefined ? basename(path) : relative(first, path).replaceAll(sep, '/');
  }
}

function begin(given: string[], mayRead: MayRead): Gathering {
  const folders = given.map((folder) => destinationOf(folder) ?? folder);
  return { folders, mayRead, opened: new Map(), hops: new Map(), found: [], characters: 0 };
}

const alwaysApplies: Applies = (_, { scope }) => scope?.isEverything ?? true;

function isInProject(folders: string[], path: string): boolean {
  return folders.some((folder) => isInside(folder, path));
}

function realFile(path: string): string | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

function withRealFolders(files: string[]): string[] {
  const real = memoized((folder) => destinationOf(folder) ?? folder);
  return files.map((file) => join(real(dirname(file)), basename(file)));
}

function memoized<T>(compute: (key: string) => T): (key: string) => T {
  const known = new Map<string, T>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as T;
  };
}
