// The entry point of the small process that starts git for the host.
import { messageOf } from '../agent/refusal.ts';
import { type Command, execute, type Outcome } from './execute.ts';

/** Without a command, it stops the one that has this id. */
export interface ToLauncher {
  id: number;
  command?: Command;
  isStoppable?: boolean;
}

export type FromLauncher = 'ready' | { id: number; outcome: Outcome };

const stoppers = new Map<number, AbortController>();
const send = (message: FromLauncher): void => void process.send?.(message, () => {});

process.on('message', async ({ id, command, isStoppable }: ToLauncher) => {
  if (!command) return stoppers.get(id)?.abort();
  if (isStoppable) stoppers.set(id, new AbortController());
  const outcome = await execute(command, stoppers.get(id)?.signal).catch((error) => ({
    stdout: Buffer.alloc(0),
    stderr: messageOf(error),
    exitCode: -1,
  }));
  stoppers.delete(id);
  send({ id, outcome });
});
process.on('disconnect', () => {
  // The rest, such as a change to refs, is brief and is left to finish.
  for (const stopper of stoppers.values()) stopper.abort();
  process.exit();
});
send('ready');
