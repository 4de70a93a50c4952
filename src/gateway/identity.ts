import type { ChannelMessage } from '../channels/index.ts';
import type { Address } from '../session/audience.ts';

/** A channel's name has no colon, so no two senders can come to one identity. */
export function identityOf({ channel, userId }: ChannelMessage): string {
  return `${channel}:${userId}`;
}

export function addressOf({ channel, userId, groupId }: ChannelMessage): Address {
  return { channel, to: groupId ?? userId, isGroup: groupId !== undefined };
}

export function directAddressOf(identity: string): Address {
  const colon = identity.indexOf(':');
  return { channel: identity.slice(0, colon), to: identity.slice(colon + 1), isGroup: false };
}
