import { createReadStream } from 'node:fs';
import { text as textOf } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { CallContext } from '../agent/tool.ts';
import { wideController } from '../agent/turns.ts';
import { statIfPresent } from '../files/store.ts';
import { guardFor } from '../guard/index.ts';
import type { GuardParts } from '../guard/post.ts';
import { newId } from '../runs/ledger.ts';
import { environmentFor, postInCheckout } from '../runs/places.ts';
import { abortWith, untilAborted } from '../session/abort.ts';
import type { Audience } from '../session/audience.ts';
import { Listeners } from '../session/listeners.ts';
import { runGuarded } from '../tools/bash.ts';
import { defineTool } from '../tools/define.ts';
import { MAX_OUTPUT_CHARS, newOutputFile } from '../tools/output.ts';
import type { Gate, ShellRequest } from '../tools/place.ts';
import { PLANNING } from './planning.ts';

const MAX_JOBS = 8;
/** So many of the last ones can still be looked at. */
const MAX_ENDED = 100;
const TIMEOUT_MS = 12 * 3_600_000;
const MAX_WAIT_MS = 600_000;

export interface Job {
  id: string;
  conversationId: string;
  callId: string;
  command: string;
  logFile: string;
  /** How it ended, once it has. */
  outcome?: string;
}

interface Entry extends Job {
  controller: AbortController;
  done: Promise<void>;
  readBytes: number;
  /** Its agent knows that it has ended. */
  told?: boolean;
}

interface Owner {
  conversationId: string;
  audience?: Audience;
  isPlanning: boolean;
}

/** The main agent's background commands. They outlast a turn, and end with the window. */
export class Jobs {
  /** Told when one starts, and when it ends. */
  readonly listeners = new Listeners<Job>();
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly parts: GuardParts) {}

  running(): Job[] {
    return [...this.#entries.values()].filter(({ outcome }) => !outcome);
  }

  /** The call's signal can stop it only until it is allowed. */
  async start(
    owner: Owner,
    request: Omit<ShellRequest, 'timeoutMs'>,
    { callId, signal: turn }: CallContext,
  ): Promise<string> {
    const { platform } = this.parts;
    const { conversationId, audience } = owner;
    if (owner.isPlanning) throw new Refusal(PLANNING);
    if (this.running().length >= MAX_JOBS)
      throw new Refusal(`${MAX_JOBS} background commands are running, which is the limit. End one first.`);
    const env = await environmentFor(platform);
    const controller = wideController();
    const { signal } = controller;
    const post = { ...postInCheckout(platform, conversationId, platform.folders(), signal), audience };
    const guard = guardFor(this.parts, post);
    const timed = { ...request, timeoutMs: TIMEOUT_MS };
    const release = abortWith(controller, turn);
    const shell = await guard.openShell(timed).finally(release);
    const gate: Gate = { ...guard, openShell: async () => shell };
    const logFile = newOutputFile(post.site.outputDir);
    const done = runGuarded({ ...post.site, env, gate }, timed, { signal, logFile })
      .then(({ fault = 'Exit code 0.', notices }) => [fault, ...notices].join(' '), messageOf)
      .then(async (outcome) => {
        await guard.dispose();
        entry.outcome = outcome;
        this.listeners.notify(entry);
      });
    const entry: Entry = {
      id: newId(),
      conversationId,
      callId,
      command: request.command,
      logFile,
      controller,
      done,
      readBytes: 0,
    };
    const ended = [...this.#entries.values()].filter(({ outcome }) => outcome);
    for (const { id } of ended.slice(0, -MAX_ENDED)) this.#entries.delete(id);
    this.#entries.set(entry.id, entry);
    this.listeners.notify(entry);
    return `Running in the background as ${entry.id}. BashOutput shows its output, and can wait for it or end it.`;
  }

  async stop(id: string): Promise<void> {
    const entry = this.#entries.get(id);
    entry?.controller.abort();
    await entry?.done;
  }

  /** The endings that a conversation has not heard of. */
  takeNews(conversationId: string): string[] {
    const ended = [...this.#entries.values()].filter(
      (each) => each.conversationId === conversationId && each.outcome && !each.told,
    );
    for (const entry of ended) entry.told = true;
    return ended.map(({ id, outcome }) => `The background command ${id} has ended. ${outcome}`);
  }

  /** What it has printed since the last look, after waiting for its end for as long as is asked. */
  async look(conversationId: string, { bash_id: id, wait = 0, kill }: Look, signal: AbortSignal): Promise<string> {
    const entry = this.#entries.get(id);
    if (entry?.conversationId !== conversationId)
      throw new Refusal(`There is no background command ${id}. They end when the window closes or reloads.`);
    if (kill) await this.stop(id);
    await untilAborted(
      Promise.race([entry.done, sleep(Math.min(wait, MAX_WAIT_MS), undefined, { ref: false })]),
      signal,
    );
    const { outcome, logFile, readBytes } = entry;
    const size = statIfPresent(logFile)?.size ?? 0;
    const start = Math.max(readBytes, size - MAX_OUTPUT_CHARS);
    Object.assign(entry, { readBytes: size, told: !!outcome });
    const output = size > start ? await textOf(createReadStream(logFile, { start, end: size - 1 })) : '';
    const skipped = start > readBytes ? `[Earlier output is in ${logFile}.]` : '';
    return [skipped, stripVTControlCharacters(output).trimEnd(), `[${outcome ?? 'Still running.'}]`]
      .filter(Boolean)
      .join('\n');
  }

  async close(): Promise<void> {
    await Promise.all(this.running().map(({ id }) => this.stop(id)));
  }
}

const Look = z.object({
  bash_id: z.string(),
  wait: z.number().min(0).optional().describe('Milliseconds to wait for it to end'),
  kill: z.boolean().optional(),
});
type Look = z.infer<typeof Look>;

export const bashOutput = defineTool({
  name: 'BashOutput',
  effect: 'read',
  description: 'Get the new output of a background command, or end it.',
  input: Look,
  run: async (input, { jobs, conversationId }: { jobs: Jobs; conversationId: string }, { signal }) => ({
    text: await jobs.look(conversationId, input, signal),
  }),
});
