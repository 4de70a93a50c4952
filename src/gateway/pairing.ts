import type { ChannelMessage } from '../channels/index.ts';
import { Listeners } from '../session/listeners.ts';
import { identityOf } from './identity.ts';
import { newCode } from './people.ts';

const LIFE_MS = 3600_000;
const REMIND_MS = 60_000;
const MAX_WAITING = 20;
const MAX_NAME_CHARS = 40;

export interface PairingRequest {
  identity: string;
  /** What they call themselves, which proves nothing. The code does. */
  name?: string;
  code: string;
  at: number;
  toldAt: number;
}

/** Strangers who have knocked. Their text is never stored or shown, and a flood of them costs nothing. */
export class Pairing {
  /** Told of a new request, and with nothing when one has gone. */
  readonly listeners = new Listeners<PairingRequest | undefined>();
  readonly #requests = new Map<string, PairingRequest>();

  constructor(private readonly now: () => number) {}

  get waiting(): PairingRequest[] {
    for (const [identity, { at }] of this.#requests) if (this.now() - at > LIFE_MS) this.#requests.delete(identity);
    return [...this.#requests.values()];
  }

  /** What to tell them, if anything. */
  knock(message: ChannelMessage): string | undefined {
    const identity = identityOf(message);
    const at = this.now();
    const { waiting } = this;
    const known = this.#requests.get(identity);
    if (message.groupId || (known ? at - known.toldAt < REMIND_MS : waiting.length >= MAX_WAITING)) return undefined;
    const name = message.userName?.replace(/[\p{C}\s]+/gu, ' ').slice(0, MAX_NAME_CHARS);
    const request = { identity, name, code: newCode(), at, ...known, toldAt: at };
    this.#requests.set(identity, request);
    if (!known) this.listeners.notify(request);
    return `You are not known here. Give the owner this pairing code, to approve in their editor: \`${request.code}\``;
  }

  remove(identity: string): void {
    if (this.#requests.delete(identity)) this.listeners.notify(undefined);
  }
}
