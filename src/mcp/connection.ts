// A bundle of its own: the client is large, and most workspaces have no server.

import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import {
  type CallToolResult,
  Client,
  INTERNAL_ERROR,
  InsufficientScopeError,
  isJSONRPCRequest,
  ProtocolError,
  SdkError,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import * as z from 'zod';
import { codeOf, messageOf } from '../agent/refusal.ts';
import { queue } from '../agent/turns.ts';
import { untilAborted } from '../session/abort.ts';
import { ProcessTransport } from './process-transport.ts';
import type { Address } from './variables.ts';

/** A first `npx` or `docker run` downloads the server. */
const START_TIMEOUT_MS = 120_000;
const SILENCE_TIMEOUT_MS = 3_600_000;
const FAREWELL_TIMEOUT_MS = 1000;
const MAX_PAGES = 50;
const MAX_STDERR_CHARS = 600;

/** Looser than the library's, by which one odd schema would cost a server all its tools. */
const Listed = z.object({
  name: z.string().min(1),
  description: z.string().optional().catch(undefined),
  inputSchema: z.record(z.string(), z.unknown()).catch({}),
  annotations: z.object({ readOnlyHint: z.boolean().optional() }).optional().catch(undefined),
  execution: z.object({ taskSupport: z.string().optional() }).optional().catch(undefined),
});
const Page = z.object({ tools: z.array(Listed), nextCursor: z.string().nullish() });
export type Listed = z.infer<typeof Listed>;

export interface Connection {
  call(tool: Listed, input: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult>;
}

export interface Line {
  /** Aborting it closes the connection, or gives up on making one. */
  signal: AbortSignal;
  /** Called before `connect` resolves, and at each change. */
  onTools(tools: Listed[]): void;
  onLost(reason: string): void;
  /** Gets what resolves once the server is gone. */
  onClosing(closed: Promise<void>): void;
}

export async function connect(address: Address, line: Line): Promise<Connection> {
  const { signal } = line;
  signal.throwIfAborted();
  let stderr = '';
  const transport = transportTo(address, (text) => {
    stderr = (stderr + text).slice(-MAX_STDERR_CHARS);
  });
  const explain = (error: unknown): string =>
    [reasonFor(error, address), stripVTControlCharacters(stderr).trim()].filter(Boolean).join(' It wrote: ');
  const inTurn = queue();
  const list = (): Promise<void> => inTurn(async () => line.onTools(await listTools(client, signal)));
  const client = new Client(
    { name: 'offshoot', version: '1' },
    {
      // Probing for the newer protocol ends some servers that are programs.
      versionNegotiation: { mode: address.type === 'http' ? 'auto' : 'legacy' },
      listChanged: { tools: { autoRefresh: false, debounceMs: 50, onChanged: () => void list().catch(() => {}) } },
    },
  );
  signal.addEventListener('abort', () => line.onClosing(transport.close().catch(() => {})));
  try {
    // The library's signal and timeout do not cover the wait for an SSE server's first event.
    const connecting = untilAborted(client.connect(transport, { signal, timeout: START_TIMEOUT_MS }), signal);
    await untilAborted(connecting, AbortSignal.timeout(START_TIMEOUT_MS));
    await list();
  } catch (error) {
    throw new Error(explain(error));
  }
  client.onclose = () => line.onLost(explain('The server stopped.'));
  // A stream that comes back by itself would be a session that was never opened.
  client.onerror = (error) => error instanceof SseError && line.onLost(explain(error));

  return {
    async call({ name, inputSchema }, input, signal) {
      try {
        return await client.callTool(
          { name, arguments: input },
          {
            signal,
            toolDefinition: { name, inputSchema } as Tool,
            timeout: SILENCE_TIMEOUT_MS,
            resetTimeoutOnProgress: true,
            onprogress() {},
          },
        );
      } catch (error) {
        if (!signal.aborted && endsSession(error)) line.onLost(explain(error));
        throw new Error(line.signal.aborted ? explain(error) : reasonFor(error, address));
      }
    },
  };
}

/** The server cannot be reached, or has forgotten the session. */
function endsSession(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status === 400 || error.status === 404;
  return !(error instanceof ProtocolError || error instanceof SdkError || error instanceof InsufficientScopeError);
}

/** The library lets a call whose stream has broken wait out its timeout. It ignores an answer that comes second. */
class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!isJSONRPCRequest(message) || message.method !== 'tools/call') return super.send(message, options);
    const error = { code: INTERNAL_ERROR, message: 'The connection broke before it answered.' };
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }

  /** A server keeps a session, and all that it opened for it, until it is told. */
  override async close(): Promise<void> {
    await Promise.race([
      this.terminateSession().catch(() => {}),
      sleep(FAREWELL_TIMEOUT_MS, undefined, { ref: false }),
    ]);
    await super.close();
  }
}

function transportTo(address: Address, onStderr: (text: string) => void): Transport {
  if (address.type !== 'stdio') {
    const Remote = address.type === 'sse' ? SSEClientTransport : HttpTransport;
    return new Remote(new URL(address.url), { requestInit: { headers: address.headers } });
  }
  // Windows has no process groups but ends a child with its parent, and needs the library to start a .cmd file.
  const transport =
    process.platform === 'win32'
      ? new StdioClientTransport({ ...address, stderr: 'pipe' })
      : new ProcessTransport(address);
  transport.stderr?.on('data', (chunk) => onStderr(String(chunk)));
  return transport;
}

async function listTools(client: Client, signal: AbortSignal): Promise<Listed[]> {
  const tools: Listed[] = [];
  if (!client.getServerCapabilities()?.tools) return tools;
  let cursor: string | undefined;
  for (let count = 0; count === 0 || (cursor && count < MAX_PAGES); count++) {
    const page = await client.request({ method: 'tools/list', params: cursor ? { cursor } : {} }, Page, { signal });
    tools.push(...page.tools);
    cursor = page.nextCursor ?? undefined;
  }
  return tools.filter(({ execution }) => execution?.taskSupport !== 'required');
}

function reasonFor(error: unknown, address: Address): string {
  if (address.type === 'stdio' && codeOf(error) === 'ENOENT')
    return `The command ${address.command}, or its folder ${address.cwd}, was not found.`;
  const status = error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;
  if (status === 401 || status === 403)
    return `It wants credentials (HTTP ${status}). OAuth is not supported: give a token in "headers".`;
  const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : '';
  return `${messageOf(error)}${cause}`.slice(0, 2000);
}
