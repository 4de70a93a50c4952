import { type ChildProcess, fork } from 'node:child_process';
import { tmpdir } from 'node:os';
import type { Ending } from '../agent/events.ts';
import { ownTurn } from '../agent/turns.ts';
import type { Ledger } from '../runs/ledger.ts';
import { isActive } from '../runs/run.ts';
import type { Platform } from '../session/platform.ts';

const MAX_HEAP_MB = 512;
const MAX_SPARES = 8;
const IDLE_MS = 5 * 60_000;
/** Spares are forked once the last runs have made their proposals, and their parent has gone on. */
const QUIET_MS = 300;

export interface WorkerProcess {
  child: ChildProcess;
  /** Resolves once the process is gone, to the ending of a run that it had not finished. */
  closed: Promise<Ending>;
}

/**
 * Forks workers, each for one round. After some have worked, as many wait for a while to be the next ones, since
 * starting Node takes longer than all else that a subagent needs.
 */
export class Workers {
  readonly #spares = new Set<WorkerProcess>();
  /** That of the spares. */
  #env: NodeJS.ProcessEnv = {};
  #working = 0;
  /** The most that have worked at once since the spares last went. */
  #peak = 0;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly platform: Pick<Platform, 'scripts'>,
    private readonly ledger: Ledger,
  ) {}

  async take(env: NodeJS.ProcessEnv): Promise<WorkerProcess> {
    if (JSON.stringify(env) !== JSON.stringify(this.#env)) void this.#dropSpares();
    this.#env = env;
    const [spare] = this.#spares;
    if (spare) this.#spares.delete(spare);
    else await ownTurn();
    const worker: WorkerProcess = spare ?? this.#fork(env);
    this.#peak = Math.max(this.#peak, ++this.#working);
    void worker.closed.then(() => {
      if (--this.#working === 0) this.#after(QUIET_MS, () => this.#refill());
    });
    return worker;
  }

  close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    return this.#dropSpares();
  }

  async #refill(): Promise<void> {
    for (;;) {
      await ownTurn();
      if (this.#closed || this.#working > 0) return;
      if (this.ledger.open().some(isActive)) return this.#after(QUIET_MS, () => this.#refill());
      if (this.#spares.size >= Math.min(this.#peak, MAX_SPARES)) break;
      const spare = this.#fork(this.#env);
      this.#spares.add(spare);
      void spare.closed.then(() => this.#spares.delete(spare) && this.#peak--);
    }
    this.#after(IDLE_MS, () => this.#dropSpares());
  }

  async #dropSpares(): Promise<void> {
    const spares = [...this.#spares];
    this.#spares.clear();
    this.#peak = 0;
    for (const { child } of spares) child.kill('SIGKILL');
    await Promise.all(spares.map(({ closed }) => closed));
  }

  #after(delayMs: number, work: () => Promise<void>): void {
    clearTimeout(this.#timer);
    // A spare that cannot be forked is not missed: the next run tries for itself, and reports it.
    this.#timer = setTimeout(() => work().catch(() => {}), delayMs).unref();
  }

  #fork(env: NodeJS.ProcessEnv): WorkerProcess {
    const child = fork(this.platform.scripts.worker, {
      cwd: tmpdir(),
      // In desktop VS Code, the Node that runs this is Electron.
      env: { ...env, ELECTRON_RUN_AS_NODE: '1' },
      execArgv: [`--max-old-space-size=${MAX_HEAP_MB}`, '--max-semi-space-size=1'],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    let stderr = '';
    child.stderr?.setEncoding('utf8').on('data', (chunk: string) => {
      stderr = (stderr + chunk).slice(0, 4000);
    });
    const closed = new Promise<Ending>((resolve) => {
      child.on('error', (error) =>
        resolve({ status: 'failed', reason: `Its process could not be started: ${error.message}` }),
      );
      child.on('close', (code, killedBy) => resolve(deathOf(killedBy ?? `exit code ${code}`, stderr)));
    });
    return { child, closed };
  }
}

function deathOf(how: string, stderr: string): Ending {
  if (stderr.includes('heap out of memory')) {
    return { status: 'failed', reason: `Its process ran past its memory limit of ${MAX_HEAP_MB} MB.` };
  }
  const said = stderr.match(/^\w*Error.*$/m)?.[0].slice(0, 300) ?? '';
  return { status: 'failed', reason: `Its process was killed or crashed (${how}). ${said}`.trim(), interrupted: true };
}
