import { join } from 'node:path';
import { agentEnvironment, findShell } from '../tools/environment.ts';
import type { Place, Site } from '../tools/place.ts';
import type { Platform } from './platform.ts';
import type { Run } from './run.ts';

export function worktreesDirOf({ storageDir }: Platform): string {
  return join(storageDir, 'worktrees');
}

export function outputDirOf({ storageDir }: Platform, agentId: string): string {
  return join(storageDir, 'outputs', agentId);
}

/** Siblings share a folder for long output, so that their parent can leave things there for them. */
export function outputOwnerOf({ id, origin }: Run): string {
  return origin.parentId ?? id;
}

export function siteFor(platform: Platform, agentId: string, roots: string[]): Site {
  return {
    cwd: roots[0] ?? platform.storageDir,
    roots,
    outputDir: outputDirOf(platform, agentId),
    ripgrep: platform.ripgrep,
    shell: findShell(),
  };
}

export async function environmentFor(platform: Platform): Promise<NodeJS.ProcessEnv> {
  return agentEnvironment(process.env, (await platform.endpoint()).key);
}

/** A place in the user's own folders, where tools go through the editor's buffers. */
export async function placeInCheckout(platform: Platform, site: Site, seen: Place['seen'] = new Map()): Promise<Place> {
  return { ...site, store: platform.store, isOriginal: true, env: await environmentFor(platform), seen };
}
