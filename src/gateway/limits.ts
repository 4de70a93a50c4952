import { Account } from '../agent/budget.ts';
import type { Books } from './books.ts';
import type { BridgePlatform } from './platform.ts';
import { dayOf } from './reset.ts';

export const MAX_TEXT_CHARS = 100_000;
export const BURST = 20;
export const REFILL_MS = 3000;

/** How fast each sender may write, and how much they may spend in a day. */
export class Limits {
  /** When each sender's allowance will be full again. */
  readonly #fullAt = new Map<string, number>();
  readonly #told = new Set<string>();
  /** Held weakly: one that no run is using is made again from the books. */
  readonly #accounts = new Map<string, { terms: string; account: WeakRef<Account> }>();

  constructor(
    private readonly platform: BridgePlatform,
    private readonly books: Books,
  ) {}

  /** Counts a message. One that is too soon is `refused`, and the rest of a flood is `ignored`. */
  pace(identity: string): 'passed' | 'refused' | 'ignored' {
    const now = this.platform.now();
    const fullAt = Math.max(this.#fullAt.get(identity) ?? 0, now) + REFILL_MS;
    if (fullAt - now <= BURST * REFILL_MS) {
      this.#fullAt.set(identity, fullAt);
      this.#told.delete(identity);
      return 'passed';
    }
    if (this.#told.has(identity)) return 'ignored';
    this.#told.add(identity);
    return 'refused';
  }

  /** One for all of a person's conversations and runs. The day begins at midnight. */
  accountOf(person: string): Account {
    const { dailySpendUsd, reset } = this.platform.settings();
    const today = (): number => dayOf(this.platform.now(), { hour: 0, timeZone: reset.timeZone });
    const spentOn = (day: number): number => {
      const spent = this.books.spent.get(person);
      return spent?.day === day ? spent.usd : 0;
    };
    const terms = `${today()} ${dailySpendUsd}`;
    const held = this.#accounts.get(person);
    const known = held?.terms === terms ? held.account.deref() : undefined;
    if (known) return known;
    const account = new Account('your daily', { maxCostUsd: dailySpendUsd }, undefined, {
      tokens: 0,
      costUsd: spentOn(today()),
    });
    account.onSpent = (usd) =>
      usd > 0 && this.books.record({ type: 'spent', person, day: today(), usd: spentOn(today()) + usd });
    this.#accounts.set(person, { terms, account: new WeakRef(account) });
    return account;
  }
}
