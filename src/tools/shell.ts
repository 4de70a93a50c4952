import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { codeOf, Refusal } from '../agent/refusal.ts';
import type { Launch } from '../sandbox/protocol.ts';
import { sandboxEnvironment } from './environment.ts';
import { abridged, MAX_OUTPUT_CHARS, newOutputFile } from './output.ts';
import type { ShellPlace } from './place.ts';

export const MAX_COMMAND_OUTPUT_BYTES = 50 * 2 ** 20;
const GRACE_MS = 500;

/**
 * A process that has left the command's group still carries its mark, which Linux lets the watcher see. The watcher
 * is outside any sandbox, so it takes its programs from the system's PATH, where a command can plant none.
 */
const KILL_STRAYS =
  'kill -KILL $(command -p grep -lszx "OFFSHOOT_COMMAND=$2" /proc/[0-9]*/environ | command -p cut -d/ -f3)';

/**
 * The shell's stdin is a lifeline: a watcher waits for it to close, then kills all that the command started.
 * The kernel closes it when this process dies, however it dies, so no command outlives its agent.
 * The watcher leaves the working directory, which Windows could not move or delete while it is there.
 */
const WRAPPER = [
  'exec 3<&0 </dev/null 2>&1',
  `{ cd /; read -r -u 3 _; ${KILL_STRAYS}; kill -KILL 0; } >/dev/null 2>&1 & disown`,
  'exec 3<&-',
  'export OFFSHOOT_COMMAND=$2',
  'eval "set --; $1"',
].join('; ');

type CommandPlace = Omit<ShellPlace, 'gate'>;
type Start = Pick<CommandPlace, 'cwd' | 'env'> & { script: string };

interface CommandOptions {
  timeoutMs: number;
  signal: AbortSignal;
  launch?: Launch;
  /** Gets all of the output, as it comes. */
  logFile?: string;
}

export interface CommandResult {
  output: string;
  end: { exitCode: number } | { signal: string } | 'timeout' | 'flood' | 'stopped';
}

export async function runCommand(
  place: CommandPlace,
  command: string,
  { timeoutMs, signal, launch, logFile }: CommandOptions,
): Promise<CommandResult> {
  signal.throwIfAborted();
  const { script, cwd, env } = launch ? startInSandbox(place, command, launch) : startPlainly(place, command);
  // Bash takes a socket on stdin for a remote login, and would run ~/.bashrc, which may export what was withheld.
  const child = spawn(place.shell, ['--norc', '-c', WRAPPER, 'bash', script, randomUUID()], {
    cwd,
    env: { ...env, GIT_EDITOR: 'true', GIT_TERMINAL_PROMPT: '0', PAGER: 'cat', NO_COLOR: '1' },
    detached: process.platform !== 'win32',
    stdio: ['pipe', 'pipe', 'ignore'],
    windowsHide: true,
  });
  let cutShort: CommandResult['end'] | undefined;
  let fallback: NodeJS.Timeout | undefined;
  const stop = (why: CommandResult['end']): void => {
    cutShort ??= why;
    child.stdin.destroy();
    fallback ??= setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
  };
  const onAbort = (): void => stop('stopped');
  const timer = setTimeout(() => stop('timeout'), timeoutMs);
  signal.addEventListener('abort', onAbort);

  const log = new Log(place.outputDir, logFile);
  child.stdout.on('data', (chunk: Buffer) => log.add(chunk) || stop('flood'));
  const drained = once(child.stdout, 'close');
  try {
    const [exitCode, killedBy] = await once(child, 'exit');
    child.stdin.destroy();
    // A daemon that escaped may hold the pipe open for ever.
    await Promise.race([drained, sleep(GRACE_MS, undefined, { ref: false })]);
    return { output: log.text(), end: cutShort ?? (exitCode === null ? { signal: killedBy } : { exitCode }) };
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    throw new Refusal(`${place.shell} could not be started in ${place.cwd}. Commands need bash (Git Bash on Windows).`);
  } finally {
    clearTimeout(timer);
    clearTimeout(fallback);
    signal.removeEventListener('abort', onAbort);
    child.stdout.destroy();
  }
}

/** Git Bash cuts an argument short at 8 KB and halves its backslashes, but leaves a variable as it is. */
function startPlainly({ cwd, env }: CommandPlace, command: string): Start {
  if (process.platform !== 'win32') return { script: command, cwd, env };
  return { script: 'eval "unset OFFSHOOT_SCRIPT; $OFFSHOOT_SCRIPT"', cwd, env: { ...env, OFFSHOOT_SCRIPT: command } };
}

/** What runs outside starts in `/`, where no relative entry of PATH or the like leads to a file of the agent's. */
function startInSandbox(place: CommandPlace, command: string, launch: Launch): Start {
  const env = {
    ...sandboxEnvironment(place.env, launch.isBare),
    ...launch.env,
    OFFSHOOT_CWD: place.cwd,
    OFFSHOOT_SCRIPT: command,
  };
  return { script: launch.script, cwd: '/', env };
}

/** A command's output in bounded memory: its two ends, and the whole in a file once it is long. */
class Log {
  #start = Buffer.alloc(0);
  #end = Buffer.alloc(0);
  #bytes = 0;
  #file: string | undefined;

  constructor(
    private readonly outputDir: string,
    file?: string,
  ) {
    this.#file = file;
  }

  /** False once no more can be kept. */
  add(chunk: Buffer): boolean {
    if (this.#bytes > MAX_COMMAND_OUTPUT_BYTES) return false;
    this.#bytes += chunk.length;
    if (this.#start.length <= MAX_OUTPUT_CHARS) this.#start = Buffer.concat([this.#start, chunk]);
    this.#end = Buffer.concat([this.#end, chunk]).subarray(-MAX_OUTPUT_CHARS);
    if (this.#bytes <= MAX_OUTPUT_CHARS && !this.#file) return true;
    try {
      const unwritten = this.#file ? chunk : this.#start;
      this.#file ??= newOutputFile(this.outputDir);
      appendFileSync(this.#file, unwritten);
      return true;
    } catch {
      return false;
    }
  }

  text(): string {
    const plain = (bytes: Buffer): string => stripVTControlCharacters(bytes.toString());
    if (!this.#file || this.#bytes <= MAX_OUTPUT_CHARS) return plain(this.#end);
    // Halved in bytes, as they were counted: halves in characters could overlap.
    const half = MAX_OUTPUT_CHARS / 2;
    return abridged(plain(this.#start.subarray(0, half)), plain(this.#end.subarray(-half)), this.#file);
  }
}
