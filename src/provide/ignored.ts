import { dirname } from 'node:path/posix';
import { giveWay } from '../agent/turns.ts';
import { type Checkout, gitFields } from '../git/run.ts';
import { submodulesOf } from '../git/submodules.ts';

/** What git ignores in a checkout and its submodules. A folder that is ignored whole is not looked into. */
export async function ignoredIn(checkout: Required<Checkout>, signal: AbortSignal): Promise<string[]> {
  const listing = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  const own = await gitFields(checkout, listing, { signal });
  let paths = own.map((path) => (path.endsWith('/') ? path.slice(0, -1) : path));
  for (const submodule of await submodulesOf(checkout)) {
    const inside = await ignoredIn(submodule, signal);
    paths = paths.concat(inside.map((path) => `${submodule.path}/${path}`));
  }
  return paths;
}

/** Those of `paths` that pass `test` and are not inside another that does. The list may be long, so this pauses. */
export async function outermost(paths: string[], test: (path: string) => boolean): Promise<string[]> {
  const found = new Set<string>();
  const isCovered = (path: string): boolean => path !== '.' && (found.has(path) || isCovered(dirname(path)));
  for (const path of paths.toSorted()) {
    await giveWay();
    if (!isCovered(path) && test(path)) found.add(path);
  }
  return [...found];
}
