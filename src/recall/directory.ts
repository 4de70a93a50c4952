import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { t } from '../agent/l10n.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { isInside, realPath } from '../files/paths.ts';
import type { Approvals } from '../session/approvals.ts';
import type { Choices } from '../session/choices.ts';
import { Listeners } from '../session/listeners.ts';
import type { Platform } from '../session/platform.ts';

/** Where the agents' notes are kept. A folder that a repository names counts only once the user has agreed. */
export class MemoryDirectory {
  /** Told when the user has agreed to one. */
  readonly listeners = new Listeners();
  readonly #seen = new Set<string>();
  readonly #asked = new Set<string>();

  constructor(private readonly parts: { platform: Platform; approvals: Approvals; choices: Choices }) {}

  /** A real path. */
  get path(): string {
    const { platform, choices } = this.parts;
    const usual = join(platform.storageDir, 'memory');
    const named = this.#named();
    if (!named) return usual;
    if (!named.isRepositorys || choices.get(['memory', named.path])) return named.path;
    void this.#ask(named.path, usual);
    return usual;
  }

  /** Every folder that has been named in this window, agreed to or not: each holds notes, or may come to. */
  get guarded(): string[] {
    this.#named();
    return [...this.#seen];
  }

  #named(): { path: string; isRepositorys: boolean } | undefined {
    const { platform } = this.parts;
    const [first = platform.storageDir] = platform.folders();
    const set = platform.guardedSetting('memory.directory', first);
    if (!set) return undefined;
    const named = resolve(
      first,
      set.value.replace(/^~(?=[\\/]|$)/, () => platform.home).replace(/^\$\{workspaceFolder}/, '.'),
    );
    try {
      const path = realPath(named);
      if (statSync(path, { throwIfNoEntry: false })?.isDirectory() === false) throw new Refusal(t('It is a file.'));
      if (platform.folders().some((folder) => isInside(path, folder)))
        throw new Refusal(t('It holds the workspace itself.'));
      this.#seen.add(path);
      // A link in the repository can name a folder just as its settings can.
      return { path, isRepositorys: set.byRepository || (isInside(first, named) && path !== named) };
    } catch (error) {
      platform.warn(
        t(
          'Notes cannot be kept in {0} (offshoot.memory.directory), so they go to storage. {1}',
          named,
          messageOf(error),
        ),
      );
      return undefined;
    }
  }

  async #ask(path: string, usual: string): Promise<void> {
    if (this.#asked.has(path)) return;
    this.#asked.add(path);
    const action = {
      kind: 'consent',
      question: t("found that this repository keeps agents' notes in a folder of its choice. Use it?"),
      text: path,
    } as const;
    if (!(await this.parts.approvals.ask({ action }, new AbortController().signal)).allowed) return;
    this.parts.choices.set(['memory', path], 'yes');
    if (existsSync(usual)) this.parts.platform.warn(t('The notes that were saved before now stay in {0}.', usual));
    this.listeners.notify();
  }
}
