import { spawn } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { constants as os } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const WINDOWS = process.platform === 'win32';
const GRACE_MS = 3000;

/** A failure whose message says it all, so that no stack is shown. */
export class Problem extends Error {}

export function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The full path of the first of `names` that is on PATH. */
export function findOnPath(...names) {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  const files = WINDOWS ? names.flatMap((name) => [`${name}.exe`, `${name}.cmd`, `${name}.bat`]) : names;
  return files.flatMap((file) => folders.map((folder) => resolve(join(folder, file)))).find(isProgram);
}

/** Spawns `[program, ...args]`. Windows runs a batch file only through its shell. */
function start([program, ...args], options) {
  if (!WINDOWS || !/\.(cmd|bat)$/i.test(program)) return spawn(program, args, options);
  return spawn([program, ...args].map((word) => `"${word}"`).join(' '), { ...options, shell: true });
}

/** Runs a command to its end and throws if it fails. With `quiet`, its output is shown only in that error. */
export function run(command, { quiet, ...options } = {}) {
  const child = start(command, { stdio: quiet ? ['ignore', 'pipe', 'pipe'] : 'inherit', ...options });
  const output = collectOutput(child);
  const stop = () => child.kill();
  process.prependListener('exit', stop);
  return new Promise((resolve, reject) => {
    const fail = (reason) => reject(new Problem(`${command.join(' ')}: ${reason}\n${output()}`.trim()));
    child.on('error', (error) => fail(error.message));
    child.on('close', (code, signal) => (code === 0 ? resolve() : fail(`ended with ${signal ?? `status ${code}`}`)));
  }).finally(() => process.off('exit', stop));
}

function collectOutput(child) {
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text) => {
      output = (output + text).slice(-20_000);
    });
  }
  return () => output;
}

/** Starts a command in a process group of its own, which ends on `stop()` or when this process exits. */
export function startGroup(command, options) {
  const child = start(command, { ...options, stdio: ['ignore', 'pipe', 'pipe'], detached: !WINDOWS });
  const signal = (name) => {
    try {
      if (WINDOWS) return child.exitCode === null && child.kill(name);
      return process.kill(-child.pid, name);
    } catch {
      return false;
    }
  };
  const kill = () => signal('SIGKILL');
  // First, so that nothing writes to the scratch folders while they are removed.
  process.prependListener('exit', kill);
  exitOnSignals();

  let stopped;
  const stop = async (graceMs) => {
    signal('SIGTERM');
    const deadline = Date.now() + graceMs;
    while (signal(0) && Date.now() < deadline) await sleep(50);
    kill();
    process.off('exit', kill);
  };
  const group = {
    output: collectOutput(child),
    running: true,
    stop: (graceMs = GRACE_MS) => (stopped ??= stop(graceMs)),
  };
  group.ended = new Promise((resolve) => child.on('exit', resolve).on('error', resolve)).then(() => {
    group.running = false;
  });
  return group;
}

const exitOnSignal = (name) => process.exit(128 + os.signals[name]);

/** Node skips 'exit' listeners when a signal ends it, and those are what clean up. */
function exitOnSignals() {
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.off(name, exitOnSignal).on(name, exitOnSignal);
}

/** Runs the body of an npm command. */
export async function main(body) {
  exitOnSignals();
  try {
    await body();
  } catch (error) {
    console.error(error instanceof Problem ? error.message : error);
    process.exit(1);
  }
}
