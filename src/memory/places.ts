import { join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { isInside, realPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';

const MAX_NAME_BYTES = 240;
const MAX_DEPTH = 16;
/** Hidden names, and those that some system cannot hold or takes for a device. */
const UNSAFE_NAME = /^$|^\.|[. ]$|[<>:"/\\|?*\p{Cc}]|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)/iu;

export function isSafeName(name: string): boolean {
  return !UNSAFE_NAME.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES;
}

export function isNotePath(path: string): boolean {
  const names = path.split('/');
  return /\.md$/i.test(path) && names.length <= MAX_DEPTH && names.every(isSafeName);
}

/** Where a collection belongs. `directory` may be reached through links; the collection's own name is left unresolved. */
export function collectionFolder(directory: string, agentId: string): string {
  if (!isSafeName(agentId)) throw new Refusal(`${JSON.stringify(agentId)} cannot be the name of a memory collection.`);
  return join(realPath(directory), agentId);
}

/** The real path of a note, which need not exist. */
export function noteFile(folder: string, path: string): string {
  if (!isNotePath(path)) {
    throw new Refusal(
      `${JSON.stringify(path)} is not a note's path. Give one such as "topics/build.md": relative, with forward slashes, ` +
        `ending in .md, at most ${MAX_DEPTH} names of up to ${MAX_NAME_BYTES} bytes, none starting with a dot, ` +
        'holding any of <>:"|?*, or naming a device such as NUL.',
    );
  }
  // A name with accents may be on disk in either form, and a model only ever types one of them.
  const spelling = [path, path.normalize('NFC'), path.normalize('NFD')].find((name) =>
    statIfPresent(join(folder, name)),
  );
  const file = realPath(join(folder, spelling ?? path));
  if (!isInside(folder, file)) throw new Refusal(`${path} is behind a link that leads out of its collection.`);
  return file;
}
