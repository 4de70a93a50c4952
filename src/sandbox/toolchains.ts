import { existsSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { isInside, realPath } from '../files/paths.ts';
import { readFromDisk } from '../files/store.ts';

const MAX_CONFIG_BYTES = 2 ** 16;

/** The folders of programs, from the PATH and from `others`, that lie in `top`, with the libraries beside them. */
export function toolchainsIn(top: string, others: string[] = []): string[] {
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...others]
    .flatMap((folder) => (isAbsolute(folder) ? resolve(folder) : []))
    .filter((folder) => isInside(top, folder) && folder !== top);
  // `~/bin` and `~/.local/bin` have all sorts of things beside them.
  const isShared = (folder: string): boolean => [top, join(top, '.local')].includes(dirname(folder));
  const found = [...new Set(folders.map((folder) => (isShared(folder) ? folder : dirname(folder))))].filter(existsSync);
  // Mounted in the private `/tmp`, a link would show its target under a second name, where no secret is hidden.
  return top === '/tmp' ? found.filter((folder) => realPath(folder) === folder) : found;
}

/** Where the Pythons are that the projects' environments were made from. An agent may have written what names them. */
export function pythonsOf(projects: string[]): string[] {
  const configs = projects.flatMap((project) => ['.venv', 'venv'].map((name) => join(project, name, 'pyvenv.cfg')));
  return configs.flatMap((config) => {
    try {
      const home = /^home *= *(\/.*)/m.exec(String(readFromDisk(config, MAX_CONFIG_BYTES)?.bytes))?.[1];
      const folder = home && realPath(home);
      // What is beside it is shown too, so a folder that an agent writes, such as the project's own, must not pass.
      return folder && basename(folder) === 'bin' && existsSync(join(folder, 'python3')) ? folder : [];
    } catch {
      return [];
    }
  });
}
