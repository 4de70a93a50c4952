import { request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { Socket } from 'node:net';
import { addAbortSignal } from 'node:stream';

/** What undici's WebSocket gives a dispatcher. Check it when changing the pinned version of Slack's library. */
interface Handshake {
  origin: string;
  path: string;
  headers: Record<string, string>;
}

interface Handler {
  onUpgrade(status: number, rawHeaders: Buffer[], socket: Socket): void;
  onError(error: Error): void;
}

/**
 * Opens Slack's socket with Node's `request`, to which the editor adds its proxy and certificates. The library's own
 * dispatcher goes round both, and does not say why it failed. Aborting `signal` cuts the socket.
 */
export function nodeDispatcher(
  signal: AbortSignal,
  onFailure: (error: Error) => void,
): { dispatch(handshake: Handshake, handler: Handler): boolean } {
  return {
    dispatch({ origin, path, headers }, handler) {
      const request = origin.startsWith('https:') ? secureRequest : plainRequest;
      const opening = request(origin + path, {
        headers: { ...headers, connection: 'upgrade', upgrade: 'websocket' },
        signal,
      });
      opening.on('upgrade', ({ rawHeaders }, socket, head) => {
        socket.unshift(head);
        const bytes = rawHeaders.map((text) => Buffer.from(text, 'latin1'));
        handler.onUpgrade(101, bytes, addAbortSignal(signal, socket).on('error', onFailure));
      });
      opening.on('response', ({ statusCode }) => opening.destroy(new Error(`The socket was refused (${statusCode}).`)));
      opening.on('error', (error) => {
        onFailure(error);
        handler.onError(error);
      });
      opening.end();
      return true;
    },
  };
}
