// The commands run on a fresh clone, so nothing that they import before `setUp` may import a dependency.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findOnPath, run } from './programs.js';

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
export const CACHE = join(ROOT, '.cache');
export const VSIX = join(ROOT, 'offshoot.vsix');

export const readJson = (...path) => JSON.parse(readFileSync(join(ROOT, ...path), 'utf8'));

/** The command for a program that a dependency provides, with no shell shim in between. */
export function tool(dependency, name) {
  const { bin } = readJson('node_modules', dependency, 'package.json');
  return [process.execPath, join(ROOT, 'node_modules', dependency, bin[name])];
}

// Versions are compared, not dates: npm writes the lock file after node_modules, and git touches it at will.
function isInstalled() {
  if (!existsSync(join(ROOT, 'node_modules', '.package-lock.json'))) return false;
  const installed = readJson('node_modules', '.package-lock.json').packages;
  return Object.entries(readJson('package-lock.json').packages).every(([path, { version, optional }]) =>
    installed[path] ? installed[path].version === version : optional || path === '',
  );
}

export async function setUp() {
  if (isInstalled()) return;
  console.log('Installing dependencies.');
  await run([findOnPath('npm') ?? 'npm', 'ci', '--include=dev', '--no-audit', '--no-fund'], { cwd: ROOT });
}

export const build = () => run([process.execPath, 'esbuild.mjs'], { cwd: ROOT });

/** Packs what was last built. With no repository URL to resolve them against, the README's links stay relative. */
export function pack() {
  const flags = ['--no-dependencies', '--allow-missing-repository', '--no-rewrite-relative-links'];
  return run([...tool('@vscode/vsce', 'vsce'), 'package', ...flags, '--out', VSIX], { cwd: ROOT, quiet: true });
}

export async function makePackage() {
  await setUp();
  await build();
  await pack();
}
