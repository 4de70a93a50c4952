import { readdir } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { isInside, upToRepositoryRoot } from '../../files/paths.ts';
import { StampCache } from '../../files/stamps.ts';
import { DEPENDENCY_FOLDERS } from '../../permissions/secrets.ts';
import { findMarkdown, type Listing } from '../agent-files/discovery.ts';
import { describeProblem } from './reading.ts';

/** A file that may exist. */
export interface Candidate {
  path: string;
  /** A rule with no globs always applies if it is Claude's, and never if it is Copilot's. */
  rule?: { dialect: 'claude' | 'copilot'; roots: string[] };
  isPersonal?: boolean;
}

const NAMES = ['CLAUDE.md', '.claude/CLAUDE.md', 'AGENTS.md', 'CLAUDE.local.md'];
const OF_INTEREST = /^(\.claude|\.github|(claude(\.local)?|agents|copilot-instructions)\.md)$/i;

/** Knows where instruction files are kept. It lists only the folders that it is asked about. */
export class Places {
  readonly #names = new StampCache<string[]>(5000);
  readonly #rules = new StampCache<Listing>(500);

  constructor(
    private readonly home: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** The user's own, then each folder's from the outermost to the innermost. `folders` are real paths. */
  async atStart(folders: string[]): Promise<Candidate[]> {
    const personal = [
      ...(await this.#named(join(this.home, '.claude'), 'CLAUDE.md')),
      ...(await this.#rulesIn(join(this.home, '.claude', 'rules'), 'claude', folders)),
    ];
    const candidates: Candidate[] = personal.map((each) => ({ ...each, isPersonal: true }));
    const inRepository = new Set(folders.flatMap(upToRepositoryRoot));
    for (const level of new Set(folders.flatMap(downTo))) {
      // Folders above a repository can be huge and busy, so they are not listed.
      if (!inRepository.has(level)) candidates.push(...usualPaths(level).map((path) => ({ path })));
      else candidates.push(...(await this.#common(level)), ...(await this.#copilot(level)));
    }
    return candidates;
  }

  /** Those of the subfolders on the way to `files`, outermost first. Dependencies do not instruct. */
  async onTheWayTo(folders: string[], files: string[]): Promise<Candidate[]> {
    const levels = new Set<string>();
    for (const directory of new Set(files.map(dirname))) {
      let level = folders.find((folder) => isInside(folder, directory));
      if (level === undefined) continue;
      for (const name of relative(level, directory).split(sep)) {
        if (name === '' || DEPENDENCY_FOLDERS.includes(name)) break;
        level = join(level, name);
        levels.add(level);
      }
    }
    const candidates: Candidate[] = [];
    for (const level of [...levels].sort()) candidates.push(...(await this.#common(level)));
    // Below the top, a page such as docs/agents.md is about agents, not for them.
    return candidates.filter(({ path, rule }) => rule || !/[/\\](agents|claude)\.md$/.test(path));
  }

  async #common(level: string): Promise<Candidate[]> {
    const names = await this.#namesIn(level);
    const claude = names.includes('.claude') ? join(level, '.claude') : undefined;
    return [
      ...matching(level, names, 'CLAUDE.md'),
      ...(claude ? await this.#named(claude, 'CLAUDE.md') : []),
      ...matching(level, names, 'AGENTS.md'),
      ...matching(level, names, 'CLAUDE.local.md'),
      ...(claude ? await this.#rulesIn(join(claude, 'rules'), 'claude', [level]) : []),
    ];
  }

  async #copilot(level: string): Promise<Candidate[]> {
    const github = join(level, '.github');
    const rules = await this.#rulesIn(join(github, 'instructions'), 'copilot', [level]);
    return [
      ...(await this.#named(github, 'copilot-instructions.md')),
      ...rules.filter(({ path }) => /\.instructions\.md$/i.test(path)),
    ];
  }

  async #named(folder: string, name: string): Promise<Candidate[]> {
    return matching(folder, await this.#namesIn(folder), name);
  }

  #namesIn(folder: string): Promise<string[]> {
    return this.#names.get(folder, async (dependOn) => {
      dependOn(folder);
      const names = await readdir(folder).catch(() => []);
      return names.filter((name) => OF_INTEREST.test(name)).sort();
    });
  }

  async #rulesIn(directory: string, dialect: 'claude' | 'copilot', roots: string[]): Promise<Candidate[]> {
    const { files, problems } = await this.#rules.get(directory, (dependOn) => findMarkdown(directory, { dependOn }));
    for (const problem of problems) this.warn(describeProblem(problem));
    return files.map(({ path }) => ({ path, rule: { dialect, roots } }));
  }
}

/** Whether a real path is the CLAUDE.md or AGENTS.md of a folder above one of `folders`. */
export function isInherited(folders: string[], path: string): boolean {
  const isHere = (level: string): boolean =>
    path.startsWith(level) && usualPaths(level).some((usual) => usual.toLowerCase() === path.toLowerCase());
  return folders.flatMap(downTo).some(isHere);
}

function usualPaths(level: string): string[] {
  return NAMES.map((name) => join(level, name));
}

function matching(folder: string, names: string[], wanted: string): Candidate[] {
  return names
    .filter((name) => name.toLowerCase() === wanted.toLowerCase())
    .map((name) => ({ path: join(folder, name) }));
}

function downTo(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [...downTo(dirname(folder)), folder];
}
