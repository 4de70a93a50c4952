import { createHash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { queue } from '../agent/turns.ts';
import type { Channel } from '../channels/index.ts';
import { services } from '../channels/services.ts';
import type { Host } from '../host/host.ts';
import { Listeners } from '../session/listeners.ts';
import { knowSecret } from '../session/secrets.ts';
import type { WindowLease } from '../session/window.ts';
import type { Source } from './connection.ts';
import type { Gateway } from './gateway.ts';
import type { BridgePlatform } from './platform.ts';

/** Turns the bridge on and off. While it is off, none of the rest of it is loaded. */
export class Bridge {
  /** Told when its state, a channel's, a conversation's or a pairing request changes. */
  readonly listeners = new Listeners();
  /** Absent while it is off, or while another window on this workspace has it. */
  gateway: Gateway | undefined;
  /** Why it is on and has not started. */
  fault: string | undefined;
  readonly #registered = new Map<string, Channel>();
  #on: { controller: AbortController; started: Promise<WindowLease | undefined> } | undefined;
  readonly #inTurn = queue();
  #closed = false;

  constructor(
    private readonly host: Host,
    readonly platform: BridgePlatform,
  ) {}

  /** It is connected only while the bridge is on. */
  registerChannel(channel: Channel): { dispose(): void } {
    const { name, connect, onMessage, sendMessage } = channel ?? {};
    if (typeof name !== 'string' || !/^[\w.-]{1,40}$/.test(name))
      throw new Refusal('A channel needs a name of letters, digits, dots and hyphens.');
    if ([connect, onMessage, sendMessage].some((each) => typeof each !== 'function'))
      throw new Refusal('A channel needs connect, onMessage and sendMessage.');
    if (this.#registered.has(name)) throw new Refusal(`A channel called "${name}" is registered already.`);
    this.#registered.set(name, channel);
    void this.sync();
    return {
      dispose: () => {
        if (this.#registered.get(name) === channel) this.#registered.delete(name);
        void this.sync();
      },
    };
  }

  /** Catches up with the settings and the credentials. It never rejects. */
  sync(): Promise<void> {
    return this.#inTurn(() => this.#sync()).catch((error) => this.#fail(error));
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.sync();
  }

  async #sync(): Promise<void> {
    const isWanted = !this.#closed && this.platform.settings().enabled;
    if (isWanted && !this.#on) {
      const controller = new AbortController();
      this.#on = { controller, started: this.#start(controller.signal) };
    } else if (!isWanted && this.#on) {
      this.#on.controller.abort();
      const lease = await this.#on.started;
      await this.gateway?.close();
      lease?.release();
      [this.#on, this.gateway, this.fault] = [undefined, undefined, undefined];
    }
    await this.gateway?.use(await this.#sources());
    this.listeners.notify();
  }

  async #start(signal: AbortSignal): Promise<WindowLease | undefined> {
    let lease: WindowLease | undefined;
    try {
      const [{ Gateway, own }] = await Promise.all([import('./gateway.ts'), this.host.ready]);
      lease = await own(join(this.host.platform.storageDir, 'bridge-owner'), signal, () => {});
      this.host.ledger.catchUp();
      this.gateway = new Gateway(this.host, this.platform, () => this.listeners.notify());
      void this.sync();
    } catch (error) {
      if (signal.aborted) return lease;
      this.fault = messageOf(error);
      this.#fail(error);
      this.listeners.notify();
    }
    return lease;
  }

  async #sources(): Promise<Source[]> {
    const sources: Source[] = [...this.#registered.values()].map((channel) => ({
      name: channel.name,
      version: channel,
      open: async () => channel,
    }));
    for (const { name, fields, load } of services().filter((service) => !this.#registered.has(service.name))) {
      const credentials = await this.platform.credentials(name);
      if (!credentials) continue;
      for (const field of fields) if (field.isSecret) knowSecret(credentials[field.name]);
      const apiUrl = this.platform.settings().apiUrls[name];
      const token = createHash('sha256').update(JSON.stringify(credentials)).digest('hex').slice(0, 16);
      const lockFolder = join(dirname(this.host.platform.storageDir), 'bots', token);
      sources.push({
        name,
        version: `${token} ${apiUrl}`,
        lockFolder,
        open: async () => (await load()).createChannel({ credentials, apiUrl }),
      });
    }
    return sources;
  }

  #fail(error: unknown): void {
    this.host.platform.warn(`The bridge could not be started or changed: ${messageOf(error)}`);
  }
}
