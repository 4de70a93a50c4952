import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { ToolSpec } from '../agent/messages.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Tool } from '../agent/tool.ts';
import { queue } from '../agent/turns.ts';
import { mcpParts } from '../permissions/mcp-names.ts';
import { Listeners } from '../session/listeners.ts';
import type { InputRequest } from '../session/platform.ts';
import { checked } from '../tools/define.ts';
import { type Input, McpConfig } from './config.ts';
import { outputOf } from './result.ts';
import { Server, type ServerParts, type ServerState } from './server.ts';

const MAX_SHOWN_CHARS = 10_000;
const Arguments = z.record(z.string(), z.unknown());

export interface BoundMcpTool extends Tool {
  spec: ToolSpec;
}

export interface McpTool {
  spec: ToolSpec;
  bind(outputDir: string): BoundMcpTool;
}

export interface McpState {
  name: string;
  /** The file that defines it. */
  source: string;
  state: ServerState;
  detail?: string;
  toolCount: number;
}

interface Parts extends Pick<ServerParts, 'platform' | 'approvals' | 'choices'> {
  /** Asked one at a time. Nothing if the user would not say. */
  askInput?(input: InputRequest): Promise<string | undefined>;
}

/** The workspace's MCP servers, each with one connection that all agents share. */
export class McpServers {
  /** Told when a server's state or tools change. */
  readonly listeners = new Listeners();
  readonly #config: McpConfig;
  #servers: Server[] = [];
  /** Kept for this window only. */
  readonly #answers = new Map<string, Promise<string | undefined>>();
  readonly #asking = queue();
  readonly #reading = queue();
  #closing: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(private readonly parts: Parts) {
    this.#config = new McpConfig((message) => parts.platform.warn(message));
  }

  /** Asks for consent where needed, and connects. Gives the tools that are there after at most `waitMs`. */
  async tools(waitMs: number): Promise<McpTool[]> {
    await this.refresh();
    // A question that has been left open holds up only the call that raised it.
    const attempts = this.#servers.filter(({ state }) => state !== 'asking').map((server) => server.ensure());
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, waitMs);
      void Promise.all(attempts).then(() => resolve(clearTimeout(timer)));
    });
    return this.known();
  }

  /** Those of the servers that are connected, or that have crashed and will be started again by a call. */
  known(): McpTool[] {
    return this.#servers.flatMap(({ tools }) => tools.map(({ spec }) => this.toolFor(spec)));
  }

  /** Also for a spec in a conversation's frozen list, whose server may not be there now. A call finds out. */
  toolFor(spec: ToolSpec): McpTool {
    const { name } = spec;
    const { server, tool } = mcpParts(name);
    const listed = this.#named(server)?.tools.find((each) => each.spec.name === name)?.listed;
    const bind = (outputDir: string): BoundMcpTool => ({
      name,
      spec,
      effect: listed?.annotations?.readOnlyHint ? 'read' : 'write',
      run: async (raw, { permit, signal }) => {
        const input = checked(Arguments, raw, `${name} input`);
        await permit({ kind: 'mcp', server, tool, input: shown(input) });
        await this.refresh();
        return outputOf(await this.#get(server).call(name, input, signal), outputDir);
      },
    });
    return { spec, bind };
  }

  states(): McpState[] {
    return this.#servers.map(({ entry: { name, source }, state, detail, tools }) => {
      return { name, source, state, detail, toolCount: tools.length };
    });
  }

  /** Asks again for its inputs, and for consent if that was declined. Resolves once it is ready, or will not be. */
  async restart(name: string): Promise<void> {
    await this.refresh();
    const server = this.#get(name);
    const { source, definition } = server.entry;
    for (const { id } of definition?.inputs ?? []) this.#answers.delete(`${source} ${id}`);
    await server.start({ asksAgain: true });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#keep([]);
    await this.#closing;
  }

  #named(name: string): Server | undefined {
    return this.#servers.find(({ entry }) => entry.name === name);
  }

  #get(name: string): Server {
    const server = this.#named(name);
    if (!server) throw new Refusal(`There is no MCP server called ${name} now.`);
    return server;
  }

  /** Makes the servers those of the files, and starts none. One whose definition has changed is another server. */
  refresh(): Promise<void> {
    const { platform, approvals, choices } = this.parts;
    const parts: ServerParts = {
      platform,
      approvals,
      choices,
      answerTo: (input, source) => this.#answerTo(input, source),
      onChange: () => this.listeners.notify(),
    };
    const read = async (): Promise<void> => {
      // Nothing may run in read-only mode, and a server is a program.
      const folders = platform.settings().permissionMode === 'readOnly' ? [] : platform.folders();
      const entries = await this.#config.read(folders);
      if (this.#isClosed) return;
      this.#keep(
        entries.map(
          (entry) => this.#servers.find((server) => isDeepStrictEqual(server.entry, entry)) ?? new Server(entry, parts),
        ),
      );
    };
    return this.#reading(read);
  }

  #keep(servers: Server[]): void {
    const gone = this.#servers.filter((server) => !servers.includes(server));
    this.#servers = servers;
    if (gone.length === 0) return;
    this.#closing = Promise.all([this.#closing, ...gone.map((server) => server.close())]);
    this.listeners.notify();
  }

  #answerTo({ id, description = id, password = false, ...rest }: Input, source: string): Promise<string | undefined> {
    const key = `${source} ${id}`;
    const request = { id, description, password, default: rest.default, options: rest.options };
    const answer = this.#answers.get(key) ?? this.#asking(async () => this.parts.askInput?.(request));
    this.#answers.set(key, answer);
    return answer;
  }
}

function shown(input: Record<string, unknown>): string {
  const json = JSON.stringify(input, null, 2);
  const rest = json.length - MAX_SHOWN_CHARS;
  return rest > 0 ? `${json.slice(0, MAX_SHOWN_CHARS).toWellFormed()}\n[${rest} more characters are not shown.]` : json;
}
