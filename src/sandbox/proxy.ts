import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { join } from 'node:path';
import { createHttpProxyServer } from '@anthropic-ai/sandbox-runtime/dist/sandbox/http-proxy.js';
import {
  canonicalizeHost,
  isValidHost,
  resolveParentProxy,
} from '@anthropic-ai/sandbox-runtime/dist/sandbox/parent-proxy.js';
import { createResolvedAddressGuard } from '@anthropic-ai/sandbox-runtime/dist/sandbox/resolved-address-guard.js';

/** In the library's terms. Linux commands reach their proxy by a socket file, macOS commands by a port and password. */
export type ProxyAddress =
  { httpSocketPath: string; socksSocketPath: string } | { httpProxyPort: number; proxyAuthToken: string };

/** Keeps an allowed name from resolving to this machine or to a cloud's metadata service. */
const guard = createResolvedAddressGuard();
const parentProxy = resolveParentProxy();

/** A command's only way to the network. Each has its own, so that none can use what another was allowed. */
export async function startProxy(
  folder: string,
  askHost: (host: string, port: number) => Promise<boolean>,
): Promise<{ address: ProxyAddress; close(): void }> {
  const proxyAuthToken = process.platform === 'linux' ? undefined : randomUUID();
  const server = createHttpProxyServer({
    filter: (port, host) => isValidHost(host) && askHost(canonicalizeHost(host) ?? host, port),
    lookupFor: (port) => guard.lookupFor(port),
    parentProxy,
    proxyAuthToken,
  });
  // The server forgets a connection once it has become a tunnel.
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  const path = join(folder, 'proxy');
  await once(server.listen(proxyAuthToken ? { host: '127.0.0.1', port: 0 } : { path }), 'listening');
  return {
    address: proxyAuthToken
      ? { httpProxyPort: (server.address() as AddressInfo).port, proxyAuthToken }
      : { httpSocketPath: path, socksSocketPath: path },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
