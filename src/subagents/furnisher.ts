import { dirname } from 'node:path';
import { t } from '../agent/l10n.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { Verdict } from '../agent/tool.ts';
import { isInside } from '../files/paths.ts';
import { makeWhole } from '../git/lazy.ts';
import type { Guard } from '../guard/index.ts';
import type { GuardParts, Post } from '../guard/post.ts';
import type { CopyOptions } from '../provide/copier-process.ts';
import { copyIncluded, findSetup, provideDependencies, runSetup } from '../provide/index.ts';
import { environmentFor, makeWorkingDirectory } from '../runs/places.ts';
import { credentialPaths } from '../sandbox/credentials.ts';
import type { Choices } from '../session/choices.ts';
import { runGuarded } from '../tools/bash.ts';

export interface Furnishing {
  /** What its commands need on top of the usual environment. */
  env: Record<string, string>;
  notices: string[];
}

/** Gives a worktree what git does not: included files, dependencies, and the outcome of a set-up command. */
export class Furnisher {
  /** Set-up commands that the user has said no to in this window. */
  readonly #declined = new Set<string>();

  constructor(private readonly parts: Omit<GuardParts, 'sandbox'> & { choices: Choices }) {}

  /** The part that is cheap enough for every checkout. Gives notices. */
  async include({ copy, signal, audience }: Post): Promise<string[]> {
    return copy && audience?.role !== 'sender' ? copyIncluded(await this.#copying(copy, signal)) : [];
  }

  async #copying(copy: NonNullable<Post['copy']>, signal: AbortSignal): Promise<CopyOptions> {
    const { platform, rulebook } = this.parts;
    const guard = await rulebook.guardIn(copy.origin.root);
    const isOffLimits = (link: string, target: string): boolean => {
      const hidden = [...credentialPaths(platform.home), dirname(platform.storageDir)];
      const isProtected = hidden.some((path) => isInside(path, target) || isInside(target, path)) || guard(target);
      // A copy under a guarded name is as safe as the original.
      return !!isProtected && !guard(link);
    };
    return { ...copy, script: platform.scripts.copier, signal, isOffLimits };
  }

  /** With `again`, for a worktree that is being reused, nothing that was provided before is taken to be as it was. */
  async furnish(guard: Guard, folder: string, { again = false } = {}): Promise<Furnishing> {
    const { platform } = this.parts;
    const { copy, site, signal } = guard.post;
    if (copy && (await makeWhole(copy.origin, copy.worktree, signal))) await makeWorkingDirectory(guard.post);
    // All of it is git-ignored, which a sender may not see.
    if (!copy || guard.post.audience?.role === 'sender') return { env: {}, notices: [] };
    const base = await environmentFor(platform);
    const options = await this.#copying(copy, signal);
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
    const set = platform.guardedSetting('worktree.setupCommand', folder);
    if (set && !set.byRepository) return set.value;
    const found = set ? { command: set.value, source: 'the workspace settings' } : findSetup(root);
    if (!found) return undefined;
    const { command, source } = found;
    const about = ['setup', root, command];
    const known = async (): Promise<Verdict | undefined> =>
      choices.get(about) ? { allowed: true } : this.#declined.has(command) ? { allowed: false, reason: '' } : undefined;
    const earlier = await known();
    if (earlier) return earlier.allowed ? command : undefined;
    const question = t('found a command that sets up each worktree, in {0}. May it run?', source);
    const { allowed } = await approvals.ask(
      { action: { kind: 'consent', question, text: command }, reconsider: known },
      signal,
    );
    signal.throwIfAborted();
    if (allowed) choices.set(about, 'yes');
    else this.#declined.add(command);
    await approvals.reconsider();
    return allowed ? command : undefined;
  }
}
