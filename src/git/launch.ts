import { type ChildProcess, fork } from 'node:child_process';
import { tmpdir } from 'node:os';
import { ownTurn } from '../agent/turns.ts';
import type { Command, Outcome } from './execute.ts';
import type { FromLauncher, ToLauncher } from './launcher.ts';

// Starting a process blocks its parent, for longer the larger that is. So the extension host starts git itself only
// until a small process is up to do it.

const IDLE_MS = 5 * 60_000;

let script: string | undefined;
let launcher: Launcher | undefined;

/** Names the launcher's bundle. With none, the one that runs ends once its commands have. */
export function useLauncher(path: string | undefined): void {
  if (path !== script) launcher?.retire();
  script = path;
}

export async function launch(command: Command, signal: AbortSignal | undefined): Promise<Outcome> {
  if (!launcher?.isReady) await ownTurn();
  if (script) launcher ??= new Launcher(script);
  if (launcher?.isReady && !signal?.aborted) return launcher.run(command, signal);
  return (await import('./execute.ts')).execute(command, signal);
}

class Launcher {
  isReady = false;
  readonly #child: ChildProcess;
  readonly #waiting = new Map<number, (outcome: Outcome) => void>();
  readonly #idle: NodeJS.Timeout;
  #lastId = 0;

  constructor(script: string) {
    this.#child = fork(script, {
      cwd: tmpdir(),
      env: { ELECTRON_RUN_AS_NODE: '1' },
      execArgv: ['--max-semi-space-size=1'],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      serialization: 'advanced',
    });
    this.#idle = setTimeout(() => this.retire(), IDLE_MS).unref();
    this.#child.on('message', (message: FromLauncher) => {
      if (message === 'ready') this.isReady = true;
      else this.#waiting.get(message.id)?.(message.outcome);
    });
    this.#child.on('error', () => this.#lose()).on('disconnect', () => this.#lose());
  }

  async run(command: Command, signal: AbortSignal | undefined): Promise<Outcome> {
    const id = ++this.#lastId;
    // A failed send means that it is gone, which `disconnect` reports.
    const send = (message: ToLauncher): void => void this.#child.send(message, () => {});
    const stop = (): void => send({ id });
    signal?.addEventListener('abort', stop);
    this.#idle.refresh();
    send({ id, command, isStoppable: !!signal });
    const outcome = await new Promise<Outcome>((resolve) => this.#waiting.set(id, resolve));
    signal?.removeEventListener('abort', stop);
    this.#waiting.delete(id);
    if (launcher !== this) this.retire();
    return outcome;
  }

  retire(): void {
    clearTimeout(this.#idle);
    if (launcher === this) launcher = undefined;
    if (this.#waiting.size === 0) this.#child.kill();
  }

  #lose(): void {
    // One that never came up would not the next time either.
    if (launcher === this && this.isReady) this.retire();
    this.isReady = false;
    for (const answer of this.#waiting.values())
      answer({ stdout: Buffer.alloc(0), stderr: 'The process that started it was killed.', exitCode: -1 });
  }
}
