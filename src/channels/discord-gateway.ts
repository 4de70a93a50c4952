import { setTimeout as sleep } from 'node:timers/promises';
import {
  type APIGatewayBotInfo,
  GatewayCloseCodes,
  type GatewayDispatchPayload,
  GatewayIntentBits,
} from '@discordjs/core';
import {
  DefaultWebSocketManagerOptions,
  type SessionInfo,
  WebSocketShard,
  type WebSocketShardDestroyOptions,
  WebSocketShardEvents,
} from '@discordjs/ws';
import { Busy, ignore, type Link, untilEnded } from './adapter.ts';
import { PermanentFailure } from './index.ts';

/** Direct messages and mentions come with their text without the privileged Message Content intent. */
const INTENTS = GatewayIntentBits.GuildMessages | GatewayIntentBits.DirectMessages;
const IDENTIFY_GAP_MS = 5000;
/** Discord resets the token of a bot that uses up its day's sessions. */
const SESSIONS_KEPT = 50;
const SESSION_GONE = [GatewayCloseCodes.InvalidSeq, GatewayCloseCodes.SessionTimedOut];

function closeError(code: number): Error | undefined {
  if (code === GatewayCloseCodes.AuthenticationFailed) return new PermanentFailure('The bot token was refused.');
  const isFinal = code >= GatewayCloseCodes.InvalidShard && code <= GatewayCloseCodes.DisallowedIntents;
  return isFinal ? new PermanentFailure(`The gateway refused the bot (${GatewayCloseCodes[code]}).`) : undefined;
}

/** Left to itself, a shard reconnects twice a second, and gives up its session at any network error. */
class SingleUseShard extends WebSocketShard {
  onEnd: (reason?: string) => void = ignore;

  override destroy({ reason }: WebSocketShardDestroyOptions = {}): Promise<void> {
    this.onEnd(reason);
    // The library leaves a socket that is still opening, and waits on one that is dead. A cut one can be resumed.
    const { connection } = this as unknown as {
      connection: { on(event: 'error', listener: () => void): void; terminate(): void } | null;
    };
    connection?.on('error', ignore);
    connection?.terminate();
    return super.destroy();
  }
}

type Listen = (
  info: APIGatewayBotInfo,
  link: Link,
  store: (event: GatewayDispatchPayload) => Promise<void>,
) => Promise<void>;

/** Discord takes no acknowledgement. Instead, each connection resumes after the last event that was stored. */
export function gateway(token: string): Listen {
  let session: SessionInfo | null = null;
  let identifiedAt = 0;

  async function mayIdentify({ session_start_limit: limit }: APIGatewayBotInfo, signal: AbortSignal): Promise<void> {
    if (limit.remaining <= SESSIONS_KEPT) {
      throw new Busy(limit.reset_after, 'This bot has nearly used up its connections for the day. Waiting for more.');
    }
    await sleep(Math.max(0, identifiedAt + IDENTIFY_GAP_MS - Date.now()), undefined, { signal });
  }

  return async (info, { signal, ready }, store) => {
    if (!session) await mayIdentify(info, signal);
    const shard = new SingleUseShard(
      {
        options: {
          ...DefaultWebSocketManagerOptions,
          token,
          intents: INTENTS,
          shardCount: 1,
          gatewayInformation: info,
        },
        retrieveSessionInfo: () => session,
        updateSessionInfo(_, next) {
          if (next && next.sessionId !== session?.sessionId) session = next;
        },
        async waitForIdentify() {
          identifiedAt = Date.now();
        },
      },
      0,
    );
    let isUp = false;
    let stored = Promise.resolve();
    await untilEnded(signal, (end) => {
      shard.onEnd = (reason) => {
        if (reason === 'Invalid session') session = null;
        end();
      };
      shard.on(WebSocketShardEvents.Closed, (code) => {
        if (SESSION_GONE.includes(code)) session = null;
        end(closeError(code));
      });
      shard.on(WebSocketShardEvents.Error, end);
      shard.on(WebSocketShardEvents.Dispatch, (event) => {
        // Once one has failed, those after it are skipped, and so come again in order.
        stored = stored.then(async () => {
          await store(event);
          if (session) session.sequence = Math.max(session.sequence, event.s);
        });
        stored.catch(end);
      });
      shard.connect().then(() => {
        isUp = true;
        ready();
      }, end);
    }).finally(async () => {
      await shard.destroy();
      await stored.catch(ignore);
      // The session's own address may be the thing that has gone.
      if (session && !isUp) session.resumeURL = info.url;
    });
  };
}
