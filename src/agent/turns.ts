import { setImmediate as nextTick } from 'node:timers/promises';

let last: Promise<void> = Promise.resolve();

/** Resolves in a turn of the event loop that no other caller shares, so that blocks of a few milliseconds do not add up. */
export function ownTurn(): Promise<void> {
  last = last.then(() => nextTick());
  return last;
}
