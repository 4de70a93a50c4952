import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, delimiter, join, sep } from 'node:path';
import { isInside, realPath } from '../files/paths.ts';
import { noticeOf } from '../git/notices.ts';
import { type Moves, moved, realIfPresent } from './moves.ts';

const COMMANDS = process.platform === 'win32' ? 'Scripts' : 'bin';
const USUAL_VENVS = ['.venv', 'venv'];

/** The variables that keep commands in the worktree. `venvs` are the environments that were copied, from the root. */
export function environmentFor(
  origin: string,
  worktree: string,
  venvs: string[],
  given: NodeJS.ProcessEnv,
): { env: Record<string, string>; notices: string[] } {
  const root = realPath(worktree);
  const moves: Moves = new Map([[origin, root]]);
  for (const venv of venvs) moves.set(realPath(join(origin, venv)), join(root, venv));
  const active = venvs.find((venv) => moved(moves, given.VIRTUAL_ENV ?? '') === join(root, venv));
  /** Environments that are not copied, wherever they are, and so must still be found. */
  const shared = [active ? undefined : given.VIRTUAL_ENV, given.CONDA_PREFIX].filter((path): path is string => !!path);
  // In a repository of dotfiles, every tool of the user's is inside the checkout.
  const home = given.HOME ?? given.USERPROFILE;
  if (home && moved(moves, home)) shared.push(home);

  const env: Record<string, string> = {};
  const repoint = (path: string): string =>
    shared.some((folder) => isInside(folder, path)) ? path : (moved(moves, path) ?? path);
  for (const [name, value = ''] of Object.entries(given)) {
    const repointed = value.split(delimiter).map(repoint).join(delimiter);
    if (repointed !== value) env[name] = repointed;
  }
  const putFirst = (variable: string, folders: string[]): void => {
    // Windows spells it Path.
    const name = Object.keys(given).find((each) => each.toUpperCase() === variable) ?? variable;
    const rest = (env[name] ?? given[name])?.split(delimiter) ?? [];
    env[name] = [...new Set([...folders, ...rest])].filter(Boolean).join(delimiter);
  };

  const venv = active ?? mainVenv(venvs);
  if (venv) {
    env.VIRTUAL_ENV = join(root, venv);
    putFirst('PATH', [join(root, venv, COMMANDS)]);
  }
  const editables = shared.flatMap(editablesIn).filter(({ path }) => moved(moves, path));
  const folders = editables.flatMap(({ importedFrom }) => moved(moves, importedFrom ?? '') ?? []);
  if (folders.length > 0) putFirst('PYTHONPATH', folders);
  const stuck = editables.filter(({ importedFrom }) => !moved(moves, importedFrom ?? '')).map(({ path }) => path);
  const lead = "Python's environment is outside the project, and still imports these from the user's checkout";
  return { env, notices: venv ? [] : noticeOf(lead, stuck) };
}

/** Among several that belong to projects in subfolders, none is the main one. */
function mainVenv(venvs: string[]): string | undefined {
  const atRoot = USUAL_VENVS.find((name) => venvs.includes(name)) ?? venvs.find((path) => !path.includes('/'));
  return atRoot ?? (venvs.length === 1 ? venvs[0] : undefined);
}

interface Editable {
  path: string;
  /** The folder that gives the same import when it is on PYTHONPATH. A package that is renamed on install has none. */
  importedFrom?: string;
}

function editablesIn(prefix: string): Editable[] {
  const pythons = namesIn(join(prefix, 'lib')).filter((name) => /^(python|pypy)\d/.test(name));
  const sites = [join(prefix, 'Lib'), ...pythons.map((name) => join(prefix, 'lib', name))];
  return [...new Set(sites.flatMap((lib) => realIfPresent(join(lib, 'site-packages')) ?? []))]
    .flatMap((site) => namesIn(site).map((name) => join(site, name)))
    .filter((file) => /\.(pth|egg-link)$|^__editable__.*\.py$/.test(basename(file)) && existsSync(file))
    .flatMap((file): Editable[] => {
      const text = readFileSync(file, 'utf8');
      if (!file.endsWith('.py')) return text.split(/\r?\n/).map((path) => ({ path, importedFrom: path }));
      const mapping = /^MAPPING\b.*/m.exec(text)?.[0] ?? '';
      return [...mapping.matchAll(/'([\w.]+)': (['"])(.+?)\2[,}]/g)].map(([, name = '', , spelt = '']) => {
        const path = spelt.replace(/\\(.)/g, '$1');
        const tail = sep + name.replaceAll('.', sep);
        const module = path.replace(/\.py$/, '');
        return { path, importedFrom: module.endsWith(tail) ? module.slice(0, -tail.length) : undefined };
      });
    });
}

const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);
