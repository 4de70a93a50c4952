/** The limit on how many subagents work at once. */
export class Slots {
  #taken = 0;
  readonly #waiting = new Set<() => void>();

  constructor(private readonly limit: () => number) {}

  get isFull(): boolean {
    return this.#taken >= this.limit();
  }

  /** Resolves to the function that gives the slot back. It throws if `signal` aborts first. */
  take(signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const leave = (): void => {
        this.#waiting.delete(enter);
        reject(signal.reason);
      };
      const enter = (): void => {
        signal.removeEventListener('abort', leave);
        resolve(() => {
          this.#taken--;
          this.#admit();
        });
      };
      signal.addEventListener('abort', leave, { once: true });
      this.#waiting.add(enter);
      this.#admit();
    });
  }

  #admit(): void {
    for (const enter of this.#waiting) {
      if (this.isFull) return;
      this.#waiting.delete(enter);
      this.#taken++;
      enter();
    }
  }
}

/** One run's hold on a slot. It lets go while the run waits for children, so nesting cannot deadlock. */
export class Seat {
  #giveBack: (() => void) | undefined;

  constructor(private readonly slots: Slots) {}

  async sit(signal: AbortSignal): Promise<void> {
    this.#giveBack ??= await this.slots.take(signal);
  }

  rise(): void {
    this.#giveBack?.();
    this.#giveBack = undefined;
  }
}
