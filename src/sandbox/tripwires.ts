import { randomUUID } from 'node:crypto';
import { chmodSync, type FSWatcher, readlinkSync, renameSync, statSync, watch } from 'node:fs';
import { dirname } from 'node:path';
import { isInside, realPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import type { Confinement } from './protocol.ts';

/**
 * Bubblewrap protects a path by mounting on it. That needs a placeholder in the user's folder for a path that is
 * missing, and leaves a link free to be replaced. So these are watched, and what appears there is renamed at once.
 * Returns the function that ends the watch and gives the new names.
 */
export function setTripwires({ writable, unwritable }: Confinement): () => string[] {
  const wires = [...new Set(unwritable)]
    .filter((path) => writable.some((folder) => isInside(folder, path)))
    .filter((path) => statIfPresent(path)?.isSymbolicLink() ?? true)
    .map((path) => ({ path, folder: realPath(dirname(path)), link: statIfPresent(path) && readlinkSync(path) }));
  const setAside: string[] = [];

  const sweep = (): void => {
    for (const { path, folder, link } of wires) {
      try {
        // A link put in place of its folder could aim the renaming at any file of the user's.
        if (realPath(dirname(path)) !== folder) continue;
        // The command may have closed the folder, to keep what it planted out of sight or in place.
        grant(folder, 0o100);
        const found = statIfPresent(path);
        if (!found || (found.isSymbolicLink() && readlinkSync(path) === link)) continue;
        grant(folder, 0o200);
        const aside = `${path}.blocked-${randomUUID().slice(0, 8)}`;
        renameSync(path, aside);
        setAside.push(aside);
      } catch {
        // Its folder is still missing, or it changed under our hands, which brings another sweep.
      }
    }
  };

  const watchers: FSWatcher[] = [];
  for (const folder of new Set(wires.map((wire) => wire.folder))) {
    try {
      watchers.push(watch(folder, sweep).on('error', sweep));
    } catch {
      // The folder is missing too, or the system is out of watches. The last sweep still looks.
    }
  }
  return () => {
    for (const watcher of watchers) watcher.close();
    sweep();
    return setAside;
  };
}

function grant(folder: string, rights: number): void {
  const { mode } = statSync(folder);
  if (!(mode & rights)) chmodSync(folder, mode | rights);
}
