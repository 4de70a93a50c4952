/** Gives the same object for an id for as long as anything holds it, and holds none itself. */
export class WeakCache<Value extends object> {
  readonly #refs = new Map<string, WeakRef<Value>>();
  readonly #collected = new FinalizationRegistry<string>((id) => this.#refs.get(id)?.deref() ?? this.#refs.delete(id));

  constructor(private readonly make: (id: string) => Value) {}

  get(id: string): Value {
    const known = this.#refs.get(id)?.deref();
    if (known) return known;
    const value = this.make(id);
    this.#refs.set(id, new WeakRef(value));
    this.#collected.register(value, id);
    return value;
  }

  values(): Value[] {
    return [...this.#refs.values()].flatMap((ref) => ref.deref() ?? []);
  }
}
