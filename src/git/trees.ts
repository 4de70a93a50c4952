import { createHash } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import { giveWay } from '../agent/turns.ts';
import { type FileState, readFromDisk } from '../files/store.ts';
import { type Checkout, git, gitFields, nulTerminated, runGit } from './run.ts';
import { withScratch } from './scratch.ts';
import { byHome, homeOf } from './submodules.ts';

const Blob = z.object({ mode: z.string(), oid: z.string() });
export type Blob = z.infer<typeof Blob>;

/** One path that differs between two trees. A rename is a deletion and an addition. */
export const ChangedFile = z.object({
  path: z.string(),
  before: Blob.optional(),
  after: Blob.optional(),
  added: z.number(),
  removed: z.number(),
});
export type ChangedFile = z.infer<typeof ChangedFile>;

/** What a path holds in some tree; no blob means that it is absent. */
export interface Entry {
  path: string;
  blob?: Blob;
}

const COMPARE = ['diff-tree', '-r', '--no-ext-diff', '--no-textconv', '--ignore-submodules'];

export async function diffTrees(checkout: Checkout, from: string, to: string): Promise<ChangedFile[]> {
  const fields = await gitFields(checkout, [...COMPARE, '-z', '--no-renames', '--raw', '--numstat', from, to]);
  // Two fields for each file (modes and ids, then path), and after all of those one of line counts each.
  const count = fields.length / 3;
  const blob = (mode = '', oid = ''): Blob | undefined => (Number(mode) === 0 ? undefined : { mode, oid });
  return Array.from({ length: count }, (_, i) => {
    const [oldMode, newMode, oldOid, newOid] = (fields[2 * i] ?? '').slice(1).split(' ');
    const [added, removed] = (fields[2 * count + i] ?? '').split('\t');
    return {
      path: fields[2 * i + 1] ?? '',
      before: blob(oldMode, oldOid),
      after: blob(newMode, newOid),
      added: Number(added) || 0,
      removed: Number(removed) || 0,
    };
  });
}

/** `within` is a folder to which the patch is limited, and from which it names files. */
export function patchBetween(
  checkout: Checkout,
  from: string,
  to: string,
  { paths = [], except = [], within = '.' }: { paths?: string[]; except?: string[]; within?: string },
): Promise<string> {
  const relative = within === '.' ? [] : [`--relative=${within}/`];
  return git(checkout, [
    ...COMPARE,
    '-p',
    '-M',
    ...relative,
    from,
    to,
    '--',
    ...paths.map((path) => `:(literal)${path}`),
    ...except.map((path) => `:(exclude,literal)${path}`),
  ]);
}

/** Nothing in a repository with no commits. */
export async function headOf(checkout: Checkout): Promise<string | undefined> {
  return (
    (await git(checkout, ['rev-parse', '--quiet', '--verify', 'HEAD^{commit}'], { accept: (code) => code === 1 })) ||
    undefined
  );
}

export function commitTree(
  checkout: Checkout,
  tree: string,
  parent: string | undefined,
  message: string,
): Promise<string> {
  return git(checkout, ['commit-tree', '--no-gpg-sign', ...(parent ? ['-p', parent] : []), tree], { input: message });
}

/** Each entry must have a blob. */
export async function setEntries(checkout: Checkout, indexFile: string, entries: Entry[]): Promise<void> {
  const rows = entries.map(({ path, blob }) => `${blob?.mode} ${blob?.oid}\t${path}`);
  await git(checkout, ['update-index', '-z', '--index-info'], { indexFile, input: nulTerminated(rows) });
}

/** Names are exact, and objects are stored loose, as other commands store them. */
const IMPORTING = { 'core.ignoreCase': 'false', 'core.fsync': 'none', 'fastimport.unpackLimit': '1000000000' };

/** A child of `parent` in which only `entries` differ. */
export async function commitEntries(
  checkout: Checkout,
  parent: string,
  entries: Entry[],
  message: string,
): Promise<string> {
  return (await writeEntries(checkout, parent, entries, message)).commit;
}

