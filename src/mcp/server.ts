import { createHash } from 'node:crypto';
import { relative } from 'node:path';
import type { CallToolResult } from '@modelcontextprotocol/client';
import { t } from '../agent/l10n.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { wideController } from '../agent/turns.ts';
import { untilAborted } from '../session/abort.ts';
import type { Approvals } from '../session/approvals.ts';
import type { Choices } from '../session/choices.ts';
import type { Platform } from '../session/platform.ts';
import { withoutSecrets } from '../session/secrets.ts';
import type { Definition, Entry, Input } from './config.ts';
import type { Connection } from './connection.ts';
import { type Offered, offeredBy } from './specs.ts';
import { addressOf, withheldIn } from './variables.ts';

const RETRY_AFTER_MS = 60_000;

export type ServerState = 'asking' | 'declined' | 'starting' | 'ready' | 'failed';

export interface ServerParts {
  platform: Platform;
  approvals: Approvals;
  choices: Choices;
  /** Nothing if the user would not say. */
  answerTo(input: Input, source: string): Promise<string | undefined>;
  onChange(): void;
}

/** One server under one definition: the user's consent to it, its connection and its tools. */
export class Server {
  state: ServerState = 'starting';
  detail: string | undefined;
  /** They stay while a server that crashed waits for its next use. */
  tools: Offered[] = [];
  /** Ends the present attempt, with its question or its connection. */
  #line = wideController();
  #attempt: Promise<void> | undefined;
  #connection: Connection | undefined;
  #closed = Promise.resolve();
  #retryAt = 0;
  #warned: string | undefined;

  constructor(
    readonly entry: Entry,
    private readonly parts: ServerParts,
  ) {}

  /** Starts it unless it is up, on its way, declined, or has just failed to start. Resolves once that is settled. */
  ensure(): Promise<void> {
    const isDue = this.state === 'failed' && Date.now() >= this.#retryAt;
    return !this.#attempt || isDue ? this.start() : this.#attempt;
  }

  start({ asksAgain = false } = {}): Promise<void> {
    const closed = this.close();
    this.#line = wideController();
    const line = this.#line;
    this.#show('starting');
    this.#attempt = this.#open(closed, line, asksAgain).catch((error) => {
      if (line.signal.aborted) return;
      line.abort();
      this.tools = [];
      this.#retryAt = Date.now() + RETRY_AFTER_MS;
      this.#show('failed', messageOf(error));
      const { name, source } = this.entry;
      if (this.#warned !== this.detail)
        this.parts.platform.warn(t('The MCP server {0} of {1} did not start. {2}', name, source, this.detail ?? ''));
      this.#warned = this.detail;
    });
    return this.#attempt;
  }

  async call(name: string, input: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    await untilAborted(this.state === 'failed' ? this.start() : this.ensure(), signal);
    const [connection, line] = [this.#connection, this.#line];
    const which = `The MCP server ${this.entry.name}`;
    if (!connection) throw new Refusal(`${which} is not running. ${this.detail ?? ''}`.trim());
    const tool = this.tools.find(({ spec }) => spec.name === name);
    if (!tool) throw new Refusal(`${which} no longer has this tool.`);
    return connection.call(tool.listed, input, signal).catch((error) => {
      const next = line.signal.aborted ? '\nIt may or may not have done the work. The next call connects again.' : '';
      throw new Refusal(withoutSecrets(`${which} failed: ${messageOf(error)}${next}`));
    });
  }

  /** Resolves once its process is gone. */
  close(): Promise<void> {
    this.#connection = undefined;
    this.#line.abort();
    return this.#closed;
  }

  async #open(closed: Promise<void>, line: AbortController, asksAgain: boolean): Promise<void> {
    const { platform, answerTo } = this.parts;
    const { name, source, folder, definition, remark } = this.entry;
    const { signal } = line;
    if (!definition) throw new Refusal(remark);
    const { key } = await platform.endpoint();
    signal.throwIfAborted();
    if (!(await this.#hasConsent(definition, withheldIn(definition, key), asksAgain, signal)))
      return this.#decline('The user declined it.');
    const answers = new Map<Input, string>();
    for (const input of definition.inputs ?? []) {
      this.#show('asking');
      const answer = await untilAborted(answerTo(input, source), signal);
      if (answer === undefined) return this.#decline(`No value was given for the input "${input.id}".`);
      answers.set(input, answer);
    }
    this.#show('starting');
    const address = await addressOf(definition, { folder, home: platform.home, key, answers });
    const [{ connect }] = await Promise.all([import('./connection.ts'), closed]);
    const connection = await connect(address, {
      signal,
      onTools: (tools) => {
        if (signal.aborted) return;
        this.tools = offeredBy(name, tools);
        if (this.state === 'ready') this.parts.onChange();
      },
      onLost: (reason) => {
        if (signal.aborted) return;
        void this.close();
        this.#retryAt = 0;
        this.#show('failed', reason);
      },
      onClosing: (closing) => {
        this.#closed = closing;
      },
    });
    signal.throwIfAborted();
    this.#connection = connection;
    this.#warned = undefined;
    this.#show('ready', remark);
  }

  async #hasConsent(
    definition: Definition,
    withheld: string[],
    asksAgain: boolean,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { approvals, choices } = this.parts;
    const { name, source, folder } = this.entry;
    const text = JSON.stringify(definition, null, 2);
    // A definition may hold a token, so only its digest is stored.
    const about = ['mcp', source, name, createHash('sha256').update(text).digest('hex'), ...withheld];
    const earlier = choices.get(about);
    if (earlier === 'yes' || (earlier && !asksAgain)) return earlier === 'yes';
    this.#show('asking');
    const file = relative(`${folder}/..`, source);
    const question =
      definition.type === 'stdio'
        ? t('found the MCP server {0} in {1}. Run it outside the sandbox, with all your rights?', name, file)
        : t('found the MCP server {0} in {1}. Connect to it with these values?', name, file);
    const note =
      withheld.length > 0
        ? t(
            'It would get {0}, which may hold your model key and is kept from every other program.',
            withheld.join(', '),
          )
        : undefined;
    const { allowed } = await approvals.ask({ action: { kind: 'consent', question, text }, note }, signal);
    signal.throwIfAborted();
    choices.set(about, allowed ? 'yes' : 'no');
    return allowed;
  }

  #decline(detail: string): void {
    this.tools = [];
    this.#show('declined', detail);
  }

  #show(state: ServerState, detail?: string): void {
    this.state = state;
    this.detail = detail && withoutSecrets(detail);
    this.parts.onChange();
  }
}
