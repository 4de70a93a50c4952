import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';

export const isVenv = (folder: string): boolean => existsSync(join(folder, 'pyvenv.cfg'));

export const isInNodeModules = (path: string): boolean => /(^|\/)node_modules(\/|$)/.test(path);

const IN_YARN = ['cache', 'unplugged', 'install-state.gz'];
/** What Yarn's Plug'n'Play installs beside its `.pnp.cjs`. */
const OF_PNP = new RegExp(`(?<=^|/)(\\.pnp\\.(cjs|loader\\.mjs|data\\.json)|\\.yarn/(${IN_YARN.join('|')})(/.*)?)$`);

/** Git names `.yarn` itself while all in it is ignored, but a patch that an agent adds there must be proposed. */
export function installsAt(root: string, path: string): string[] {
  if (basename(path) !== '.yarn') return [path];
  return IN_YARN.map((name) => `${path}/${name}`).filter((each) => existsSync(join(root, each)));
}

/** `path` is from `root`, with forward slashes. */
export function isDependency(root: string, path: string): boolean {
  const isOfPnp = OF_PNP.test(path) && existsSync(join(root, path.replace(OF_PNP, '.pnp.cjs')));
  return isOfPnp || isInNodeModules(path) || isVenv(join(root, path));
}
