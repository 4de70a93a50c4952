import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { scrubbedEnv } from './environment.js';

const IDENTITY = ['-c', 'user.name=Offshoot Test', '-c', 'user.email=test@example.invalid'];
const folders = [];
let gitHome;

process.on('exit', () => {
  for (const folder of folders) {
    try {
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    } catch (error) {
      console.warn(`Could not remove ${folder}: ${error.message}`);
    }
  }
});

/** A new empty folder, by its real path, that is removed when this process exits. */
export function scratch() {
  const folder = realpathSync.native(mkdtempSync(join(tmpdir(), 'offshoot-')));
  folders.push(folder);
  return folder;
}

/** A workspace's storage folder, beside none of the test's other files: the sandbox hides all that is beside it. */
export function scratchStorage() {
  const folder = join(scratch(), 'storage', 'workspace');
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** Runs git with none of the caller's configuration, and returns its trimmed output. Throws if git fails. */
export function git(cwd, ...args) {
  gitHome ??= scratch();
  const options = { cwd, env: scrubbedEnv(gitHome), encoding: 'utf8', stdio: 'pipe', maxBuffer: Infinity };
  return execFileSync('git', [...IDENTITY, ...args], options).trim();
}

/** Writes `{ 'relative/path': stringOrBuffer }` under `dir`. */
export function put(dir, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}

/** A scratch repository whose branch `main` has one commit, of `files`. */
export function makeRepository(files = {}) {
  const dir = scratch();
  git(dir, 'init', '-b', 'main');
  put(dir, files);
  git(dir, 'add', '-A');
  git(dir, 'commit', '--allow-empty', '-m', 'Initial commit');
  return dir;
}
