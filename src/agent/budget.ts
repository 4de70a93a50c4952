import * as z from 'zod';
import type { Charge } from './events.ts';

export const Budget = z.object({
  maxTokens: z.number().positive().optional(),
  maxCostUsd: z.number().positive().optional(),
  timeoutMs: z.number().positive().optional(),
});
export type Budget = z.infer<typeof Budget>;

export function withDefaults(budget: Budget | undefined, defaults: Budget): Budget {
  return {
    maxTokens: budget?.maxTokens ?? defaults.maxTokens,
    maxCostUsd: budget?.maxCostUsd ?? defaults.maxCostUsd,
    timeoutMs: budget?.timeoutMs ?? defaults.timeoutMs,
  };
}

/** Where no price is known, each counted token weighs this much against a cost cap: unknown is not free. */
const STAND_IN_USD_PER_TOKEN = 25e-6;

/** A request with less room than this could not say anything useful. */
const MIN_OUTPUT_TOKENS = 64;

/** No token is shorter than a byte, so this is also the most that an estimate can be out by. */
export const BYTES_PER_TOKEN = 3;

/** Errs on the high side for English and code, and is about right for Chinese. */
export function estimateTokens(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

export function addCharges(a: Charge, b: Charge): Charge {
  const priced = a.costUsd !== undefined || b.costUsd !== undefined;
  return { tokens: a.tokens + b.tokens, ...(priced && { costUsd: (a.costUsd ?? 0) + (b.costUsd ?? 0) }) };
}

/** The most that a request can use. */
export interface Quote {
  input: Charge;
  maxOutputTokens: number;
  usdPerOutputToken?: number;
}

/** Leave to send one request. Its worst case stays set aside until `settle`. */
export interface Grant {
  maxOutputTokens: number;
  settle(charge: Charge): void;
}

interface Amount {
  tokens: number;
  usd: number;
}

function weigh({ tokens, costUsd }: Charge): Amount {
  return { tokens, usd: costUsd ?? tokens * STAND_IN_USD_PER_TOKEN };
}

function add(to: Amount, amount: Amount, sign: 1 | -1 = 1): void {
  to.tokens += sign * amount.tokens;
  to.usd += sign * amount.usd;
}

/** The spending of one run, team or turn. What an account spends also counts against those above it. */
export class Account {
  readonly #limit: Amount;
  readonly #spent: Amount;
  readonly #reserved: Amount = { tokens: 0, usd: 0 };
  readonly #chain: Account[];
  /** Shared by a whole tree. */
  readonly #waiting: Set<() => void>;
  #requestsInFlight = 0;
  /** Told what each request below it has cost, with a stand-in for a price that is not known. */
  onSpent?: (usd: number) => void;

  constructor(
    /** Whose it is, for messages: "its", "the team's". */
    readonly owner: string,
    budget: Budget,
    parent?: Account,
    spentBefore: Charge = { tokens: 0 },
  ) {
    this.#limit = { tokens: budget.maxTokens ?? Infinity, usd: budget.maxCostUsd ?? Infinity };
    this.#spent = weigh(spentBefore);
    this.#chain = [this, ...(parent ? parent.#chain : [])];
    this.#waiting = parent ? parent.#waiting : new Set();
  }

  /** For a limit that is set anew, as on each day. Requests that are under way keep what is set aside for them. */
  renew(maxCostUsd: number, spentUsd: number): void {
    [this.#limit.usd, this.#spent.usd] = [maxCostUsd, spentUsd];
  }

  get tokensLeft(): number {
    return Math.min(...this.#chain.map((account) => account.#limit.tokens - account.#spent.tokens));
  }

  /** The smallest share of any limit that is still unspent, from 0 to 1. */
  get shareLeft(): number {
    const used = this.#chain.flatMap((a) => [a.#spent.tokens / a.#limit.tokens, a.#spent.usd / a.#limit.usd]);
    return 1 - Math.max(...used);
  }

  /**
   * Grants a request as much output as every limit allows, or says which limit is spent. Requests go side by side
   * only while their worst cases all fit; otherwise one waits and goes alone. So errors of estimate never add up.
   */
  async admit(quote: Quote, signal: AbortSignal): Promise<Grant | { refused: string }> {
    const input = weigh(quote.input);
    const worstInput = { tokens: input.tokens * BYTES_PER_TOKEN, usd: input.usd * BYTES_PER_TOKEN };
    const usdPerToken = quote.usdPerOutputToken ?? STAND_IN_USD_PER_TOKEN;
    for (;;) {
      signal.throwIfAborted();
      let tokens = quote.maxOutputTokens;
      for (const account of this.#chain) {
        const room = account.#room(usdPerToken, input);
        if (room.tokens < MIN_OUTPUT_TOKENS) return { refused: account.#describe('tokens') };
        if (room.usd < MIN_OUTPUT_TOKENS) return { refused: account.#describe('usd') };
        tokens = Math.min(tokens, room.tokens, room.usd);
      }
      const fits = this.#chain.every((account) => {
        const room = account.#room(usdPerToken, worstInput, account.#reserved);
        return account.#requestsInFlight === 0 || Math.min(room.tokens, room.usd) >= tokens;
      });
      if (fits)
        return this.#reserve(
          { tokens: worstInput.tokens + tokens, usd: worstInput.usd + tokens * usdPerToken },
          tokens,
        );
      await this.#nextSettlement(signal);
    }
  }

  /** How many output tokens each limit would leave room for, after `taken`. */
  #room(usdPerToken: number, ...taken: Amount[]): Amount {
    const left = (key: keyof Amount): number =>
      taken.reduce((rest, each) => rest - each[key], this.#limit[key] - this.#spent[key]);
    return { tokens: Math.floor(left('tokens')), usd: Math.floor(left('usd') / usdPerToken) };
  }

  #reserve(worst: Amount, tokens: number): Grant {
    for (const account of this.#chain) {
      add(account.#reserved, worst);
      account.#requestsInFlight++;
    }
    const settle = (charge: Charge): void => {
      for (const account of this.#chain) {
        add(account.#reserved, worst, -1);
        add(account.#spent, weigh(charge));
        account.#requestsInFlight--;
        account.onSpent?.(weigh(charge).usd);
      }
      for (const wake of [...this.#waiting]) wake();
    };
    return { maxOutputTokens: tokens, settle };
  }

  #nextSettlement(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      this.#waiting.add(wake);
      signal.addEventListener('abort', wake);
    });
  }

  #describe(key: keyof Amount): string {
    const limit = this.#limit[key];
    const amount = key === 'tokens' ? `${limit.toLocaleString('en-US')} tokens` : `$${Number(limit.toFixed(4))}`;
    return `The next request would not fit in ${this.owner} budget of ${amount}.`;
  }
}
