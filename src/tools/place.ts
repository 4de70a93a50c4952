import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import type { CallContext } from '../agent/tool.ts';
import { isInside, realPath, shortPath } from '../files/paths.ts';
import type { FileStore } from '../files/store.ts';
import type { Launch } from '../sandbox/protocol.ts';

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

export interface ShellRequest {
  command: string;
  timeoutMs: number;
  /** It asks to run outside the sandbox. */
  outside?: boolean;
}

/** Leave to run one command. */
export interface Shell {
  id: number;
  /** Absent when it runs with no sandbox. */
  launch?: Launch;
  env?: Record<string, string>;
  notices?: string[];
}

/** What tools have to ask of the host. */
export interface Gate {
  /** Those of `paths` that a search must pass over. */
  withheld(paths: string[], use: 'list' | 'read'): Promise<string[]>;
  /** Throws a `Refusal` if the command is not allowed. */
  openShell(request: ShellRequest): Promise<Shell>;
  /** Gives what the agent should know of what the sandbox did. */
  closeShell(id: number, failed: boolean): Promise<string[]>;
}

export interface ShellPlace extends Site {
  /** What commands inherit. */
  env: NodeJS.ProcessEnv;
  gate: Gate;
}

export interface Place extends ShellPlace {
  store: FileStore;
  /** The files are the user's own, not a copy, so what is overwritten here is lost. */
  isOriginal?: boolean;
  /** A digest of each file as this agent last saw it. */
  seen: Map<string, string>;
}

/** A path as an action names it. */
export function namesOf({ cwd }: Site, given: string, real: string): { given: string; path: string } {
  return { given: shortPath(cwd, absolute(cwd, given)), path: shortPath(cwd, real) };
}

/** The real path that `path` leads to, once the agent is allowed to read there. */
export async function reach(place: Site, { permit }: CallContext, path: string): Promise<string> {
  await permit({ kind: 'read', ...namesOf(place, path, confine(place, path, 'read')) });
  return confine(place, path, 'read');
}

function absolute(cwd: string, path: string): string {
  return resolve(cwd, path.startsWith('~/') ? join(homedir(), path.slice(2)) : path);
}

/** The real path that `path` leads to, if the agent may go there. */
export function confine(place: Site, path: string, access: 'read' | 'write'): string {
  if (place.roots.length === 0) throw new Refusal('No folder is open in the editor, so there are no files to work on.');
  const real = realPath(absolute(place.cwd, path));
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
