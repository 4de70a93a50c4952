import type { Repository } from '../git/repository.ts';

/** What a command may touch. Paths are absolute, and are names, never patterns. */
export interface Confinement {
  /** Holds temporary files and caches. It is made if it is missing, and is always writable. */
  scratchDir: string;
  /** Nothing else can be written. These can be read even inside an unreadable folder. */
  writable: string[];
  /** Exceptions to `writable`. They need not exist. */
  unwritable: string[];
  /** Everything else can be read, except `/tmp`, of which a command gets an empty one on Linux. */
  unreadable: string[];
  /** Exceptions to `unreadable`. */
  readable: string[];
  /** Folders that stay in sight if they lie under `/tmp`. They are no exceptions to `unreadable`. */
  surroundings: string[];
  /** Git's configuration files, which are shown without their tokens. */
  gitConfigs: string[];
  worktree?: Repository;
}

/** A file that commands see in place of another. macOS cannot do that, and makes the real one unreadable. */
export interface Substitute {
  realPath: string;
  fakePath: string;
}

/** How to start a command in its sandbox. Plain JSON, so that it can be sent to a worker. */
export interface Launch {
  /** For bash. It runs the text of `$OFFSHOOT_SCRIPT` inside, in the folder `$OFFSHOOT_CWD`. */
  script: string;
  env: Record<string, string>;
  /** It inherits only the variables that every program needs. */
  isBare?: boolean;
}

export type ToBroker =
  | { type: 'prepare'; id: number; confinement: Confinement; substitutes: Substitute[] }
  | { type: 'release'; id: number }
  | { type: 'verdict'; question: number; allowed: boolean };

export type FromBroker =
  | { type: 'ready' }
  | { type: 'unavailable'; reason: string }
  | { type: 'prepared'; id: number; launch: Launch }
  | { type: 'refused'; id: number; reason: string }
  | { type: 'released'; id: number; setAside: string[] }
  | { type: 'ask'; id: number; question: number; host: string; port: number };
