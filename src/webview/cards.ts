import type { Card } from './protocol.ts';

/** It never changes. */
const placeOf = ({ teamId, anchor = '' }: Card): string => (teamId ? `in ${teamId}` : anchor);

/** A conversation's cards by where they are drawn, so that a row need not look through them all. */
export class Cards {
  readonly #places = new Map<string, string>();
  readonly #byPlace = new Map<string, Map<string, Card>>();

  set(card: Card): void {
    const place = placeOf(card);
    this.#places.set(card.id, place);
    this.#byPlace.set(place, (this.#byPlace.get(place) ?? new Map<string, Card>()).set(card.id, card));
  }

  delete(id: string): void {
    const place = this.#places.get(id) ?? '';
    const here = this.#byPlace.get(place);
    this.#places.delete(id);
    if (here?.delete(id) && here.size === 0) this.#byPlace.delete(place);
  }

  at(anchor: string): Card[] {
    return [...(this.#byPlace.get(anchor)?.values() ?? [])];
  }

  membersOf({ id }: Card): Card[] {
    return this.at(`in ${id}`);
  }
}
