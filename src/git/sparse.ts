import { join } from 'node:path';
import { statIfPresent } from '../files/store.ts';
import { type Checkout, gitFields } from './run.ts';

/** Starts no process. */
export function mayBeSparse({ gitDir }: Checkout): boolean {
  return !!gitDir && !!statIfPresent(join(gitDir, 'info', 'sparse-checkout'));
}

/** Those of `paths` that are absent only because a sparse checkout leaves them out. The user has not deleted them. */
export async function notCheckedOut(checkout: Checkout, paths: string[]): Promise<Set<string>> {
  const absent = mayBeSparse(checkout) ? paths.filter((path) => !statIfPresent(join(checkout.root, path))) : [];
  if (absent.length === 0) return new Set();
  const rows = new Set(await gitFields(checkout, ['ls-files', '-z', '-t']));
  return new Set(absent.filter((path) => rows.has(`S ${path}`)));
}
