import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { isInside, realPath, shortPath } from '../files/paths.ts';
import type { FileStore } from '../files/store.ts';

/** Where an agent works. All paths are real paths. Plain JSON, so that it can be sent to a worker. */
export interface Site {
  /** Relative paths and commands start here. */
  cwd: string;
  /** The only folders that its file tools reach. */
  roots: string[];
  /** Holds output that was too long to show. It can be read and searched, not written. */
  outputDir: string;
  ripgrep: string;
  shell: string;
}

export interface Place extends Site {
  store: FileStore;
  /** What commands inherit. */
  env: NodeJS.ProcessEnv;
  /** The files are the user's own, not a copy, so what is overwritten here is lost. */
  isOriginal?: boolean;
  /** A digest of each file as this agent last saw it. */
  seen: Map<string, string>;
}

/** The real path that `path` leads to, if the agent may go there. */
export function confine(place: Place, path: string, access: 'read' | 'write'): string {
  if (place.roots.length === 0) throw new Refusal('No folder is open in the editor, so there are no files to work on.');
  const real = realPath(resolve(place.cwd, path.startsWith('~/') ? join(homedir(), path.slice(2)) : path));
  if (access === 'read' && isInside(place.outputDir, real)) return real;
  const root = place.roots.find((folder) => isInside(folder, real));
  if (!root) {
    throw new Refusal(`${path} leads outside your working directory, ${place.cwd}. Use a path relative to it.`);
  }
  // Windows ignores trailing dots and spaces in a name, and also knows .git by its short name.
  if (access === 'write' && /(^|\/)(\.git[. ]*|git~1)(\/|:|$)/i.test(shortPath(root, real))) {
    throw new Refusal(`${path} is part of git's own data, which file tools do not change.`);
  }
  return real;
}
