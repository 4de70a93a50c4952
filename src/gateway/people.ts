import { createHash, randomInt } from 'node:crypto';
import { Refusal } from '../agent/refusal.ts';
import type { ChannelMessage } from '../channels/index.ts';
import type { Audience } from '../session/audience.ts';
import type { Books } from './books.ts';
import { addressOf, identityOf } from './identity.ts';
import type { BridgePlatform } from './platform.ts';

const LINK_MS = 10 * 60_000;
/** No character that reads like another. */
const CODE_LETTERS = 'ABCDEFGHJKMNPQRSTUVWXYZ23456789';

export function newCode(): string {
  return Array.from({ length: 8 }, () => CODE_LETTERS[randomInt(CODE_LETTERS.length)]).join('');
}

export function digestOf(...parts: (string | undefined)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 20);
}

/** Who may talk to the agent, and whose conversation each message belongs to. */
export class People {
  readonly #linkCodes = new Map<string, { code: string; until: number }>();

  constructor(
    private readonly platform: BridgePlatform,
    private readonly books: Books,
  ) {}

  roleOf(identity: string): Audience['role'] | undefined {
    const { owners, allowFrom } = this.platform.settings();
    return owners.includes(identity) ? 'owner' : allowFrom.includes(identity) ? 'sender' : undefined;
  }

  /** The identity that stands for all those which have been linked with this one. */
  personOf(identity: string): string {
    const { links, isolationScope } = this.platform.settings();
    if (isolationScope === 'channel') return identity;
    const linked = this.books.links.get(identity) ?? identity;
    return links.find((person) => person.includes(linked))?.[0] ?? linked;
  }

  /** The role is part of the key, so that whoever loses it loses what was seen with it. Nothing for a stranger. */
  audienceOf(message: ChannelMessage): Audience | undefined {
    const identity = identityOf(message);
    const via = addressOf(message);
    const own = this.roleOf(identity);
    if (!own) return undefined;
    const role = via.isGroup ? 'sender' : own;
    return { key: this.keyOf({ role, via, identity }), role, via, identity };
  }

  /** As the links and the scope now stand. */
  keyOf({ role, via, identity }: Omit<Audience, 'key'>): string {
    return via.isGroup ? digestOf('group', via.channel, via.to) : digestOf(role, this.personOf(identity));
  }

  /** Whether what was begun for an audience may still be told to it. */
  isStillAllowed({ identity, role }: Audience): boolean {
    const now = this.roleOf(identity);
    return role === 'owner' ? now === 'owner' : !!now;
  }

  offerLink(identity: string): string {
    const code = newCode();
    this.#linkCodes.set(identity, { code, until: this.platform.now() + LINK_MS });
    return code;
  }

  /** Gives the identity that `identity` now shares a conversation with. */
  link(identity: string, code: string): string {
    const [other] =
      [...this.#linkCodes].find(
        ([, offer]) => offer.code === code.toUpperCase() && offer.until > this.platform.now(),
      ) ?? [];
    if (!other || other === identity)
      throw new Refusal('That code is unknown or has expired. Send /link from your other account for a new one.');
    this.#linkCodes.delete(other);
    this.books.record({ type: 'linked', identity, to: this.books.links.get(other) ?? other });
    return other;
  }

  unlink(identity: string): void {
    for (const [from, to] of [...this.books.links])
      if (from === identity || to === identity) this.books.record({ type: 'linked', identity: from });
  }
}
