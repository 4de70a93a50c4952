import { setTimeout as sleep } from 'node:timers/promises';

/**
 * A script for the stand-in from one list of replies per agent. An agent is known by a word in its first message,
 * and its nth request gets the nth reply; a reply may be a function of the request.
 */
export function parts(replies) {
  return (request) => {
    const word = Object.keys(replies).find((key) => request.first.includes(key));
    const reply = replies[word]?.[request.turn];
    if (reply === undefined) throw new Error(`No reply ${request.turn} for: ${request.first.slice(-200)}`);
    return typeof reply === 'function' ? reply(request) : reply;
  };
}

/** A promise with its `open`, to hold a reply back. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/** Resolves to the first truthy value of `probe`. */
export async function until(probe, timeoutMs = 15_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${probe}`);
    await sleep(10);
  }
}
