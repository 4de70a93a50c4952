import type { Ending, LoopEvent } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import type { Assignment, FromWorker, HostServices, ToWorker } from './protocol.ts';
import type { WorkerProcess } from './workers.ts';

/** How long a worker has to wind up after Stop. */
const GRACE_MS = 2000;

export interface WorkerOptions {
  process: WorkerProcess;
  assignment: Assignment;
  services: HostServices;
  emit(event: LoopEvent): void;
  signal: AbortSignal;
}

/** Gives a worker its assignment and serves it. `ended` resolves once the process is gone, however it went. */
export function startWorker(options: WorkerOptions): { pid?: number; ended: Promise<Ending> } {
  const { services, signal } = options;
  const { child, closed } = options.process;
  // A failed send means that the worker is gone, which `close` reports.
  const send = (message: ToWorker): void => void child.send?.(message, () => {});
  let ending: Ending | undefined;
  let killer: NodeJS.Timeout | undefined;
  const abort = (): void => {
    send({ type: 'abort' });
    killer = setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
  };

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
  const ended = closed
    .then((death) => ending ?? death)
    .finally(() => {
      signal.removeEventListener('abort', abort);
      clearTimeout(killer);
    });

  send({ type: 'start', ...options.assignment });
  if (signal.aborted) abort();
  else signal.addEventListener('abort', abort, { once: true });
  return { pid: child.pid, ended };
}
