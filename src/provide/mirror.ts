// Runs only in the copier's process: every call here is synchronous.
import * as fs from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { codeOf } from '../agent/refusal.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { isVenv } from './kinds.ts';
import { type Moves, moved, realIfPresent } from './moves.ts';
import { type Copy, DRAFT, type Job } from './protocol.ts';
import { rewriteOf } from './rewrite.ts';

/** Caches that are keyed by absolute path, or that hold one. */
const CACHE = /(^|\/)node_modules\/\.(cache|vite|vite-temp|vitest|tmp|astro)$|\/__pycache__\/[^/]*editable[^/]*$/;
const COMMAND = /\/(\.?bin|Scripts)\/[^/]+$/;
/** Larger files among the commands are compiled programs. */
const MAX_REWRITTEN_BYTES = 2 ** 20;
/** Faults of one file, after which the rest is still worth having. */
const LOCAL_FAULTS = ['EACCES', 'EPERM', 'EBUSY', 'ENOENT', 'ELOOP', 'ENAMETOOLONG'];

export interface Watcher {
  /** Called before each file. */
  step(): void;
  skip(path: string, why: string): void;
}

/** Any write moves a file's ctime, which no program can set back. */
const stampOf = ({ ino, size, ctimeMs }: fs.Stats): string => `${ino} ${size} ${ctimeMs}`;

const remove = (path: string): void => fs.rmSync(path, { recursive: true, force: true });

/** Makes one copy. It follows no link in the worktree, and replaces files rather than writing into them. */
export function mirror(job: Job, copy: Copy, moves: Moves, watcher: Watcher): void {
  const { manifest } = copy;
  const top = sourceOf(job, copy.path);
  const inVenv = isVenv(top);
  const known = new Map<string, string>(
    manifest && fs.existsSync(manifest) ? JSON.parse(fs.readFileSync(manifest, 'utf8')) : [],
  );
  const stamps: [string, string][] = [];

  function visit(from: string, to: string, path: string): void {
    watcher.step();
    try {
      const source = CACHE.test(path) ? undefined : statIfPresent(from);
      const old = statIfPresent(to);
      if (old && !manifest && !(old.isDirectory() && source?.isDirectory())) return;
      if (source?.isDirectory()) folder(from, to, path, source, old);
      else if (source?.isSymbolicLink()) link(from, to, moves, old);
      else if (source?.isFile()) file(from, to, path, source, old);
      else if (old) remove(to);
    } catch (error) {
      const code = codeOf(error) ?? '';
      if (!LOCAL_FAULTS.includes(code)) throw error;
      watcher.skip(path, code);
    }
  }

  function folder(from: string, to: string, path: string, source: fs.Stats, old?: fs.Stats): void {
    const names = new Set(fs.readdirSync(from));
    const mode = (source.mode & 0o777) | 0o700;
    if (!old?.isDirectory()) {
      if (old) remove(to);
      fs.mkdirSync(to, { mode });
    } else if (manifest) {
      if ((old.mode & 0o777) !== mode) fs.chmodSync(to, mode);
      for (const name of fs.readdirSync(to)) if (!names.has(name)) remove(join(to, name));
    }
    for (const name of names) visit(from + sep + name, to + sep + name, `${path}/${name}`);
  }

  function file(from: string, to: string, path: string, source: fs.Stats, old?: fs.Stats): void {
    const stampWith = (made: fs.Stats): string => `${stampOf(source)} ${stampOf(made)}`;
    if (old && known.get(path) === stampWith(old)) {
      stamps.push([path, stampWith(old)]);
      return;
    }
    const draft = manifest ? to : join(job.worktree, DRAFT);
    if (old || !manifest) remove(draft);
    const rewrite = rewriteOf(inVenv ? path.slice(copy.path.length + 1) : path, inVenv);
    if (rewrite && (source.size <= MAX_REWRITTEN_BYTES || !COMMAND.test(path))) {
      fs.writeFileSync(draft, rewrite(fs.readFileSync(from), moves, { from, to }), { mode: source.mode, flag: 'wx' });
    } else {
      fs.copyFileSync(from, draft, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL);
      // Python's compiled files are valid only beside sources of the same time.
      fs.utimesSync(draft, source.atimeMs / 1000, source.mtimeMs / 1000);
    }
    if (manifest) stamps.push([path, stampWith(fs.lstatSync(to))]);
    else fs.renameSync(draft, to);
  }

  const to = join(job.worktree, copy.path);
  if (!makeWay(job.worktree, dirname(to))) {
    watcher.skip(copy.path, 'a file or a link is in its way');
    return;
  }
  visit(top, to, copy.path);
  if (!manifest) return;
  fs.writeFileSync(`${manifest}.new`, JSON.stringify(stamps));
  fs.renameSync(`${manifest}.new`, manifest);
}

/** A link is copied as what it leads to, unless that is a dependency which is provided in its own right. */
export function sourceOf({ origin, dependencies }: Job, path: string): string {
  const own = join(origin, path);
  const real = realIfPresent(own) ?? own;
  const isProvided = dependencies.some((other) => isInside(join(origin, other), real));
  // A link to a folder that holds the checkout would bring in everything around it.
  return isProvided || isInside(real, origin) ? own : real;
}

/** Makes the folders down to `folder`. False if one is something else, through which a copy could leave the worktree. */
function makeWay(root: string, folder: string): boolean {
  if (shortPath(root, folder) === '.') return true;
  if (!makeWay(root, dirname(folder))) return false;
  const stats = statIfPresent(folder);
  if (!stats) fs.mkdirSync(folder);
  return !stats || stats.isDirectory();
}

function link(from: string, to: string, moves: Moves, old?: fs.Stats): void {
  const written = fs.readlinkSync(from);
  const target = resolve(dirname(from), written);
  // `npm link` leads out of the project and back in.
  const inWorktree = moved(moves, target) ?? moved(moves, realIfPresent(target) ?? target);
  const isJunction = process.platform === 'win32' && !!fs.statSync(from, { throwIfNoEntry: false })?.isDirectory();
  const staysRelative = inWorktree && !isAbsolute(written) && !isJunction;
  const wanted = staysRelative ? relative(dirname(to), inWorktree) || '.' : (inWorktree ?? target);
  if (old?.isSymbolicLink() && fs.readlinkSync(to) === wanted) return;
  if (old) remove(to);
  fs.symlinkSync(wanted, to, isJunction ? 'junction' : 'file');
}
