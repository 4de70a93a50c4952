import { useRef, useState } from 'preact/hooks';
import { post } from './bridge.ts';
import type { Draft } from './protocol.ts';

const BLANK: Draft = { text: '', attachments: [], images: [] };

/** The message in the box. While an earlier one is edited there, the conversation's own draft is kept aside. */
class Drafting {
  editing: { index: number; draft: Draft } | undefined;

  constructor(
    private id: string,
    private own: Draft,
    private readonly redraw: () => void,
  ) {}

  get draft(): Draft {
    return this.editing?.draft ?? this.own;
  }

  change(change: Partial<Draft>): void {
    if (this.editing) this.editing.draft = { ...this.editing.draft, ...change };
    else this.#save(change);
    this.redraw();
  }

  /** Gives up what is in the box. */
  take(): Draft {
    const { draft, editing } = this;
    if (editing) this.editing = undefined;
    else this.#save(BLANK);
    this.redraw();
    return draft;
  }

  /** A message comes back: to be edited in the place of number `index`, or else to go before what has been typed. */
  restore(draft: Draft, index: number | undefined): void {
    const { text, attachments, images } = this.own;
    if (index !== undefined) this.editing = { index, draft };
    else
      this.#save({
        text: [draft.text, text].filter(Boolean).join('\n'),
        attachments: [...draft.attachments, ...attachments],
        images: [...draft.images, ...images],
      });
    this.redraw();
  }

  /** It becomes another conversation's draft. */
  moveTo(id: string): void {
    if (id === this.id) return;
    post({ type: 'draft', id: this.id, change: BLANK });
    this.id = id;
    this.#save(this.own);
  }

  #save(change: Partial<Draft>): void {
    this.own = { ...this.own, ...change };
    post({ type: 'draft', id: this.id, change });
  }
}

export function useDrafting(id: string, saved: Draft): Drafting {
  const [, redraw] = useState({});
  const drafting = useRef<Drafting>(null);
  drafting.current ??= new Drafting(id, saved, () => redraw({}));
  drafting.current.moveTo(id);
  return drafting.current;
}
