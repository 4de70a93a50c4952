import { existsSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';

// Windows looks for a bare name in the working directory first, which holds a repository's or an agent's files.

const usualFolder = (): string => join(process.env.ProgramFiles ?? 'C:\\Program Files', 'Git');

function gitsOnPath(): string[] {
  const folders = (process.env.PATH ?? '').replaceAll('"', '').split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, 'git.exe')).filter(existsSync);
}

export function findGit(): string {
  if (process.platform !== 'win32') return 'git';
  return gitsOnPath()[0] ?? join(usualFolder(), 'cmd', 'git.exe');
}

/** On Windows, the `bash` on PATH is usually WSL's, which sees another file system; Git's own is wanted. */
export function findShell(): string {
  if (process.platform !== 'win32') return 'bash';
  const bashIn = (folder: string): string => join(folder, 'bin', 'bash.exe');
  // Git is in `cmd`, `bin` or `mingw64/bin` of its installation.
  const installations = gitsOnPath().flatMap((git) => ['..', '../..'].map((up) => join(dirname(git), up)));
  const isGits = (folder: string): boolean => existsSync(join(folder, 'cmd', 'git.exe')) && existsSync(bashIn(folder));
  return bashIn(installations.find(isGits) ?? usualFolder());
}
