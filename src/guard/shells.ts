import { Refusal } from '../agent/refusal.ts';
import type { Sandboxing, Verdict } from '../agent/tool.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { discardFolder } from '../git/trash.ts';
import type { Confinement } from '../sandbox/protocol.ts';
import { firstFew } from '../session/labels.ts';
import type { Shell, ShellRequest } from '../tools/place.ts';
import { confiner } from './confinement.ts';
import type { Permits } from './permits.ts';
import type { GuardParts, Post } from './post.ts';

/** Lets one agent's commands start: each is approved, and put in the sandbox unless the user has let it out. */
export class Shells {
  readonly #confine: () => Promise<Confinement>;
  readonly #open = new Map<number, (failed: boolean) => Promise<string[]>>();
  /** One question for each host, however many connections are made to it. A no stands for this agent. */
  readonly #hosts = new Map<string, Promise<Verdict>>();
  #lastId = 0;

  constructor(
    private readonly parts: GuardParts,
    private readonly post: Post,
    private readonly permits: Permits,
  ) {
    this.#confine = confiner(parts, post);
  }

  /** With `asked`, the user has just asked for this very command, so only a missing sandbox is news to them. */
  async open({ command, outside, timeoutMs, asked }: ShellRequest & { asked?: boolean }): Promise<Shell> {
    const { sandbox, platform } = this.parts;
    const { site, copy } = this.post;
    const status = platform.settings().sandbox ? await sandbox.status() : undefined;
    const way: Sandboxing = !status ? 'off' : !status.available ? 'missing' : outside && !copy ? 'outside' : 'inside';
    const isSender = this.post.audience?.role === 'sender';
    if (isSender && way !== 'inside')
      throw new Refusal('There is no sandbox here, so no command can be run for this conversation.');
    const note = status && !status.available ? status.reason : undefined;
    const action = {
      kind: 'command',
      command,
      cwd: site.cwd,
      sandbox: way,
    } as const;
    const verdict = await this.permits.approve(action, {
      note,
      asked,
      call: { name: 'Bash', input: { timeout: timeoutMs } },
    });
    if (!verdict.allowed) throw new Refusal(verdict.reason);
    const id = ++this.#lastId;
    if (way !== 'inside') return { id };

    const ended = new AbortController();
    const blocked = new Map<string, string>();
    const confinement = await this.#confine();
    const { launch, release } = await sandbox.prepare({
      confinement,
      askHost: async (host) => {
        const answer = await this.#askHost(host, ended.signal);
        if (!answer.allowed) blocked.set(host, `The connection to ${host} was blocked. ${answer.reason}`);
        return answer.allowed;
      },
    });
    this.#open.set(id, async (failed) => {
      ended.abort();
      const setAside = (await release()).map(
        (path) => `Sandboxed commands may not make that name, so it is now ${path}.`,
      );
      for (const notice of setAside) platform.warn(notice);
      const hidden = confinement.unreadable.filter((path) => site.roots.some((root) => isInside(root, path)));
      const hint = `The sandbox hides these from commands: ${firstFew(hidden.map((path) => shortPath(site.cwd, path)))}.${copy ? '' : ' Git may fail for that: name the paths, or ask to run it outside.'}`;
      return [...blocked.values(), ...setAside, ...(failed && hidden.length > 0 ? [hint] : [])];
    });
    if (!this.post.signal.aborted) return { id, launch: { ...launch, isBare: isSender } };
    await this.close(id, false);
    throw this.post.signal.reason;
  }

  /** Gives what the agent should know of what the sandbox did. */
  async close(id: number, failed: boolean): Promise<string[]> {
    const close = this.#open.get(id);
    this.#open.delete(id);
    return close?.(failed) ?? [];
  }

  /** Closes those that a killed worker left open, and deletes the commands' temporary files. */
  async dispose(): Promise<void> {
    await Promise.all([...this.#open.keys()].map((id) => this.close(id, false)));
    if (this.#lastId > 0) await discardFolder(this.post.scratchDir);
  }

  async #askHost(host: string, commandEnded: AbortSignal): Promise<Verdict> {
    const answer = this.#hosts.get(host) ?? this.permits.approve({ kind: 'host', host }, { signal: commandEnded });
    this.#hosts.set(host, answer);
    const verdict = await answer;
    if (commandEnded.aborted && !verdict.allowed) this.#hosts.delete(host);
    return verdict;
  }
}
