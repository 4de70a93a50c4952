import {
  appendFileSync,
  closeSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import * as z from 'zod';
import { messageOf } from '../agent/refusal.ts';
import { giveWay } from '../agent/turns.ts';
import { checkVersion, VERSION } from '../files/format.ts';
import { statIfPresent } from '../files/store.ts';
import { withoutSecrets } from './secrets.ts';

const SLICE_BYTES = 256 * 1024;
const RETRY_MS = 1000;
const Header = z.object({ offshoot: z.string(), version: z.number() });

export interface JournalOptions<Event> {
  file: string;
  /** Names the format in the first line. */
  kind: string;
  schema: z.ZodType<Event>;
  apply(event: Event): void;
  /** For trouble that does not stop the work: a damaged line, or a write that has to wait. */
  warn(message: string): void;
}

/** Append-only JSONL. Several windows may share one; each sees the others' lines at its next read or write. */
export class Journal<Event> {
  #offset = 0;
  #endsInMidLine = false;
  /** Lines already applied here that have not yet been read back from the file. */
  readonly #unconfirmed: string[] = [];
  /** Lines that have been read, the last first. */
  #unapplied: string[] = [];
  /** Set while there are lines that could not be written. */
  #retry: NodeJS.Timeout | undefined;

  constructor(private readonly options: JournalOptions<Event>) {}

  /** Applies what has been added to the file since the last call. */
  catchUp(): void {
    this.#applyNew(Infinity);
  }

  /** The same in slices, for a file that may be long. */
  async load(): Promise<void> {
    for (let size = SLICE_BYTES; ; await nextTick()) {
      const before = this.#offset;
      if (this.#applyNew(size) < size) return;
      if (this.#offset === before) size *= 2;
    }
  }

  /** Gives how many bytes it read. */
  #applyNew(maxBytes: number): number {
    const bytes = this.#readNew(maxBytes);
    const end = bytes.lastIndexOf(10) + 1;
    const lines = bytes.toString('utf8', 0, end).split('\n').slice(0, -1);
    if (this.#offset === 0 && lines[0]) checkVersion(this.options.file, parseJson(lines[0]));
    this.#offset += end;
    this.#endsInMidLine = end < bytes.length;
    // A listener may read on from within `apply`, and must not overtake these.
    this.#unapplied = [...lines.reverse(), ...this.#unapplied];
    for (let line = this.#unapplied.pop(); line !== undefined; line = this.#unapplied.pop()) {
      if (line === this.#unconfirmed[0]) this.#unconfirmed.shift();
      else if (line.trim() !== '') this.#applyLine(line);
    }
    return bytes.length;
  }

  /** The event takes effect even if the disk is full; it is written once there is room. */
  append(given: Event): void {
    const event = withoutSecrets(given);
    this.catchUp();
    this.#unconfirmed.push(JSON.stringify(event));
    this.#flush();
    this.options.apply(event);
    // Read back at once: if another window erased it first, it would be taken for unwritten.
    this.catchUp();
  }

  /** Whether all that was appended is in the file, after one more try if it was not. */
  save(): boolean {
    if (this.#retry) this.#flush();
    return !this.#retry;
  }

  /** Swaps the file for a shorter one that adds up to the same. Only for a journal with one writer. */
  replaceWith(events: Event[]): void {
    const { file, kind } = this.options;
    const bytes = Buffer.from(
      `${[{ offshoot: kind, version: VERSION }, ...events].map((each) => JSON.stringify(each)).join('\n')}\n`,
    );
    try {
      if (!this.save()) return;
      writeFileSync(`${file}.new`, bytes, { mode: 0o600, flush: true });
      renameSync(`${file}.new`, file);
      [this.#offset, this.#endsInMidLine, this.#unconfirmed.length] = [bytes.length, false, 0];
    } catch {
      // The longer one is still whole.
    }
  }

  /**
   * Overwrites the stored events that `isUnwanted` picks with spaces, so that other windows keep their place. The last
   * go first, so that what a crash leaves still makes sense.
   */
  async erase(isUnwanted: (event: Event) => boolean): Promise<void> {
    this.catchUp();
    const file = await open(this.options.file, 'r+');
    try {
      const bytes = await file.readFile();
      for (let end = bytes.lastIndexOf(10); end > 0; ) {
        const start = bytes.lastIndexOf(10, end - 1) + 1;
        const data = this.#eventIn(bytes.toString('utf8', start, end));
        if (data && isUnwanted(data)) writeSync(file.fd, ' '.repeat(end - start), start);
        end = start - 1;
        await giveWay();
      }
    } finally {
      await file.close();
    }
  }

  #eventIn(line: string): Event | undefined {
    return line.trim() === '' ? undefined : this.options.schema.safeParse(parseJson(line)).data;
  }

  #flush(): void {
    const { file, kind, warn } = this.options;
    try {
      // A write that failed may have got part of the way.
      if (this.#retry) this.catchUp();
      if (this.#offset === 0) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      if (this.#endsInMidLine) {
        appendFileSync(file, '\n');
        this.catchUp();
      }
      const header = this.#offset === 0 ? [JSON.stringify({ offshoot: kind, version: VERSION })] : [];
      appendFileSync(file, `${[...header, ...this.#unconfirmed].join('\n')}\n`, { mode: 0o600 });
      clearInterval(this.#retry);
      this.#retry = undefined;
    } catch (error) {
      if (!this.#retry) warn(`Offshoot cannot save its history, and will keep trying: ${messageOf(error)}`);
      this.#retry ??= setInterval(() => this.#flush(), RETRY_MS).unref();
    }
  }

  #readNew(maxBytes: number): Buffer {
    const length = statIfPresent(this.options.file)?.size ?? 0;
    // It has been deleted. What has been applied stays so, and what follows begins a new file.
    if (length === 0 && this.#offset > 0 && !this.#retry) [this.#offset, this.#unconfirmed.length] = [0, 0];
    const size = Math.min(length - this.#offset, maxBytes);
    if (size <= 0) return Buffer.alloc(0);
    const bytes = Buffer.allocUnsafe(size);
    const fd = openSync(this.options.file, 'r');
    try {
      return bytes.subarray(0, readSync(fd, bytes, 0, size, this.#offset));
    } finally {
      closeSync(fd);
    }
  }

  #applyLine(line: string): void {
    const value = parseJson(line);
    const event = this.options.schema.safeParse(value);
    if (event.success) this.options.apply(event.data);
    else if (!Header.safeParse(value).success) this.options.warn(`Skipped a damaged line in ${this.options.file}.`);
  }
}

export function parseJson(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
