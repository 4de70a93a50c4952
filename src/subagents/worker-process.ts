import { fork } from 'node:child_process';
import { tmpdir } from 'node:os';
import type { Ending, LoopEvent } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import type { Assignment, FromWorker, HostServices, ToWorker } from './protocol.ts';

const MAX_HEAP_MB = 512;
/** How long a worker has to wind up after Stop. */
const GRACE_MS = 2000;

export interface WorkerOptions {
  script: string;
  env: NodeJS.ProcessEnv;
  assignment: Assignment;
  services: HostServices;
  emit(event: LoopEvent): void;
  signal: AbortSignal;
}

/** Forks a worker and serves it. `ended` resolves once the process is gone, however it went. */
export function startWorker(options: WorkerOptions): { pid?: number; ended: Promise<Ending> } {
  const { services, signal } = options;
  const child = fork(options.script, {
    cwd: tmpdir(),
    // In desktop VS Code, the Node that runs this is Electron.
    env: { ...options.env, ELECTRON_RUN_AS_NODE: '1' },
    execArgv: [`--max-old-space-size=${MAX_HEAP_MB}`],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  // A failed send means that the worker is gone, which `close` reports.
  const send = (message: ToWorker): void => void child.send?.(message, () => {});
  let ending: Ending | undefined;
  let stderr = '';
  let killer: NodeJS.Timeout | undefined;
  const abort = (): void => {
    send({ type: 'abort' });
    killer = setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
  };

  child.stderr?.setEncoding('utf8').on('data', (chunk: string) => {
    stderr = (stderr + chunk).slice(0, 4000);
  });
  child.on('message', (message: FromWorker) => {
    if (message.type === 'event') {
      options.emit(message.event);
    } else if (message.type === 'done') {
      ending = message.ending;
      child.kill('SIGKILL');
    } else {
      const serve = services[message.service] as (...args: unknown[]) => Promise<unknown>;
      serve(...message.args).then(
        (value) => send({ type: 'answer', id: message.id, value }),
        (error) => send({ type: 'answer', id: message.id, error: messageOf(error) }),
      );
    }
  });
  const ended = new Promise<Ending>((resolve) => {
    child.on('error', (error) =>
      resolve({ status: 'failed', reason: `Its process could not be started: ${error.message}` }),
    );
    child.on('close', (code, killedBy) => resolve(ending ?? deathOf(killedBy ?? `exit code ${code}`, stderr)));
  }).finally(() => {
    signal.removeEventListener('abort', abort);
    clearTimeout(killer);
  });

  send({ type: 'start', ...options.assignment });
  if (signal.aborted) abort();
  else signal.addEventListener('abort', abort, { once: true });
  return { pid: child.pid, ended };
}

function deathOf(how: string, stderr: string): Ending {
  if (stderr.includes('heap out of memory')) {
    return { status: 'failed', reason: `Its process ran past its memory limit of ${MAX_HEAP_MB} MB.` };
  }
  const said = stderr.match(/^\w*Error.*$/m)?.[0].slice(0, 300) ?? '';
  return { status: 'failed', reason: `Its process was killed or crashed (${how}). ${said}`.trim(), interrupted: true };
}
