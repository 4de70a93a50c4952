import assert from 'node:assert/strict';
import * as childProcess from 'node:child_process';
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, win32 } from 'node:path';
import { buildSync } from 'esbuild';

const require = createRequire(import.meta.url);

/** A real module that takes the system for Windows, with `modules` in place of Node's own. */
function onWindows(file, modules, env = process.env) {
  const entryPoints = [join(import.meta.dirname, '../../src', file)];
  const { outputFiles } = buildSync({
    entryPoints,
    bundle: true,
    platform: 'node',
    packages: 'external',
    write: false,
  });
  const module = {};
  const fake = Object.create(process, { platform: { value: 'win32' }, env: { value: env } });
  new Function('module', 'require', 'process', outputFiles[0].text)(
    module,
    (name) => modules[name] ?? require(name),
    fake,
  );
  return module.exports;
}

describe('on Windows', () => {
  let folder;
  beforeEach(() => {
    folder = fs.mkdtempSync(join(tmpdir(), 'offshoot-windows-'));
  });
  afterEach(() => fs.rmSync(folder, { recursive: true, force: true }));

  it('names files with forward slashes, whatever the case of the drive', () => {
    const { shortPath } = onWindows('files/paths.ts', { 'node:path': win32 });
    assert.equal(shortPath('C:\\app', 'c:\\App\\src\\a.ts'), 'src/a.ts');
    for (const outside of ['C:\\app2\\a.ts', 'D:\\app\\a.ts', '\\\\server\\app\\a.ts'])
      assert.equal(shortPath('C:\\app', outside), outside);
  });

  it('matches path rules that name a drive', () => {
    const { pathMatcher } = onWindows('permissions/path-patterns.ts', {
      'node:path': win32,
      'node:fs': { realpathSync: { native: (path) => path } },
    });
    const anchors = { project: 'C:\\app', home: 'C:\\Users\\me' };
    for (const pattern of ['//d/keys/**', 'd:/keys/*.pem']) {
      const matches = pathMatcher([{ pattern, base: anchors.project }], anchors, 'wide');
      assert.ok(matches('D:\\Keys\\a.pem'), pattern);
      assert.ok(!matches('C:\\keys\\a.pem'), pattern);
    }
  });

  it("takes git and bash from git's installation, and never from the working directory", () => {
    const files = ['git.exe', 'bin\\git.exe', 'C:\\Windows\\System32\\bash.exe'].concat(
      ['cmd\\git.exe', 'mingw64\\bin\\git.exe', 'bin\\bash.exe'].map((name) => `D:\\My Git\\${name}`),
    );
    const found = (PATH) => {
      const modules = { 'node:path': win32, 'node:fs': { existsSync: (path) => files.includes(path) } };
      const { findGit, findShell } = onWindows('git/program.ts', modules, { PATH, ProgramFiles: 'E:\\Programs' });
      return [findGit(), findShell()];
    };
    const others = '.;;bin;C:\\Windows\\System32';
    for (const each of ['D:\\My Git\\cmd', 'D:\\My Git\\mingw64\\bin'])
      assert.deepEqual(found(`${others};"${each}"`), [`${each}\\git.exe`, 'D:\\My Git\\bin\\bash.exe']);
    assert.deepEqual(found(others), ['E:\\Programs\\Git\\cmd\\git.exe', 'E:\\Programs\\Git\\bin\\bash.exe']);
  });

  it('starts git by its whole path, with a prefix that has git make the folder', async () => {
    const started = [];
    const simpleGit = ({ binary, errors }) => ({
      env: () => ({
        outputHandler: () => ({
          raw(args) {
            started.push([binary, ...args]);
            errors(undefined, { stdOut: [], stdErr: [], exitCode: 0 });
          },
        }),
      }),
    });
    const { readEntries } = onWindows(
      'git/trees.ts',
      {
        'node:path': win32,
        'node:fs': { existsSync: () => true, lstatSync: () => ({ isDirectory: () => true }) },
        'node:fs/promises': { mkdtemp: async () => 'C:\\Temp\\x', rm: async () => {} },
        'simple-git': { simpleGit },
      },
      { PATH: 'C:\\Git\\cmd' },
    );
    await readEntries({ root: 'C:\\app' }, [{ path: 'src/a.ts', blob: { mode: '100644', oid: '1' } }]);
    assert.equal(started.at(-1)[0], 'C:\\Git\\cmd\\git.exe');
    assert.equal(started.at(-1).at(-1), '--prefix=C:\\Temp\\x\\files/');
  });

  it('gives Git Bash a long command with its backslashes', async () => {
    // What Git Bash does to its arguments. A group of its own is what it gives a shell that Node has started.
    const spawn = (shell, args, options) =>
      childProcess.spawn(
        shell,
        args.map((arg) => arg.replaceAll('\\\\', '\\').slice(0, 8186)),
        { ...options, detached: true },
      );
    const { runCommand } = onWindows('tools/shell.ts', { 'node:child_process': { spawn } });
    const text = `a\\\\b${'x'.repeat(9000)}`;
    const place = { shell: 'bash', cwd: folder, outputDir: folder, env: { PATH: process.env.PATH } };
    const result = await runCommand(place, `printf %s '${text}' "$OFFSHOOT_SCRIPT" $#; exit 3`, {
      timeoutMs: 10_000,
      signal: new AbortController().signal,
    });
    assert.deepEqual(result, { output: `${text}0`, end: { exitCode: 3 } });
  });

  it('empties a worktree that cannot be moved because a terminal is in it', async () => {
    const path = join(folder, 'worktrees', 'one');
    fs.mkdirSync(join(path, 'src'), { recursive: true });
    const remove = (code) => {
      const renameSync = () => {
        throw Object.assign(new Error(code), { code });
      };
      const { removeWorktree } = onWindows('git/worktree.ts', { 'node:fs': { ...fs, renameSync } });
      return removeWorktree({ commonDir: join(folder, '.git') }, path);
    };
    await assert.rejects(remove('EIO'), /EIO/);
    await remove('EBUSY');
    assert.deepEqual(fs.readdirSync(path), []);
  });
});
