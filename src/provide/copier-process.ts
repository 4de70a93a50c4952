import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { realPath } from '../files/paths.ts';
import { noticeOf } from '../git/notices.ts';
import { markProvided, providedIn } from '../git/provided.ts';
import type { Repository } from '../git/repository.ts';
import { outermost } from './ignored.ts';
import { realIfPresent } from './moves.ts';
import { type Copy, DRAFT, type Job, type Outcome } from './protocol.ts';

/** More than this only queue at the disk. */
const MAX_COPIERS = 3;

export interface CopyOptions {
  /** The user's checkout. */
  origin: Repository;
  worktree: Repository;
  /** The copier's bundle. */
  script: string;
  /** Whether a link in the user's checkout must not be followed to `target`, since a command may have planted it. */
  isOffLimits?(link: string, target: string): boolean;
  signal: AbortSignal;
}

const busy = new Set<string>();
const turns = new EventEmitter().setMaxListeners(0);

/** Runs `work` once a copier is free and none is at work in this worktree. */
export async function inTurn<T>({ worktree, signal }: CopyOptions, work: () => Promise<T>): Promise<T> {
  while (busy.size >= MAX_COPIERS || busy.has(worktree.root)) {
    await once(turns, 'free', { signal }).catch(() => signal.throwIfAborted());
  }
  busy.add(worktree.root);
  try {
    return await work();
  } finally {
    busy.delete(worktree.root);
    turns.emit('free');
  }
}

/** Marks the copies as provided and makes them. It settles only once the process is gone. Resolves to notices. */
export async function runCopier(options: CopyOptions, copies: Copy[], dependencies: string[] = []): Promise<string[]> {
  const leadsAstray = (path: string): boolean => {
    const link = join(options.origin.root, path);
    const target = realIfPresent(link) ?? link;
    return target !== link && !!options.isOffLimits?.(link, target);
  };
  const paths = copies.map(({ path }) => path);
  const refused = new Set(await outermost(paths, leadsAstray));
  const rest = copies.filter(({ path }) => !refused.has(path));
  const notices = noticeOf('These links lead to protected files, so the worktree lacks them', [...refused]);
  return [...notices, ...(await copyInProcess(options, rest, dependencies))];
}

async function copyInProcess(options: CopyOptions, copies: Copy[], dependencies: string[]): Promise<string[]> {
  const { origin, worktree, script, signal } = options;
  signal.throwIfAborted();
  const marked = new Set(providedIn(worktree));
  const unmarked = [DRAFT, ...copies.map(({ path }) => path)].filter((path) => !marked.has(path));
  markProvided(worktree, unmarked);

  const job: Job = { origin: origin.root, worktree: realPath(worktree.root), copies, dependencies };
  const { skipped, failure } = await forkCopier(script, job, signal);
  signal.throwIfAborted();
  if (failure) throw new Refusal(`The project's ignored files could not be copied into the worktree: ${failure}`);
  return noticeOf('These could not be copied into the worktree', skipped);
}

function forkCopier(script: string, job: Job, signal: AbortSignal): Promise<Outcome> {
  const child = fork(script, [String(process.pid)], {
    cwd: tmpdir(),
    // In desktop VS Code, the Node that runs this is Electron, whose fs takes an .asar file for a folder.
    env: { ELECTRON_RUN_AS_NODE: '1', ELECTRON_NO_ASAR: '1' },
    execArgv: [],
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const kill = (): void => void child.kill('SIGKILL');
  signal.addEventListener('abort', kill);
  // A failed send means that the copier is gone, which `close` reports.
  child.send?.(job, () => {});
  return new Promise<Outcome>((resolve) => {
    let outcome: Outcome | undefined;
    const died = (how: string): Outcome => ({ skipped: [], failure: `the process that copies them failed (${how}).` });
    child.on('message', (message: Outcome) => {
      outcome = message;
    });
    child.on('error', (error) => resolve(died(error.message)));
    child.on('close', (code, killedBy) => resolve(outcome ?? died(killedBy ?? `exit code ${code}`)));
  }).finally(() => signal.removeEventListener('abort', kill));
}
