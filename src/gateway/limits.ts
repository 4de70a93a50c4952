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
  readonly #accounts = new Map<string, Account>();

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

  /** One for all of a person's conversations and runs. */
  accountOf(person: string): Account {
    const account = this.#accounts.get(person) ?? new Account('your daily', {});
    this.#accounts.set(person, account);
    account.onSpent = (usd) => {
      if (usd > 0) this.books.record({ type: 'spent', person, day: this.#today(), usd: this.#spentBy(person) + usd });
      this.accountOf(person);
    };
    account.renew(this.platform.settings().dailySpendUsd, this.#spentBy(person));
    return account;
  }

  /** Has running work follow a change of the cap. */
  renewAll(): void {
    for (const person of this.#accounts.keys()) this.accountOf(person);
  }

  /** It begins at midnight. */
  #today(): number {
    return dayOf(this.platform.now(), { hour: 0, timeZone: this.platform.settings().reset.timeZone });
  }

  #spentBy(person: string): number {
    const spent = this.books.spent.get(person);
    return spent?.day === this.#today() ? spent.usd : 0;
  }
}
