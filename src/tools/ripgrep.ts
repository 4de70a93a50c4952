import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import picomatch from 'picomatch';
import { codeOf, Refusal } from '../agent/refusal.ts';
import type { CallContext } from '../agent/tool.ts';
import { shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { type Place, reach } from './place.ts';
import { missing } from './text-file.ts';

const MAX_RESULT_CHARS = 16 * 2 ** 20;
const TIMEOUT_MS = 60_000;

/** Hidden files count and git-ignored ones do not. Links are not followed. */
const WALK = ['--no-config', '--hidden', '--glob=!.git', '--null'];

export interface Scope {
  /** The real path of the file or folder to search. */
  target: string;
  /** Whether a file under it is wanted. */
  includes(file: string): boolean;
}

/** The glob is matched here, because ripgrep's own would let ignored files back in. */
export async function scopeOf(
  place: Place,
  context: CallContext,
  path: string,
  glob: string | undefined,
): Promise<Scope> {
  const target = await reach(place, context, path || '.');
  const stats = statIfPresent(target);
  if (!stats) throw missing(place, target);
  if (!stats.isDirectory() && !stats.isFile()) throw new Refusal(`${path} is not a regular file.`);
  if (!glob) return { target, includes: () => true };
  const base = stats.isDirectory() ? target : dirname(target);
  const negated = glob.startsWith('!');
  const pattern = negated ? glob.slice(1) : glob;
  // Commas outside braces make a list, and parentheses outside an extglob are part of a name, as in `app/(auth)`.
  const patterns = pattern
    .split(/\s*,\s*(?![^{]*})/)
    .filter(Boolean)
    .map((each) => each.replace(/(?<![\\@!?*+])\(([^()]*)\)/g, '\\($1\\)'));
  const matches = picomatch(
    patterns.map((each) => (each.includes('/') ? each : `**/${each}`)),
    { dot: true },
  );
  const names = (file: string): string[] => [shortPath(base, file), shortPath(place.cwd, file), file];
  return { target, includes: (file) => names(file).some((name) => matches(name)) !== negated };
}

export interface Search {
  args: string[];
  /** What ends each record of the output. */
  separator: '\0' | '\n';
  keep?: (record: string) => boolean;
  input?: string;
  signal: AbortSignal;
}

export async function ripgrep(place: Place, { args, separator, keep, input, signal }: Search): Promise<string[]> {
  const child = spawn(place.ripgrep, [...WALK, ...args], {
    signal,
    timeout: TIMEOUT_MS,
    env: place.env,
    windowsHide: true,
  });
  const records: string[] = [];
  let pending = '';
  let chars = 0;
  let stderr = '';
  child.stdin.on('error', () => {}).end(input);
  child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
    stderr = (stderr + chunk).slice(0, 2000);
  });
  child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
    const parts = (pending + chunk).split(separator);
    pending = parts.pop() ?? '';
    for (const record of keep ? parts.filter(keep) : parts) {
      records.push(record);
      chars += record.length;
    }
    if (chars > MAX_RESULT_CHARS) child.kill();
  });
  const [exitCode] = await once(child, 'close').catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
    throw new Refusal('ripgrep was found neither in the editor nor on PATH. The user needs to install it.');
  });
  if (chars > MAX_RESULT_CHARS) throw new Refusal('That gives more than 16 MB of results. Narrow the search.');
  if (exitCode === null) throw new Refusal(`The search took more than ${TIMEOUT_MS / 1000} s. Narrow it.`);
  // 2 also means that some file could not be read, which leaves the other results good.
  if (exitCode === 2 && records.length === 0) throw new Refusal(stderr.trim());
  return records;
}

export function listFiles(place: Place, scope: Scope, signal: AbortSignal): Promise<string[]> {
  return ripgrep(place, { args: ['--files', '--', scope.target], separator: '\0', keep: scope.includes, signal });
}
