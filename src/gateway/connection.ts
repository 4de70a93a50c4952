import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../agent/refusal.ts';
import type { Channel, ChannelState, MessageHandler, PermanentFailure } from '../channels/index.ts';
import { untilAborted } from '../session/abort.ts';
import type { WindowLease } from '../session/window.ts';
import { own } from './ownership.ts';

const FIRST_WAIT_MS = 1000;
const MAX_WAIT_MS = 60_000;

export interface Source {
  name: string;
  /** Changes when the channel has to be made again. */
  version: unknown;
  /** Stands for its token, which only one window of any workspace may use. */
  lockFolder?: string;
  open(): Promise<Channel>;
}

export type State = ChannelState | { status: 'standby'; detail: string };

/** Keeps one channel connected. */
export class Connection {
  state: State = { status: 'connecting' };
  /** Set once it has connected. */
  channel: Channel | undefined;
  readonly #closing = new AbortController();
  readonly #running: Promise<void>;
  #opened: Channel | undefined;
  #lease: WindowLease | undefined;

  constructor(
    readonly source: Source,
    private readonly handler: MessageHandler,
    private readonly onChange: () => void,
  ) {
    this.#running = this.#connect().catch((error) => this.#show({ status: 'failed', detail: messageOf(error) }));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.channel = undefined;
    await this.#running;
    try {
      await this.#opened?.disconnect?.();
    } catch {
      // Another extension's channel must not keep the bridge from closing.
    }
    this.#lease?.release();
  }

  async #connect(): Promise<void> {
    const { signal } = this.#closing;
    const { lockFolder } = this.source;
    if (lockFolder)
      this.#lease = await own(lockFolder, signal, () =>
        this.#show({ status: 'standby', detail: 'Another window is using this bot' }),
      );
    const channel = await this.source.open();
    this.#opened = channel;
    channel.onMessage((message) =>
      signal.aborted ? Promise.reject(new Error('The bridge has closed.')) : this.handler(message),
    );
    channel.onState?.((state) => this.#show(state));
    for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(2 * waitMs, MAX_WAIT_MS)) {
      try {
        await untilAborted(Promise.resolve(channel.connect()), signal);
        break;
      } catch (error) {
        if (signal.aborted || (error as PermanentFailure | undefined)?.isPermanent) throw error;
        this.#show({ status: 'reconnecting', detail: messageOf(error) });
        await sleep(waitMs, undefined, { signal });
      }
    }
    this.channel = channel;
    this.state = this.state.status === 'connected' ? this.state : { status: 'connected' };
    this.onChange();
  }

  #show(state: State): void {
    if (this.#closing.signal.aborted || (state.status === this.state.status && state.detail === this.state.detail))
      return;
    this.state = state;
    this.onChange();
  }
}
