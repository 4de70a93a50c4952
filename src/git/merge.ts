import { readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { git, nulTerminated, runGit } from './run.ts';
import { withScratch } from './scratch.ts';

interface Sides {
  base: Buffer;
  ours: Buffer;
  theirs: Buffer;
}

/** A batch takes three processes. */
const MIN_BATCH = 6;
const MAX_BATCHED_BYTES = 2 ** 20;
const STAGES = ['base', 'ours', 'theirs'] as const;
const MARKER = '<'.repeat(7);
/** The plain text merge, whatever the user's own attributes say. */
const ATTRIBUTES = '* merge conflict-marker-size=7 -text -filter -ident !eol !working-tree-encoding\n';

let gathering: { all: Sides[]; merged: Promise<Buffer[] | undefined> } | undefined;

/** Git's own three-way merge of one text file; nothing if it conflicts. Those asked for together share processes. */
export async function mergeBytes(sides: Sides): Promise<Buffer | undefined> {
  // A batch tells a conflict only by its markers, and does not tell of binary content at all.
  const isOrdinary = (bytes: Buffer): boolean =>
    bytes.length <= MAX_BATCHED_BYTES && !bytes.includes(0) && !bytes.includes(MARKER);
  if (!Object.values(sides).every(isOrdinary)) return mergeOne(sides);
  if (!gathering) {
    const all: Sides[] = [];
    const merged = nextTick().then(() => {
      gathering = undefined;
      return all.length < MIN_BATCH ? undefined : mergeMany(all);
    });
    gathering = { all, merged };
  }
  const at = gathering.all.push(sides) - 1;
  const merged = (await gathering.merged)?.[at];
  if (!merged) return mergeOne(sides);
  return merged.includes(MARKER) ? undefined : merged;
}

function mergeOne(sides: Sides): Promise<Buffer | undefined> {
  return withScratch(async (scratch) => {
    await Promise.all(Object.entries(sides).map(([name, bytes]) => writeFile(join(scratch, name), bytes)));
    // The exit code is the number of conflicts, or 255 for content that git takes to be binary.
    const args = ['merge-file', '--stdout', '--quiet', 'ours', 'base', 'theirs'];
    const { stdout, exitCode } = await runGit({ root: scratch }, args, { accept: (code) => code > 0 });
    return exitCode === 0 ? stdout : undefined;
  });
}

/** Stages the files as unmerged in a repository of their own, where `git checkout` merges them as `merge-file` would. */
function mergeMany(all: Sides[]): Promise<Buffer[]> {
  return withScratch(async (root) => {
    const checkout = { root, gitDir: join(root, '.git') };
    for (const name of ['objects', 'refs', 'info']) await mkdir(join(checkout.gitDir, name), { recursive: true });
    await writeFile(join(checkout.gitDir, 'HEAD'), 'ref: refs/heads/unborn\n');
    await writeFile(join(checkout.gitDir, 'info', 'attributes'), ATTRIBUTES);
    const blobs = all
      .flatMap((sides) => STAGES.map((stage) => sides[stage]))
      .flatMap((bytes) => [
        Buffer.from(`blob\nmark :1\ndata ${bytes.length}\n`),
        bytes,
        Buffer.from('\nget-mark :1\n'),
      ]);
    const config = { 'core.compression': '0', 'core.fsync': 'none', 'fastimport.unpackLimit': '0' };
    const oids = await git(checkout, ['fast-import', '--quiet', '--depth=0'], { input: Buffer.concat(blobs), config });
    const rows = oids.split('\n').map((oid, at) => `100644 ${oid} ${(at % 3) + 1}\t${Math.floor(at / 3)}`);
    await git(checkout, ['update-index', '-z', '--index-info'], { input: nulTerminated(rows) });
    await git(checkout, ['checkout', '--quiet', '--conflict=merge', '--', '.'], { config });
    return all.map((_, at) => readFileSync(join(root, String(at))));
  });
}
