import { messageOf, Refusal } from '../agent/refusal.ts';
import type { Guard } from '../guard/index.ts';
import type { Post } from '../guard/post.ts';
import { copyIncluded, findSetup, provideDependencies, runSetup } from '../provide/index.ts';
import { untilAborted } from '../session/abort.ts';
import type { Approvals } from '../session/approvals.ts';
import type { Choices } from '../session/choices.ts';
import type { Platform } from '../session/platform.ts';
import { runGuarded } from '../tools/bash.ts';
import { environmentFor } from './places.ts';

export interface Furnishing {
  /** What its commands need on top of the usual environment. */
  env: Record<string, string>;
  notices: string[];
}

/** Gives a worktree what git does not: included files, dependencies, and the outcome of a set-up command. */
export class Furnisher {
  /** One question for all the worktrees of a window. */
  readonly #consents = new Map<string, Promise<boolean>>();

  constructor(private readonly parts: { platform: Platform; approvals: Approvals; choices: Choices }) {}

  /** The part that is cheap enough for every checkout. Gives notices. */
  async include({ copy, signal }: Post): Promise<string[]> {
    return copy ? copyIncluded({ ...copy, script: this.parts.platform.scripts.copier, signal }) : [];
  }

  /** With `again`, for a worktree that is being reused, nothing that was provided before is taken to be as it was. */
  async furnish(guard: Guard, folder: string, { again = false } = {}): Promise<Furnishing> {
    const { platform } = this.parts;
    const { copy, site, signal } = guard.post;
    if (!copy) return { env: {}, notices: [] };
    const base = await environmentFor(platform);
    const options = { ...copy, script: platform.scripts.copier, signal };
    const [included, provided] = [
      await this.include(guard.post),
      await provideDependencies({ ...options, env: base, refresh: again }),
    ];
    const setUp = async (): Promise<string[]> => {
      const command = await this.setupCommand(copy.origin.root, folder, signal);
      if (!command) return [];
      const run = async (extra: Record<string, string>): Promise<{ ok: boolean; output: string }> => {
        const place = { ...site, cwd: copy.worktree.root, env: { ...base, ...provided.env, ...extra }, gate: guard };
        const request = { command, timeoutMs: platform.settings().checkTimeoutMs };
        const { output, fault, notices } = await runGuarded(place, request, { signal });
        signal.throwIfAborted();
        return { ok: !fault, output: [output.trimEnd(), ...notices, fault].join('\n') };
      };
      return runSetup({ ...copy, run });
    };
    const notices = guard.post.readOnly
      ? []
      : await setUp().catch((error) => {
          if (!(error instanceof Refusal)) throw error;
          return [`The worktree's set-up command did not run. ${messageOf(error)}`];
        });
    return { env: provided.env, notices: [...included, ...provided.notices, ...notices] };
  }

  /** The set-up command, if there is one. The user is asked before one that came with the repository first runs. */
  async setupCommand(root: string, folder: string, signal: AbortSignal): Promise<string | undefined> {
    const { platform, approvals, choices } = this.parts;
    const set = platform.commandSetting('worktree.setupCommand', folder);
    if (set && !set.byRepository) return set.command;
    const found = set ? { command: set.command, source: 'The workspace settings' } : findSetup(root);
    if (!found) return undefined;
    const { command, source } = found;
    const about = ['setup', root, command];
    if (choices.get(about)) return command;
    const ask = async (): Promise<boolean> => {
      const { allowed } = await approvals.ask(
        { action: { kind: 'consent', source, command } },
        new AbortController().signal,
      );
      if (allowed) choices.set(about, 'yes');
      return allowed;
    };
    const answer = this.#consents.get(about.join('\0')) ?? ask();
    this.#consents.set(about.join('\0'), answer);
    return (await untilAborted(answer, signal)) ? command : undefined;
  }
}
