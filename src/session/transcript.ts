import { join } from 'node:path';
import { addCharges } from '../agent/budget.ts';
import { type Charge, type InputEvent, type LiveEvent, TranscriptEvent } from '../agent/events.ts';
import { applyToHistory, emptyHistory, type History } from '../agent/history.ts';
import { callsOf, textOf } from '../agent/messages.ts';
import { Journal } from './journal.ts';
import { Listeners } from './listeners.ts';
import { withoutSecrets } from './secrets.ts';
import { WeakCache } from './weak-cache.ts';

export type AnyEvent = TranscriptEvent | LiveEvent;

/** One agent's stream of events, stored, and what they add up to. */
export class Transcript {
  readonly listeners = new Listeners<AnyEvent>();
  /** The `deliveryId` of every input so far. */
  readonly delivered = new Set<string>();
  /** The user's messages that have not yet been read, by id. */
  readonly waiting = new Map<string, InputEvent>();
  /** The ids of the calls that were rewound. */
  readonly undoneCalls = new Set<string>();
  isPlanning = false;
  usage: Charge = { tokens: 0 };
  /** The window that is running a turn, if one is. */
  runningIn: string | undefined;
  /** What it has said in this turn since its last tool call or, if that is nothing, the last thing before. */
  lastWords = '';

  #answer = '';
  /** Gone after a rewind until it is next asked for, so that loading folds it once however many there were. */
  #history: History | undefined = emptyHistory();
  #stored: TranscriptEvent[] = [];
  /** What has happened since the last reply and is not stored. */
  #live: LiveEvent[] = [];
  readonly #journal: Journal<TranscriptEvent>;

  constructor(
    file: string,
    warn: (message: string) => void,
    private readonly onEmitted?: (event: AnyEvent) => void,
  ) {
    this.#journal = new Journal({
      file,
      kind: 'transcript',
      schema: TranscriptEvent,
      apply: (e) => this.#apply(e),
      warn,
    });
  }

  get history(): History {
    if (!this.#history) {
      this.#history = emptyHistory();
      for (const event of this.#stored) applyToHistory(this.#history, event);
    }
    return this.#history;
  }

  get isOpened(): boolean {
    return this.history.system !== '';
  }

  catchUp(): void {
    this.#journal.catchUp();
  }

  load(): Promise<void> {
    return this.#journal.load();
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
    this.onEmitted?.(event);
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

  /** The stored events from the user's message number `index` on, which is the first of them. None if there is no such. */
  since(index: number): TranscriptEvent[] {
    const message = this.#stored.filter((event) => event.type === 'input' && event.from === 'user')[index];
    return message ? this.#stored.slice(this.#stored.indexOf(message)) : [];
  }

  #apply(event: TranscriptEvent): void {
    if (event.type === 'rewound') this.#rewind(event.to);
    else this.#fold(event);
    this.listeners.notify(event);
  }

  /** What was spent stays spent, what was waiting still waits, and the mode stays as it is. */
  #rewind(to: number): void {
    const undone = this.since(to);
    const kept = this.#stored.slice(0, this.#stored.length - undone.length).filter(({ type }) => type !== 'queued');
    const waiting = [...this.waiting].map(([id, input]): TranscriptEvent => ({ type: 'queued', id, input }));
    const planning: TranscriptEvent = { type: 'planning', on: this.isPlanning };
    let charge: Charge = { tokens: 0 };
    for (const event of undone) {
      if (event.type === 'charged') charge = addCharges(charge, event.charge);
      if (event.type === 'reply') for (const { id } of callsOf(event.blocks)) this.undoneCalls.add(id);
      if (event.type === 'input' && event.deliveryId) this.delivered.delete(event.deliveryId);
    }
    // At the start, it says nothing of the history's size.
    this.#stored = [{ type: 'charged', charge, contextTokens: 0 }, ...kept];
    [this.#history, this.#answer, this.lastWords] = [undefined, '', ''];
    this.#fold({ type: 'turn_ended', ending: { status: 'completed' } });
    for (const event of [planning, ...waiting]) this.#fold(event);
  }

  #fold(event: TranscriptEvent): void {
    this.#stored.push(event);
    if (this.#history) applyToHistory(this.#history, event);
    if (event.type === 'planning') this.isPlanning = event.on;
    if (event.type === 'queued') this.waiting.set(event.id, { ...event.input, deliveryId: event.id });
    if (event.type === 'withdrawn') this.waiting.delete(event.id);
    if (event.type === 'turn_started') [this.runningIn, this.#answer, this.lastWords] = [event.window, '', ''];
    if (event.type === 'turn_ended') [this.runningIn, this.#live] = [undefined, []];
    if (event.type === 'charged') this.usage = addCharges(this.usage, event.charge);
    if (event.type === 'input' && event.deliveryId) {
      this.delivered.add(event.deliveryId);
      this.waiting.delete(event.deliveryId);
    }
    if (event.type === 'reply') {
      const text = textOf(event.blocks);
      this.#answer = callsOf(event.blocks).length > 0 ? '' : this.#answer + text + (event.cut ? '' : '\n\n');
      this.lastWords = this.#answer.trim() || text.trim() || this.lastWords;
    }
    if (event.type === 'reply' || event.type === 'compacted') this.#live = [];
  }
}

/** Tells the model how something stands, unless that is what it was last told. The prompt's start never changes. */
export function tell(transcript: Transcript, topic: string, text: string): void {
  if (transcript.history.standing.get(topic) !== withoutSecrets(text))
    transcript.emit({ type: 'input', from: 'offshoot', text, topic });
}

/** Opens transcripts on demand, and keeps each in memory only while something holds it. */
export class Transcripts {
  /** Told of each event that this window adds to any of them. */
  readonly listeners = new Listeners<{ id: string; event: AnyEvent }>();
  readonly #open = new WeakCache(
    (id) => new Transcript(this.fileOf(id), this.warn, (event) => this.listeners.notify({ id, event })),
  );

  constructor(
    private readonly folder: string,
    private readonly warn: (message: string) => void,
  ) {}

  fileOf(id: string): string {
    return join(this.folder, `${id}.jsonl`);
  }

  get(id: string): Transcript {
    const transcript = this.#open.get(id);
    transcript.catchUp();
    return transcript;
  }

  /** Like `get`, but a long one does not block the host. */
  async load(id: string): Promise<Transcript> {
    const transcript = this.#open.get(id);
    await transcript.load();
    return transcript;
  }
}
