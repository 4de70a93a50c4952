import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { type Accepted, readSides } from '../changes/accept.ts';
import { checkVersion, VERSION } from '../files/format.ts';
import { type FileState, statIfPresent } from '../files/store.ts';
import { decodeFile, encodeExactly, isBinary, mainEol, readText } from '../files/text.ts';
import type { ChangedFile } from '../git/trees.ts';
import { runDirOf } from '../runs/places.ts';
import type { Platform } from '../session/platform.ts';
import { keepEols } from '../tools/replace.ts';
import { digest } from '../tools/text-file.ts';
import type { Accepts } from './accepts.ts';
import { chosenFiles, type Proposals } from './proposals.ts';

// A merge by hand is made in copies, so the user's file changes only when it is accepted, and as any accept does.

const Start = z.object({
  id: z.string(),
  path: z.string(),
  proposedOid: z.string().optional(),
  encoding: z.string(),
  kind: z.enum(['file', 'executable']),
  /** The kind that the result takes. */
  mergedKind: z.enum(['file', 'executable']),
});

interface Parts {
  platform: Platform;
  proposals: Proposals;
  accepts: Accepts;
}

export type MergeFiles = Record<'base' | 'yours' | 'proposal' | 'result', string>;

/** The folder of the merge that a file is part of, if it is. */
export function mergeFolderOf(file: string): string | undefined {
  const folder = dirname(dirname(file));
  return basename(folder).startsWith('offshoot-merge-') ? folder : undefined;
}

async function startOf(folder: string): Promise<z.infer<typeof Start>> {
  const file = join(folder, 'start.json');
  const start: unknown = JSON.parse(await readFile(file, 'utf8'));
  checkVersion(file, start);
  return Start.parse(start);
}

/** Writes the four texts of a merge editor. A result that was begun on the same texts is kept. */
export function beginMerge({ proposals, platform }: Parts, id: string, path: string): Promise<MergeFiles> {
  return proposals.withPending(id, async (found) => {
    const { repository } = found.placement;
    const [file] = chosenFiles(found, [path]) as [ChangedFile];
    const [{ base, head } = {}] = await readSides(repository, [file]);
    const absolute = join(repository.root, file.path);
    const mine = await platform.store.read(absolute);
    const isText = (state?: FileState): boolean => !state || (state.kind !== 'link' && !isBinary(state.bytes));
    if (!mine || !head || ![base, head, mine].every(isText)) {
      throw new Refusal(
        `${path} is binary, a link or deleted on one side, so it cannot be merged line by line. Reject it, or redo the proposal.`,
      );
    }
    const { encoding, text, exact } = await readText(mine.bytes, await platform.store.encodingOf(absolute));
    if (!exact) throw new Refusal(`${path} is not valid ${encoding}. Set files.encoding to its real encoding.`);

    const name = digest({ kind: 'file', bytes: Buffer.from(JSON.stringify([file, digest(mine)])) }).replace(/\W/g, '');
    const folder = join(runDirOf(platform, id), `offshoot-merge-${name.slice(0, 10)}`);
    const texts: MergeFiles = {
      base: base ? await decodeFile(base.bytes, encoding) : '',
      yours: text,
      proposal: await decodeFile(head.bytes, encoding),
      // The editor starts afresh, with what merges by itself, from a result that has a conflict marker.
      result: `<<<<<<<${mainEol(text) ?? '\n'}${text}`,
    };
    const files = { ...texts };
    const isBegun = statIfPresent(join(folder, 'start.json')) && (await startOf(folder));
    for (const side of Object.keys(texts) as (keyof MergeFiles)[]) {
      files[side] = join(folder, side, basename(path));
      await mkdir(dirname(files[side]), { recursive: true, mode: 0o700 });
      if (!isBegun) await writeFile(files[side], `\ufeff${texts[side]}`);
    }
    const mergedKind = head.kind === base?.kind ? mine.kind : head.kind;
    const start = { id, path: file.path, proposedOid: file.after?.oid, encoding, kind: mine.kind, mergedKind };
    await writeFile(join(folder, 'start.bin'), mine.bytes);
    await writeFile(join(folder, 'start.json'), JSON.stringify({ version: VERSION, ...start }));
    return files;
  });
}

/** Accepts the saved result of the merge in `folder`. */
export async function finishMerge({ accepts }: Parts, folder: string): Promise<Accepted & { id: string }> {
  const { id, path, proposedOid, encoding, kind, mergedKind } = await startOf(folder);
  const mine = await readFile(join(folder, 'start.bin'));
  const result = await decodeFile(await readFile(join(folder, 'result', basename(path))), 'utf8');
  const bytes = await encodeExactly(keepEols(await decodeFile(mine, encoding), result), encoding);
  const sides = { path, base: { kind, bytes: mine }, head: { kind: mergedKind, bytes } };
  return { id, ...(await accepts.acceptMerged(id, sides, proposedOid)) };
}
