export class Listeners<Value = void> {
  readonly #all = new Set<(value: Value) => void>();

  add(listener: (value: Value) => void): { dispose(): void } {
    this.#all.add(listener);
    return { dispose: () => this.#all.delete(listener) };
  }

  notify(value: Value): void {
    for (const listener of [...this.#all]) listener(value);
  }
}
