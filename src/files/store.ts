import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { giveWay } from '../agent/turns.ts';

/** A file's content. For a link, the bytes are its target. */
export interface FileState {
  bytes: Buffer;
  kind: 'file' | 'executable' | 'link';
}

/** Replaces `before` with `after`. An absent state is an absent file. */
export interface FileChange {
  path: string;
  before?: FileState;
  after?: FileState;
}

/** Files as an agent or a merge sees them: on disk, or behind the editor's unsaved buffers. */
export interface FileStore {
  /** A folder reads as absent. Refuses a file larger than `maxBytes`. */
  read(path: string, maxBytes?: number): Promise<FileState | undefined>;
  /** All or nothing. False, with nothing written, if any file differs from its `before`. */
  write(changes: FileChange[]): Promise<boolean>;
  /** The VS Code encoding id that applies to a path when it has no BOM. */
  encodingOf(path: string): Promise<string>;
  /** Real paths of the files for which `read` gives unsaved text. */
  unsavedPaths(): string[];
}

export function sameState(a: FileState | undefined, b: FileState | undefined): boolean {
  return a && b ? a.kind === b.kind && a.bytes.equals(b.bytes) : a === b;
}

/** Like `lstat`, but nothing where the path, or a folder on the way to it, is not there. */
export function statIfPresent(path: string | Buffer): Stats | undefined {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

// These calls are synchronous so that nothing in this process can come between a check and its write.

export function readFromDisk(path: string, maxBytes: number = Infinity): FileState | undefined {
  const stats = statIfPresent(path);
  if (!stats || stats.isDirectory()) return undefined;
  if (stats.isSymbolicLink()) return { kind: 'link', bytes: fs.readlinkSync(path, 'buffer') };
  if (!stats.isFile()) throw new Refusal(`${path} is not a regular file.`);
  if (stats.size > maxBytes) {
    const megabytes = (bytes: number): number => Math.ceil(bytes / 2 ** 20);
    throw new Refusal(`${path} is ${megabytes(stats.size)} MB, and the limit is ${megabytes(maxBytes)} MB.`);
  }
  return { kind: stats.mode & 0o100 ? 'executable' : 'file', bytes: fs.readFileSync(path) };
}

/** The same for two names that a disk which ignores case takes for one. */
export function fold(name: string): string {
  return name.normalize().toLowerCase();
}

/** Tells whether a path is one of `paths` spelt another way, as it is on a disk that ignores case. */
export function respellingOf(paths: string[]): (path: string) => boolean {
  const byFolded = new Map(paths.map((path) => [fold(path), path]));
  return (path) => {
    const other = byFolded.get(fold(path));
    return other !== undefined && other !== path && statIfPresent(other)?.ino === (statIfPresent(path)?.ino ?? -1);
  };
}

export function writeToDisk(changes: FileChange[]): boolean {
  const steps = writing(changes);
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** The same, but a large write lets the process get on with other things now and then. */
export async function writeInSlices(changes: FileChange[]): Promise<boolean> {
  const steps = writing(changes);
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
    await giveWay();
  }
}

/** Anything may happen at a `yield`, so each file is looked at again just before it is written or put back. */
function* writing(changes: FileChange[]): Generator<void, boolean> {
  const isOldName = respellingOf(changes.filter(({ after }) => !after).map(({ path }) => path));
  for (const { path, before } of changes.length > 1 ? changes : []) {
    if (!sameState(isOldName(path) ? undefined : readFromDisk(path), before)) return false;
    yield;
  }
  const done: FileChange[] = [];
  try {
    // Deletions first: a file may be giving way to a folder of the same name, or the reverse.
    for (const change of changes.toSorted((a, b) => Number(!!a.after) - Number(!!b.after))) {
      if (done.length > 0) yield;
      if (!sameState(isOldName(change.path) ? undefined : readFromDisk(change.path), change.before)) return false;
      put(change.path, change.after);
      done.push(change);
    }
    return true;
  } finally {
    for (const { path, before, after } of done.length < changes.length ? done.reverse() : []) {
      // Not every disk keeps a mode, so only the content tells whether it has been changed since.
      const now = readFromDisk(path)?.bytes;
      if (now && after ? now.equals(after.bytes) : !now) put(path, before);
    }
  }
}

function put(path: string, state: FileState | undefined): void {
  if (!state) {
    fs.rmSync(path, { force: true });
    return;
  }
  let old = statIfPresent(path);
  if (old?.isDirectory()) removeEmptyTree(path);
  if (!old?.isFile()) old = undefined;
  else fs.accessSync(path, fs.constants.W_OK);
  fs.mkdirSync(dirname(path), { recursive: true });
  // Written beside the file and renamed over it, so that a crash or a full disk leaves the old one whole.
  const draft = join(dirname(path), `.offshoot-${randomBytes(6).toString('hex')}.tmp`);
  try {
    if (state.kind === 'link') fs.symlinkSync(state.bytes, draft);
    else fs.writeFileSync(draft, state.bytes, { mode: state.kind === 'executable' ? 0o777 : 0o666, flag: 'wx' });
    if (old && state.kind !== 'link') inherit(draft, old, state.kind === 'executable');
    fs.renameSync(draft, path);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
}

/** Whether a name is that of a file which a write was making. Only a crash leaves one. */
export function isDraft(name: string): boolean {
  return /^\.offshoot-[0-9a-f]{12}\.tmp$/.test(name);
}

function inherit(path: string, old: Stats, executable: boolean): void {
  if (process.getuid?.() === 0) fs.chownSync(path, old.uid, old.gid);
  fs.chmodSync(path, modeFor(old, executable));
}

/** A file's permissions, with only the executable bits changed, and those only if they must be. */
export function modeFor(old: Stats, executable: boolean): number {
  const mode = old.mode & 0o7777;
  if (executable === !!(mode & 0o100)) return mode;
  return executable ? mode | ((mode & 0o444) >> 2) : mode & ~0o111;
}

/** Fails, as `rmdir` does, at the first file. */
function removeEmptyTree(folder: string): void {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeEmptyTree(join(folder, entry.name));
  }
  fs.rmdirSync(folder);
}

export function diskStore(encodingOf: FileStore['encodingOf']): FileStore {
  return {
    read: async (path, maxBytes) => readFromDisk(path, maxBytes),
    write: writeInSlices,
    encodingOf,
    unsavedPaths: () => [],
  };
}
