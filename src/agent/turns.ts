import { setImmediate as nextTick } from 'node:timers/promises';

let last: Promise<void> = Promise.resolve();

/** Resolves in a turn of the event loop that no other caller shares, so that blocks of a few milliseconds do not add up. */
export function ownTurn(): Promise<void> {
  last = last.then(() => nextTick());
  return last;
}

/** Gives a function that runs the work of each key one piece at a time, whether the last one failed or not. */
export function keyedQueue(): <T>(key: string, work: () => Promise<T>) => Promise<T> {
  const queues = new Map<string, Promise<unknown>>();
  return (key, work) => {
    const done = (queues.get(key) ?? Promise.resolve()).then(work, work).finally(() => {
      if (queues.get(key) === done) queues.delete(key);
    });
    queues.set(key, done);
    return done;
  };
}
