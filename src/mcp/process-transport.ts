import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import type { Program } from './variables.ts';

/** Its stdin is a lifeline, which the kernel closes however the host dies. It then ends the server's process group. */
const WATCHER = 'read -r _; kill -s TERM -- "-$1" || exit; command -p sleep 1; kill -s KILL -- "-$1"';

/** Stdio for a server that cannot outlive the host. The library's own leaves that to the server's good will. */
export class ProcessTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly stderr = new PassThrough();
  readonly #buffer = new ReadBuffer();
  #child: ChildProcessWithoutNullStreams | undefined;
  #cutLifeline = (): void => {};
  #exited: Promise<unknown> | undefined;

  constructor(private readonly program: Program) {}

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.program;
    const child = spawn(command, args, { cwd, env, detached: true });
    if (child.pid !== undefined) {
      const watcher = spawn('/bin/sh', ['-c', WATCHER, 'sh', String(child.pid)], {
        cwd: '/',
        env: {},
        detached: true,
        stdio: ['pipe', 'ignore', 'ignore'],
      });
      watcher.on('error', () => child.kill('SIGKILL'));
      this.#cutLifeline = () => watcher.stdin.destroy();
      this.#exited = once(child, 'exit').then(this.#cutLifeline, this.#cutLifeline);
      this.#child = child;
      child.stdin.on('error', (error) => this.onerror?.(error));
      child.stdout.on('data', (chunk: Buffer) => this.#read(chunk));
      child.stderr.pipe(this.stderr);
      child.on('close', () => this.onclose?.());
    }
    await once(child, 'spawn');
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#child?.stdin.end();
    this.#cutLifeline();
    await this.#exited;
  }

  #read(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch (error) {
      this.stderr.write(`\n${error}`);
      this.#child?.stdout.destroy();
      return void this.close();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Servers log to stdout too.
        this.onerror?.(error as Error);
      }
    }
  }
}
