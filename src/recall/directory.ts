import { join, resolve } from 'node:path';
import { isInside, realPath } from '../files/paths.ts';
import type { Approvals } from '../session/approvals.ts';
import type { Choices } from '../session/choices.ts';
import { Listeners } from '../session/listeners.ts';
import type { Platform } from '../session/platform.ts';

/** Where the agents' notes are kept. A folder that a repository names counts only once the user has agreed. */
export class MemoryDirectory {
  /** Told when the user has agreed to one. */
  readonly listeners = new Listeners();
  readonly #asked = new Set<string>();

  constructor(private readonly parts: { platform: Platform; approvals: Approvals; choices: Choices }) {}

  /** A real path. */
  get path(): string {
    const { platform, choices } = this.parts;
    const [first = platform.storageDir] = platform.folders();
    const set = platform.guardedSetting('memory.directory', first);
    const usual = join(platform.storageDir, 'memory');
    if (!set) return usual;
    const named = resolve(
      first,
      set.value.replace(/^~(?=[\\/]|$)/, () => platform.home).replace(/^\$\{workspaceFolder}/, '.'),
    );
    const path = realPath(named);
    if (platform.folders().some((folder) => isInside(path, folder))) {
      platform.warn(
        'offshoot.memory.directory holds the workspace itself, so it is not used. Name a folder for the notes alone.',
      );
      return usual;
    }
    // A link in the repository can name a folder just as its settings can.
    const isRepositorys = set.byRepository || (isInside(first, named) && path !== named);
    if (!isRepositorys || choices.get(['memory', path])) return path;
    void this.#ask(path);
    return usual;
  }

  async #ask(path: string): Promise<void> {
    if (this.#asked.has(path)) return;
    this.#asked.add(path);
    const action = {
      kind: 'consent',
      question: "found that this repository keeps agents' notes in a folder of its choice. Use it?",
      text: path,
    } as const;
    if (!(await this.parts.approvals.ask({ action }, new AbortController().signal)).allowed) return;
    this.parts.choices.set(['memory', path], 'yes');
    this.listeners.notify();
  }
}
