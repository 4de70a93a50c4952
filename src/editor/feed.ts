import { tokensOf } from '../agent/history.ts';
import type { AnyEvent, Transcript } from '../session/transcript.ts';
import { applyToView, emptyView, type Item, userItemOf, type View } from '../session/view.ts';
import type { LogChange, Progress } from '../webview/protocol.ts';

const FIRST_ITEMS = 40;
const EARLIER_ITEMS = 60;
const GIST_CHARS = 300;

/** Folds a transcript into a view, and gives a page only the end of it, and then what changes. */
export class Feed {
  readonly #view = emptyView();
  readonly #following: { dispose(): void };
  #first: number;
  /** The page has these items from `first` on, and this much of that streaming reply. */
  #sent: { first: number; items: Item[]; draft: View['draft']; thinking: number; text: number } | undefined;

  constructor(
    /** Holding the transcript keeps it, and so its listeners, in memory. */
    private readonly transcript: Transcript,
    onEvent: (event: AnyEvent) => void,
  ) {
    for (const event of transcript.replay()) applyToView(this.#view, event);
    this.#first = Math.max(this.#view.items.length - FIRST_ITEMS, 0);
    this.#following = transcript.listeners.add((event) => {
      applyToView(this.#view, event);
      onEvent(event);
    });
  }

  reachBack(): void {
    this.#first = Math.max(this.#first - EARLIER_ITEMS, 0);
  }

  takeChange(): LogChange {
    const { draft, isStarting, waiting, userCount } = this.#view;
    const [first, sent] = [this.#first, this.#sent];
    const items = [...this.#view.items];
    // Every message waits for a moment. The one that the turn is for is shown as sent from the start.
    const [next] = isStarting ? waiting.values() : [];
    if (next) items.push(userItemOf(next, userCount));
    const changed: LogChange['items'] = [];
    for (const [offset, item] of items.slice(first).entries()) {
      const at = first + offset;
      if (!sent || at < sent.first || item !== sent.items[at]) changed.push([at, item]);
    }
    const had = sent?.draft === draft ? sent : undefined;
    const streamed = { isNew: !had, thinking: draft.thinking.slice(had?.thinking), text: draft.text.slice(had?.text) };
    this.#sent = { first, items, draft, thinking: draft.thinking.length, text: draft.text.length };
    return { type: 'log', reset: !sent, first, count: items.length, items: changed, streamed };
  }

  progress(steering: (string | undefined)[]): Progress {
    const { running, isStarting, isCompacting, retrying, usage, cache, todos, isPlanning, hasPlan } = this.#view;
    const waiting = [...this.#view.waiting].slice(isStarting ? 1 : 0).map(([id, { text }]) => ({
      id,
      text: text.slice(0, GIST_CHARS),
      isSteering: running && steering.includes(id),
    }));
    const hasOpenCalls = this.#view.openCalls.size > 0;
    // The service's last count and what has been added since. Unlike that count alone, it falls at a compaction.
    const contextTokens = tokensOf(this.transcript.history);
    return {
      running,
      isCompacting,
      retrying,
      usage,
      cache,
      todos,
      isPlanning,
      hasPlan,
      hasOpenCalls,
      contextTokens,
      waiting,
    };
  }

  dispose(): void {
    this.#following.dispose();
  }
}
