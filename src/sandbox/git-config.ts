import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Repository } from '../git/repository.ts';
import { configHomesOf } from './credentials.ts';

// These read git's files as text: starting git for each command would cost more than the sandbox does.

/** The pattern of a whole setting, which may follow its section's header and go on over several lines. */
const setting = (name: string): RegExp =>
  new RegExp(String.raw`^([ \t]*(?:\[.*\][ \t]*)?)${name}[ \t]*=((?:.*\\\r?\n)*.*)`, 'gim');

const SECRET_SETTING = setting(String.raw`(?:extraheader|helper|[\w-]*(?:token|pass|password|secret|apikey))`);
const LOGIN_IN_URL = /(?<=https?:\/\/)[^\s/"]+@|(?<=:\/\/[^\s/:@"]*):[^\s/"]+(?=@)/gi;

export function withoutTokens(config: string): string {
  return config.replace(SECRET_SETTING, '$1').replace(LOGIN_IN_URL, '');
}

export function readConfig(file: string): string {
  return existsSync(file) && statSync(file).isFile() ? readFileSync(file, 'utf8') : '';
}

function pathsIn(file: string, name: string, from: string, home: string): string[] {
  return [...readConfig(file).matchAll(setting(name))].map(([, , text = '']) => {
    const value = text.match(/^\s*"(.*?)"/)?.[1] ?? text.replace(/[#;].*/, '').trim();
    return value.startsWith('~/') ? join(home, value.slice(2)) : resolve(from, value);
  });
}

/** The git directories under a `modules` or `worktrees` folder. A submodule's name may hold slashes. */
export function gitDirsIn(folder: string): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(folder, name))
    .flatMap((dir) => (existsSync(join(dir, 'HEAD')) ? [dir, ...gitDirsIn(join(dir, 'modules'))] : gitDirsIn(dir)));
}

/** The files that git may read its settings from for these repositories and their submodules, present or not. */
export function gitConfigsOf(repositories: Repository[], home: string): string[] {
  const tops = new Set(repositories.flatMap(({ gitDir, commonDir }) => [gitDir, commonDir]));
  const gitDirs = [...tops].flatMap((dir) => [dir, ...gitDirsIn(join(dir, 'modules'))]);
  const files = new Set([
    '/etc/gitconfig',
    join(home, '.gitconfig'),
    ...configHomesOf(home).map((folder) => join(folder, 'git', 'config')),
    ...gitDirs.flatMap((dir) => [join(dir, 'config'), join(dir, 'config.worktree')]),
  ]);
  // The loop also visits what it adds, and so follows includes of includes.
  for (const file of files) for (const included of pathsIn(file, 'path', dirname(file), home)) files.add(included);
  return [...files];
}

export function hooksFoldersOf({ root, commonDir }: Repository, gitConfigs: string[], home: string): string[] {
  return [join(commonDir, 'hooks'), ...gitConfigs.flatMap((file) => pathsIn(file, 'hooksPath', root, home))];
}
