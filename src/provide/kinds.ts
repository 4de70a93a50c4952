import { existsSync } from 'node:fs';
import { join } from 'node:path';

export const isVenv = (folder: string): boolean => existsSync(join(folder, 'pyvenv.cfg'));

export const isInNodeModules = (path: string): boolean => /(^|\/)node_modules(\/|$)/.test(path);

/** What Yarn's Plug'n'Play installs beside its `.pnp.cjs`. Git names `.yarn` itself if it ignores all that is in it. */
const OF_PNP = /(?<=^|\/)(\.pnp\.(cjs|loader\.mjs|data\.json)|\.yarn(\/(cache|unplugged|install-state\.gz)(\/.*)?)?)$/;

/** `path` is from `root`, with forward slashes. */
export function isDependency(root: string, path: string): boolean {
  const isOfPnp = OF_PNP.test(path) && existsSync(join(root, path.replace(OF_PNP, '.pnp.cjs')));
  return isOfPnp || isInNodeModules(path) || isVenv(join(root, path));
}
