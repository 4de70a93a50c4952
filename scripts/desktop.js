import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { hasDisplay } from '../test/rig/environment.js';
import { profileArgs } from './profile.js';
import { findOnPath, isProgram, Problem, run } from './programs.js';
import { CACHE, readJson } from './project.js';

const MAC_COMMAND = '/Applications/Visual Studio Code.app/Contents/Resources/app/bin/code';

/** The editor that OFFSHOOT_EDITOR insists on, if any. */
export function forcedEditor() {
  const name = process.env.OFFSHOOT_EDITOR || undefined;
  if ([undefined, 'desktop', 'code-server'].includes(name)) return name;
  throw new Problem(`OFFSHOOT_EDITOR must be "desktop" or "code-server", not "${name}".`);
}

/** The `code` command of an installed VS Code that can open a window here. */
export function findDesktop() {
  const command = findOnPath('code') ?? [MAC_COMMAND].find(isProgram);
  // In a remote terminal, `code` only talks to the window that is already open.
  return hasDisplay() && !command?.includes('remote-cli') ? command : undefined;
}

/** Downloads, once, the oldest VS Code that the manifest allows. code-server covers a newer one. */
export async function downloadDesktop() {
  if (!hasDisplay() && !findOnPath('xvfb-run')) throw new Problem('Desktop VS Code needs a display or xvfb-run.');
  const { downloadAndUnzipVSCode } = await import('@vscode/test-electron');
  const version = readJson('package.json').engines.vscode.replace('^', '');
  try {
    return await downloadAndUnzipVSCode({ version, cachePath: join(CACHE, 'vscode') });
  } catch (error) {
    throw new Problem(`Desktop VS Code could not be downloaded: ${error.message}`);
  }
}

/** Opens `folder` in an instance of its own, and resolves when the window closes. */
export async function openDesktop(program, { folder, profile, env, vsix, isolated }) {
  const command = [program, ...profileArgs(profile), ...(process.getuid?.() === 0 ? ['--no-sandbox'] : [])];
  await run([...command, '--install-extension', vsix, '--force'], { env, quiet: true });

  // The command leaves the editor detached, but the editor notes its pid in the profile.
  const lock = join(profile, 'data', 'code.lock');
  rmSync(lock, { force: true });
  process.prependListener('exit', () => {
    try {
      const pid = Number(readFileSync(lock, 'utf8'));
      if (pid > 0) process.kill(pid);
    } catch {
      // It has already closed.
    }
  });
  const flags = isolated ? ['--disable-workspace-trust', '--use-inmemory-secretstorage'] : [];
  await run([...command, ...flags, '--new-window', '--wait', folder], { env });
}