/** The same, with its tree. Only the trees above `entries` are read and written. */
export async function writeEntries(
  checkout: Checkout,
  parent: string,
  entries: Entry[],
  message: string,
): Promise<{ commit: string; tree: string }> {
  const quoted = (path: string): string => `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const lines = [
    'commit refs/offshoot/draft\nmark :1\ncommitter Offshoot <offshoot@localhost> now',
    `data ${Buffer.byteLength(message)}\n${message}\nfrom ${parent}`,
    // Deletions first: a file may be giving way to a folder of the same name, or the reverse.
    ...entries.flatMap(({ path, blob }) => (blob ? [] : `D ${quoted(path)}`)),
    ...entries.flatMap(({ path, blob }) => (blob ? `M ${blob.mode} ${blob.oid} ${quoted(path)}` : [])),
    // The reset keeps the ref from being written.
    '\nget-mark :1\nls :1 ""\nreset refs/offshoot/draft\n',
  ];
  const args = ['fast-import', '--quiet', '--date-format=now'];
  const answer = await git(checkout, args, { input: lines.join('\n'), config: IMPORTING });
  const [commit = '', , , tree = ''] = answer.split(/\s/);
  return { commit, tree };
}

/** Each entry as a checkout would write it, with line endings and filters applied. Two processes serve a repository. */
export async function readEntries(
  checkout: Checkout,
  entries: Entry[],
  { maxBytes, signal }: { maxBytes?: number; signal?: AbortSignal } = {},
): Promise<(FileState | undefined)[]> {
  const states: (FileState | undefined)[] = entries.map(() => undefined);
  const present = entries.map((entry, at) => ({ ...entry, at })).filter(({ blob }) => blob);
  for (const home of byHome(checkout, present)) {
    const wanted = home.files.map((file) => ({ ...file, path: file.name }));
    await withScratch(async (scratch) => {
      const indexFile = join(scratch, 'index');
      const files = join(scratch, 'files');
      await setEntries(home.checkout, indexFile, wanted);
      // Git makes only the folders that a forward slash follows, on Windows too.
      const args = ['checkout-index', '--all', '--force', `--prefix=${files}/`];
      await git(home.checkout, args, { indexFile, objects: home.objects, signal });
      for (const { at, path } of wanted) {
        await giveWay();
        states[at] = readFromDisk(join(files, path), maxBytes);
      }
    });
  }
  return states;
}

/** One file of a commit, as a checkout would write it; nothing if the commit has none at `path`. */
export async function readAt(checkout: Checkout, commit: string, path: string): Promise<Buffer | undefined> {
  const [row] = await gitFields(checkout, ['ls-tree', '-z', commit, '--', `:(literal)${path}`]);
  const oid = /^\d+ blob (\w+)/.exec(row ?? '')?.[1];
  return oid ? readBlob(checkout, path, oid) : undefined;
}

/** A blob as a checkout would write it at `path`. */
export async function readBlob(checkout: Checkout, path: string, oid: string): Promise<Buffer> {
  const home = homeOf(checkout, path);
  const args = ['cat-file', '--filters', `--path=${home.path}`, oid];
  return (await runGit(home.checkout, args, { objects: home.objects })).stdout;
}

/** Stores bytes as git would store a file at `path`, and gives the blob's id. */
export function writeBlob(checkout: Checkout, path: string, bytes: Buffer): Promise<string> {
  const home = homeOf(checkout, path);
  const args = ['hash-object', '-w', '--stdin', `--path=${home.path}`];
  return git(home.checkout, args, { input: bytes, objects: home.objects });
}

/** Stores `variant` the way that a file's `original` is stored: git does not convert one that it holds with CRLF. */
export function writeVariant(
  checkout: Checkout,
  { path, before }: Pick<ChangedFile, 'path' | 'before'>,
  original: Buffer,
  variant: Buffer,
): Promise<string> {
  const hash = createHash(before?.oid.length === 64 ? 'sha256' : 'sha1').update(`blob ${original.length}\0`);
  return original.includes('\r\n') && hash.update(original).digest('hex') === before?.oid
    ? git(checkout, ['hash-object', '-w', '--stdin', '--no-filters'], { input: variant })
    : writeBlob(checkout, path, variant);
}
