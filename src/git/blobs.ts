import { type Checkout, gitFields } from './run.ts';
import type { Blob } from './trees.ts';

/** Few enough for any command line. With more, the whole commit is listed. */
const MAX_PATHSPECS = 100;

export function sameBlob(a: Blob | undefined, b: Blob | undefined): boolean {
  return a?.oid === b?.oid && a?.mode === b?.mode;
}

/** The files and submodules that a commit has at or below `paths`, and perhaps others. */
export async function blobsAt(checkout: Checkout, commit: string, paths: string[]): Promise<Map<string, Blob>> {
  const chosen = paths.length > MAX_PATHSPECS ? [] : paths.map((path) => `:(literal)${path}`);
  const rows = await gitFields(checkout, ['ls-tree', '-r', '-z', commit, '--', ...chosen]);
  return new Map(
    rows.map((row) => {
      const tab = row.indexOf('\t');
      const [mode = '', , oid = ''] = row.slice(0, tab).split(' ');
      return [row.slice(tab + 1), { mode, oid }];
    }),
  );
}
