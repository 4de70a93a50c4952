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
        const found = statIfPresent(path);
        if (!found || (found.isSymbolicLink() && readlinkSync(path) === link)) continue;
        // A link put in place of its folder could aim the renaming at any file of the user's.
        if (realPath(dirname(path)) !== folder) continue;
        const aside = `${path}.blocked-${randomUUID().slice(0, 8)}`;
        // The command may have made the folder read-only, to keep what it planted in place.
        chmodSync(folder, statSync(folder).mode | 0o700);
        renameSync(path, aside);
        setAside.push(aside);
      } catch {
        // It changed under our hands, and that change brings another sweep.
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
