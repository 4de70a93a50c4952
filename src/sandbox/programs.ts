import { accessSync, chmodSync, constants, existsSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';

/** Absolute paths, found once, so that nothing that a command later puts on the PATH can take their place. */
export type Programs =
  | { platform: 'darwin'; bash: string }
  | { platform: 'linux'; bash: string; bwrap: string; socat: string; seccomp: string };

const INSTALL = 'Install the bubblewrap and socat packages, for example with "sudo apt install bubblewrap socat".';

export function findPrograms(distDir: string): Programs {
  if (process.platform === 'darwin') return { platform: 'darwin', bash: '/bin/bash' };
  return {
    platform: 'linux',
    bash: find('bash', 'Install bash.'),
    bwrap: find('bwrap', INSTALL),
    socat: find('socat', INSTALL),
    seccomp: seccompHelperIn(distDir),
  };
}

function find(name: string, advice: string): string {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);
  const found = folders.map((folder) => join(folder, name)).find(isExecutable);
  if (!found) throw new Refusal(`${name} was not found. ${advice}`);
  return found;
}

/** Without it the library would go on, with Unix sockets such as Docker's left open. */
function seccompHelperIn(distDir: string): string {
  const path = join(distDir, `apply-seccomp-${process.arch}`);
  if (!existsSync(path)) {
    throw new Refusal(`The seccomp helper ${path} is missing. Reinstall Offshoot, which has it for x64 and arm64.`);
  }
  // Installing a .vsix may lose the executable bit.
  if (!isExecutable(path)) chmodSync(path, 0o755);
  return path;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
