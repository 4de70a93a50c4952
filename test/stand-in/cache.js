import { reject } from './errors.js';
import { digest } from './prompt.js';

const MAX_BREAKPOINTS = 4;
const LOOK_BACK_POSITIONS = 20;
const TTL_MS = { '5m': 300_000, '1h': 3_600_000 };

const ttlOf = (mark) => mark.ttl ?? '5m';

/** Checks the cache marks and returns them in order, as `{ index, ttl }`. */
export function findBreakpoints(body, positions) {
  const breakpoints = positions.flatMap(({ mark }, index) => (mark ? [{ index, ttl: ttlOf(mark) }] : []));
  const marks = positions.flatMap(({ block }) => [block, ...(block.content ?? [])]).filter((b) => b.cache_control);
  const count = marks.length + (body.cache_control ? 1 : 0);
  if (count > MAX_BREAKPOINTS) {
    reject(`A maximum of ${MAX_BREAKPOINTS} blocks with cache_control may be provided. Found ${count}.`);
  }
  if (body.cache_control) {
    const automatic = { index: positions.length - 1, ttl: ttlOf(body.cache_control) };
    const last = breakpoints.at(-1);
    if (last?.index !== automatic.index) breakpoints.push(automatic);
    else if (last.ttl !== automatic.ttl) reject('cache_control: the ttl differs from that of the last block');
  }
  if (breakpoints.some(({ ttl }, i) => ttl === '1h' && breakpoints[i - 1]?.ttl === '5m')) {
    reject("cache_control: a ttl='1h' block must not come after a ttl='5m' block");
  }
  return breakpoints;
}

/** The key and length of the prompt up to each position. Some settings count as part of the messages. */
function prefixesOf(body, positions) {
  const settings = digest(body.tool_choice, body.thinking, body.output_config?.effort);
  let key = body.model;
  let length = 0;
  return positions.map(({ role, hash, tokens }) => {
    key = digest(key, hash, role === 'tools' || role === 'preamble' ? '' : settings);
    length += tokens;
    return { key, length };
  });
}

export class PromptCache {
  #entries = new Map();
  #skippedMs = 0;

  advanceClock(ms) {
    this.#skippedMs += ms;
  }

  /** Prices a prompt against the entries there are now. Nothing changes until `commit`, when the response begins. */
  lookUp({ body, model, positions, breakpoints }) {
    const prefixes = prefixesOf(body, positions);
    const writes = breakpoints
      .map(({ index, ttl }) => ({ ...prefixes[index], index, ttl }))
      .filter(({ length }) => length >= model.cacheMinimumTokens);
    const hits = writes
      .flatMap(({ index }) => prefixes.slice(Math.max(0, index + 1 - LOOK_BACK_POSITIONS), index + 1))
      .filter(({ key }) => this.#entries.get(key)?.expiresAt > this.#now());

    const longest = (list, floor) => Math.max(floor, ...list.map(({ length }) => length));
    const forAnHour = writes.filter(({ ttl }) => ttl === '1h');
    const read = longest(hits, 0);
    const endOfHour = longest(forAnHour, read);
    const end = longest(writes, read);
    return {
      usage: {
        input_tokens: prefixes.at(-1).length - end,
        cache_read_input_tokens: read,
        cache_creation_input_tokens: end - read,
        cache_creation: { ephemeral_1h_input_tokens: endOfHour - read, ephemeral_5m_input_tokens: end - endOfHour },
      },
      commit: () => {
        for (const { key } of hits) this.#keep(key, this.#entries.get(key).ttl);
        for (const { key, ttl } of writes) if (!hits.some((hit) => hit.key === key)) this.#keep(key, ttl);
      },
    };
  }

  #keep(key, ttl) {
    this.#entries.set(key, { ttl, expiresAt: this.#now() + TTL_MS[ttl] });
  }

  #now() {
    return performance.now() + this.#skippedMs;
  }
}
