import type { FileStore } from '../files/store.ts';
import type { Endpoint } from '../models/model.ts';
import type { PermissionMode } from '../tools/permissions.ts';

export interface Settings {
  model: string;
  maxOutputTokens?: number;
  permissionMode: PermissionMode;
  maxConcurrent: number;
  maxDepth: number;
  maxSpawns: number;
  maxCostUsd: number;
}

/** All that Offshoot needs from the editor in order to run agents. */
export interface Platform {
  /** This workspace's own storage folder, as a real path. It need not exist. */
  storageDir: string;
  home: string;
  /** The real paths of the workspace's folders. */
  folders(): string[];
  settings(): Settings;
  endpoint(): Promise<Endpoint>;
  /** The user's files, behind their unsaved buffers. */
  store: FileStore;
  workerScript: string;
  ripgrep: string;
  /** Tells the user of trouble that no call is waiting to hear of. */
  warn(message: string): void;
}
