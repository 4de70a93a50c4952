import { setMaxListeners } from 'node:events';
import { setImmediate as nextTick } from 'node:timers/promises';

const SLICE_MS = 4;

let last: Promise<void> = Promise.resolve();
/** Absent until a long loop has been met in this turn of the event loop, so that a short one never waits. */
let sliceEnd: number | undefined;

/** Resolves in a turn of the event loop that no other caller shares, so that blocks of a few milliseconds do not add up. */
export function ownTurn(): Promise<void> {
  last = last.then(() => nextTick());
  return last;
}

/** For each pass of a long loop: lets the host's other work run, once every few milliseconds. */
export async function giveWay(): Promise<void> {
  if (sliceEnd !== undefined) {
    if (performance.now() < sliceEnd) return;
    await nextTick();
  }
  sliceEnd = performance.now() + SLICE_MS;
  setImmediate(() => {
    sliceEnd = undefined;
  });
}

/** A controller whose signal may be shared by any number of parallel calls. */
export function wideController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Gives a function that runs work one piece at a time, whether the last one failed or not. */
export function queue(): <T>(work: () => Promise<T>) => Promise<T> {
  const inTurn = keyedQueue();
  return (work) => inTurn('', work);
}

interface KeyedQueue {
  <T>(key: string, work: () => Promise<T>): Promise<T>;
  isBusy(key: string): boolean;
}

/** The same for the work of each key. */
export function keyedQueue(): KeyedQueue {
  const queues = new Map<string, Promise<unknown>>();
  const inTurn = <T>(key: string, work: () => Promise<T>): Promise<T> => {
    const done = (queues.get(key) ?? Promise.resolve()).then(work, work).finally(() => {
      if (queues.get(key) === done) queues.delete(key);
    });
    queues.set(key, done);
    return done;
  };
  return Object.assign(inTurn, { isBusy: (key: string) => queues.has(key) });
}
