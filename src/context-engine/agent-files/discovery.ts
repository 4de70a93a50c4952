import type { Dirent } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { codeOf } from '../../agent/refusal.ts';
import { upToRepositoryRoot } from '../../files/paths.ts';
import { type AgentProblem, notLoaded } from './problems.ts';

export interface AgentPlaces {
  /** The workspace folders. */
  folders: string[];
  home: string;
}

export interface Source {
  directory: string;
  dialect: 'claude' | 'copilot' | 'cursor';
}

export interface MarkdownFile {
  /** As the user knows it: links are not resolved. */
  path: string;
  realPath: string;
}

export interface AgentFile extends MarkdownFile {
  source: Source;
}

export interface Listing<File = MarkdownFile> {
  files: File[];
  problems: AgentProblem[];
}

interface WalkOptions {
  /** How many levels of subfolders to enter. All, if absent. */
  levels?: number;
  /** Told of each folder and link that the listing depends on, before it is looked at. */
  dependOn?(path: string): void;
}

interface Walk extends Listing, WalkOptions {
  /** Folders still to list. Breadth first, so that a shallower file wins a name. */
  queue: { path: string; depth: number }[];
  visited: Set<string>;
}

// Each limit holds per directory, so that a runaway one costs the others nothing.
const MAX_FILES = 2000;
const MAX_ENTRIES = 10_000;
const MAX_DEPTH = 10;

const MARKDOWN = /\.md$/i;

/** Every directory that may hold agent files, whether it exists or not, in order of precedence. */
export function agentDirectories(places: AgentPlaces): string[] {
  return findSources(places).map((source) => source.directory);
}

/** In order of precedence. */
export function findSources({ folders, home }: AgentPlaces): Source[] {
  const levels = folders.flatMap((folder) => upToRepositoryRoot(resolve(folder)));
  const sources = [...levels.flatMap((level) => sourcesIn(level, '.github')), ...sourcesIn(resolve(home), '.copilot')];
  // Keeping the last mention puts a shared root after every folder inside it, and home after everything.
  const directories = sources.map((source) => source.directory);
  return sources.filter((source, index) => directories.lastIndexOf(source.directory) === index);
}

function sourcesIn(folder: string, copilotFolder: string): Source[] {
  return [
    { directory: join(folder, '.claude', 'agents'), dialect: 'claude' },
    { directory: join(folder, copilotFolder, 'agents'), dialect: 'copilot' },
    { directory: join(folder, '.cursor', 'agents'), dialect: 'cursor' },
  ];
}

/** Only Claude's may nest. */
export async function findAgentFiles(source: Source): Promise<Listing<AgentFile>> {
  const { files, problems } = await findMarkdown(source.directory, source.dialect === 'claude' ? {} : { levels: 0 });
  return { files: files.map((file) => ({ ...file, source })), problems };
}

/** The Markdown files under a directory, in an order that is the same on every system. */
export async function findMarkdown(directory: string, options: WalkOptions): Promise<Listing> {
  const queue = [{ path: directory, depth: 0 }];
  const walk: Walk = { ...options, queue, visited: new Set(), files: [], problems: [] };
  let entryCount = 0;
  for (const { path, depth } of queue) {
    for (const entry of await listFolder(walk, path, depth)) {
      const entryPath = join(path, entry.name);
      await visit(walk, entry, entryPath, depth);
      if (walk.files.length > MAX_FILES || ++entryCount > MAX_ENTRIES) {
        const reason = `${directory} holds more than ${MAX_FILES} Markdown files or ${MAX_ENTRIES} entries, so the rest is skipped too.`;
        return { files: walk.files.slice(0, MAX_FILES), problems: [...walk.problems, notLoaded(entryPath, reason)] };
      }
    }
  }
  return walk;
}

async function listFolder(walk: Walk, path: string, depth: number): Promise<Dirent[]> {
  walk.dependOn?.(path);
  try {
    const realPath = await realpath(path);
    if (walk.visited.has(realPath)) return [];
    walk.visited.add(realPath);
    if (depth > MAX_DEPTH) {
      walk.problems.push(notLoaded(path, `The folder is more than ${MAX_DEPTH} levels deep.`));
      return [];
    }
    const entries = await readdir(path, { withFileTypes: true });
    // Hidden entries are editors' lock files, macOS's `._` files, and the `.git` of a cloned collection.
    return entries
      .filter((entry) => !entry.name.startsWith('.') && entry.name !== 'node_modules')
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    const code = codeOf(error);
    if (code !== 'ENOENT' && code !== 'ENOTDIR') walk.problems.push(notLoaded(path, error));
    return [];
  }
}

async function visit(walk: Walk, entry: Dirent, path: string, depth: number): Promise<void> {
  const isMarkdown = MARKDOWN.test(entry.name);
  if (entry.isFile() && !isMarkdown) return;
  if (entry.isSymbolicLink()) walk.dependOn?.(path);
  try {
    const [stats, realPath] = await Promise.all([stat(path), realpath(path)]);
    if (stats.isDirectory() && depth < (walk.levels ?? Infinity)) walk.queue.push({ path, depth: depth + 1 });
    if (stats.isFile() && isMarkdown) walk.files.push({ path, realPath });
  } catch (error) {
    if (isMarkdown) walk.problems.push(notLoaded(path, entry.isSymbolicLink() ? 'The link is broken.' : error));
  }
}
