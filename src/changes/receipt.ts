import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { checkVersion, VERSION } from '../files/format.ts';
import { shortPath } from '../files/paths.ts';
import { type FileChange, type FileState, type FileStore, isDraft, sameState, statIfPresent } from '../files/store.ts';
import type { Checkout } from '../git/run.ts';
import { mergeSides, removeEmptyParents, type Sides } from './accept.ts';

// A receipt holds the user's files before and after one write: a line of JSON, then the contents that it sizes.

const Content = z.object({ kind: z.enum(['file', 'executable', 'link']), size: z.number() }).optional();
const Header = z.object({
  offshoot: z.literal('receipt'),
  version: z.literal(VERSION),
  files: z.array(z.object({ path: z.string(), before: Content, after: Content })),
});

export async function saveReceipt(file: string, root: string, changes: FileChange[]): Promise<void> {
  const sized = (state?: FileState): z.infer<typeof Content> => state && { kind: state.kind, size: state.bytes.length };
  const header: z.infer<typeof Header> = {
    offshoot: 'receipt',
    version: VERSION,
    files: changes.map(({ path, before, after }) => ({
      path: shortPath(root, path),
      before: sized(before),
      after: sized(after),
    })),
  };
  const contents = changes.flatMap(({ before, after }) => [before?.bytes ?? [], after?.bytes ?? []].flat());
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await writeFile(`${file}.tmp`, Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), ...contents]));
  await rename(`${file}.tmp`, file);
}

/** The change that takes a receipt's write back. */
export async function reversalOf(file: string): Promise<Sides[]> {
  if (!statIfPresent(file)) throw new Refusal(`The record of that accept, ${file}, has been deleted.`);
  const bytes = await readFile(file);
  let at = bytes.indexOf('\n') + 1;
  const header = JSON.parse(bytes.toString('utf8', 0, at));
  checkVersion(file, header);
  const { files } = Header.parse(header);
  const take = (content: z.infer<typeof Content>): FileState | undefined => {
    if (!content) return undefined;
    at += content.size;
    if (at > bytes.length) throw new Refusal(`The record of that accept, ${file}, is damaged.`);
    return { kind: content.kind, bytes: bytes.subarray(at - content.size, at) };
  };
  return files.map(({ path, before, after }) => ({ path, head: take(before), base: take(after) }));
}

/**
 * Takes back however much of a write was made before a crash, keeping what the user has done since.
 * Gives the files in which that is not possible.
 */
export async function rollBack(file: string, checkout: Checkout, store: FileStore): Promise<string[]> {
  const { root } = checkout;
  const all = await reversalOf(file);
  for (const folder of new Set(all.map(({ path }) => dirname(join(root, path))))) {
    for (const name of (await readdir(folder).catch(() => [])).filter(isDraft)) await rm(join(folder, name));
  }
  const written: Sides[] = [];
  for (const sides of all) {
    if (!sameState(await store.read(join(root, sides.path)), sides.head)) written.push(sides);
    else if (!sides.head) await removeEmptyParents(root, join(root, sides.path));
  }
  const { conflicts } = await mergeSides(checkout, store, written);
  const others = written.filter(({ path }) => !conflicts.includes(path));
  if (conflicts.length > 0) await mergeSides(checkout, store, others);
  return conflicts;
}
