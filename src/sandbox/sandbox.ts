import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { maskedIndex } from './masked-index.ts';
import type { Confinement, FromBroker, Launch, ToBroker } from './protocol.ts';

type SandboxStatus = { available: true } | { available: false; reason: string };

interface SandboxRequest {
  confinement: Confinement;
  /** Asked for each request or tunnel of this command alone. A rejection is a no. */
  askHost(host: string, port: number): Promise<boolean>;
}

/** The sandbox of one command. */
interface Lease {
  launch: Launch;
  /**
   * Call it once the command has ended, however it ended. It never rejects. It gives the new names of whatever
   * appeared at an unwritable path that did not exist, and was renamed for that.
   */
  release(): Promise<string[]>;
}

const NOT_HERE = 'There is no sandbox for this system. On Windows, open the folder in WSL 2 or a dev container.';

/** What the broker needs to find its programs, the user's own proxy, and tools' downloads. */
const INHERITED = /^(PATH|HOME|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS|PLAYWRIGHT_BROWSERS_PATH|COREPACK_HOME)$/i;

/** A window's sandbox. Its broker process starts when first needed, and again if it has died. */
export class Sandbox {
  #broker: Broker | undefined;

  /** `script` is the built broker, `dist/sandbox.cjs`. */
  constructor(private readonly options: { script: string; env?: NodeJS.ProcessEnv }) {}

  /** Immediate while the broker runs. A failure is not remembered, so installing what is missing is enough. */
  status(): Promise<SandboxStatus> {
    return this.#started().then(
      () => ({ available: true }),
      (error) => ({ available: false, reason: messageOf(error) }),
    );
  }

  /** Refuses if there is no sandbox. */
  async prepare(request: SandboxRequest): Promise<Lease> {
    return (await this.#started()).prepare(request);
  }

  dispose(): void {
    this.#broker?.end(new Refusal('The sandbox was closed.'));
  }

  async #started(): Promise<Broker> {
    if (process.platform !== 'linux' && process.platform !== 'darwin') throw new Refusal(NOT_HERE);
    if (!this.#broker || this.#broker.ending) {
      this.#broker = new Broker(this.options.script, this.options.env ?? process.env);
    }
    const broker = this.#broker;
    await broker.ready;
    return broker;
  }
}

/** The number under which the broker's readiness is awaited. Leases count from 1. */
const START = 0;

class Broker {
  readonly ready: Promise<unknown>;
  ending: Refusal | undefined;
  readonly #child: ChildProcess;
  readonly #waiting = new Map<number, { resolve(message: FromBroker): void; reject(error: Error): void }>();
  readonly #requests = new Map<number, SandboxRequest>();
  #lastId = START;

  constructor(script: string, env: NodeJS.ProcessEnv) {
    // Not TMPDIR: a socket's path must be short and plain, and Linux commands cannot see each other's part of /tmp.
    const folder = `/tmp/offshoot-sandbox-${randomUUID()}`;
    this.#child = fork(script, [folder], {
      cwd: '/',
      // In desktop VS Code, the Node that runs this is Electron.
      env: {
        ...Object.fromEntries(Object.entries(env).filter(([name]) => INHERITED.test(name))),
        ELECTRON_RUN_AS_NODE: '1',
      },
      // Otherwise V8 lets its heap swell by 20 MB over the first thousand commands.
      execArgv: ['--max-semi-space-size=1'],
      // It leaves when its channel closes. In a group of its own, it can tidy up after the host's is killed.
      detached: true,
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    this.#child.on('message', (message: FromBroker) => this.#receive(message));
    this.#child.on('error', (error) => this.end(new Refusal(`The sandbox could not be started: ${error.message}`)));
    this.#child.on('exit', (code, signal) => {
      this.end(new Refusal(`The sandbox's process ended (${signal ?? `exit code ${code}`}).`));
      rm(folder, { recursive: true, force: true }).catch(() => {});
    });
    this.ready = this.#reply(START);
  }

  async prepare(request: SandboxRequest): Promise<Lease> {
    const id = ++this.#lastId;
    const { confinement } = request;
    this.#send({ type: 'prepare', id, confinement, substitutes: await maskedIndex(confinement) });
    const { launch } = await this.#reply<'prepared'>(id);
    this.#requests.set(id, request);
    let released: Promise<string[]> | undefined;
    return { launch, release: () => (released ??= this.#release(id)) };
  }

  end(why: Refusal): void {
    this.ending ??= why;
    for (const { reject } of this.#waiting.values()) reject(this.ending);
    if (this.#child.connected) this.#child.disconnect();
  }

  #release(id: number): Promise<string[]> {
    this.#requests.delete(id);
    this.#send({ type: 'release', id });
    return this.#reply<'released'>(id).then(
      ({ setAside }) => setAside,
      () => [],
    );
  }

  #receive(message: FromBroker): void {
    if (message.type === 'ask') void this.#answer(message);
    else if (message.type === 'unavailable') this.end(new Refusal(message.reason));
    else if (message.type === 'refused') this.#waiting.get(message.id)?.reject(new Refusal(message.reason));
    else this.#waiting.get(message.type === 'ready' ? START : message.id)?.resolve(message);
  }

  async #answer({ id, question, host, port }: FromBroker & { type: 'ask' }): Promise<void> {
    const ask = async (): Promise<boolean> => (await this.#requests.get(id)?.askHost(host, port)) === true;
    this.#send({ type: 'verdict', question, allowed: await ask().catch(() => false) });
  }

  async #reply<Type extends FromBroker['type']>(id: number): Promise<FromBroker & { type: Type }> {
    if (this.ending) throw this.ending;
    try {
      const message = await new Promise<FromBroker>((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
      return message as FromBroker & { type: Type };
    } finally {
      this.#waiting.delete(id);
    }
  }

  /** A failed send means that the broker is gone, which `exit` reports. */
  #send(message: ToBroker): void {
    this.#child.send?.(message, () => {});
  }
}
