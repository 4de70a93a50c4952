import { join } from 'node:path';
import { addCharges } from '../agent/budget.ts';
import { type Charge, type InputEvent, type LiveEvent, TranscriptEvent } from '../agent/events.ts';
import { applyToHistory, emptyHistory } from '../agent/history.ts';
import { callsOf, textOf } from '../agent/messages.ts';
import { Journal } from './journal.ts';
import { Listeners } from './listeners.ts';
import { withoutSecrets } from './secrets.ts';

export type AnyEvent = TranscriptEvent | LiveEvent;

/** One agent's stream of events, stored, and what they add up to. */
export class Transcript {
  readonly history = emptyHistory();
  readonly listeners = new Listeners<AnyEvent>();
  /** The `deliveryId` of every input so far. */
  readonly delivered = new Set<string>();
  usage: Charge = { tokens: 0 };
  /** The window that is running a turn, if one is. */
  runningIn: string | undefined;
  /** What it has said in this turn since its last tool call or, if that is nothing, the last thing before. */
  lastWords = '';

  #answer = '';
  readonly #stored: TranscriptEvent[] = [];
  /** What has happened since the last reply and is not stored. */
  #live: LiveEvent[] = [];
  readonly #journal: Journal<TranscriptEvent>;

  constructor(file: string, warn: (message: string) => void) {
    this.#journal = new Journal({
      file,
      kind: 'transcript',
      schema: TranscriptEvent,
      apply: (e) => this.#apply(e),
      warn,
    });
    this.catchUp();
  }

  get isOpened(): boolean {
    return this.history.system !== '';
  }

  catchUp(): void {
    this.#journal.catchUp();
  }

  emit(event: AnyEvent): void {
    if (
      event.type === 'delta' ||
      event.type === 'retrying' ||
      event.type === 'compacting' ||
      event.type === 'tool_started'
    ) {
      const shown = event.type === 'retrying' ? withoutSecrets(event) : event;
      this.#live.push(shown);
      this.listeners.notify(shown);
    } else {
      this.#journal.append(event);
    }
  }

  /** The stored events of the last turn, from its start. */
  lastTurn(): TranscriptEvent[] {
    return this.#stored.slice(this.#stored.findLastIndex(({ type }) => type === 'turn_started'));
  }

  /** What the last turn was started with, and has not been told. */
  unread(): InputEvent[] {
    const [start, ...events] = this.lastTurn();
    const told = new Set(events.flatMap((event) => (event.type === 'input' ? event.text : [])));
    return (start?.type === 'turn_started' && start.brief?.filter(({ text }) => !told.has(text))) || [];
  }

  /** The events that bring a new view up to the present. */
  replay(): AnyEvent[] {
    return [...this.#stored, ...this.#live];
  }

  #apply(event: TranscriptEvent): void {
    this.#stored.push(event);
    applyToHistory(this.history, event);
    if (event.type === 'turn_started') [this.runningIn, this.#answer, this.lastWords] = [event.window, '', ''];
    if (event.type === 'turn_ended') [this.runningIn, this.#live] = [undefined, []];
    if (event.type === 'charged') this.usage = addCharges(this.usage, event.charge);
    if (event.type === 'input' && event.deliveryId) this.delivered.add(event.deliveryId);
    if (event.type === 'reply') {
      const text = textOf(event.blocks);
      this.#answer = callsOf(event.blocks).length > 0 ? '' : this.#answer + text + (event.cut ? '' : '\n\n');
      this.lastWords = this.#answer.trim() || text.trim() || this.lastWords;
      this.#live = [];
    }
    this.listeners.notify(event);
  }
}

/** Tells the model something, unless it has been told in the same words before. */
export function tellOnce(transcript: Transcript, text: string): void {
  if (!transcript.delivered.has(text)) transcript.emit({ type: 'input', from: 'offshoot', text, deliveryId: text });
}

/** Opens transcripts on demand, and keeps each in memory only while something holds it. */
export class Transcripts {
  readonly #open = new Map<string, WeakRef<Transcript>>();

  constructor(
    private readonly folder: string,
    private readonly warn: (message: string) => void,
  ) {}

  get(id: string): Transcript {
    const transcript = this.#open.get(id)?.deref() ?? new Transcript(join(this.folder, `${id}.jsonl`), this.warn);
    this.#open.set(id, new WeakRef(transcript));
    transcript.catchUp();
    return transcript;
  }
}
