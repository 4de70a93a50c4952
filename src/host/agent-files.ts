import { lstat } from 'node:fs/promises';
import { codeOf } from '../agent/refusal.ts';
import { queue } from '../agent/turns.ts';
import { agentDirectories } from '../context-engine/agent-files/discovery.ts';
import type { AgentProblem } from '../context-engine/agent-files/index.ts';
import type { Agents } from '../context-engine/agents.ts';
import { Listeners } from '../session/listeners.ts';
import type { Platform } from '../session/platform.ts';

/** Keeps the agents in step with the user's agent files. */
export class AgentFiles {
  /** Told after each load. */
  readonly listeners = new Listeners();
  problems: AgentProblem[] = [];
  /** Every folder that may hold agent files, whether it exists or not. */
  directories: string[] = [];
  readonly #inTurn = queue();

  constructor(
    private readonly platform: Platform,
    private readonly agents: Agents,
  ) {}

  /** Loads run one at a time, so that an older one never lands after a newer. */
  reload(): Promise<void> {
    return this.#inTurn(async () => {
      const places = { folders: this.platform.folders(), home: this.platform.home };
      const directories = agentDirectories(places);
      const found = await Promise.all(
        directories.map((path) => lstat(path).then(Boolean, (error) => codeOf(error) !== 'ENOENT')),
      );
      // The parser is slow to load, and many windows have nothing for it.
      const parser = found.includes(true) ? await import('../context-engine/agent-files/index.ts') : undefined;
      const loaded = (await parser?.loadAgentFiles(places, this.platform.store.encodingOf)) ?? {
        agents: [],
        problems: [],
      };
      this.agents.replaceFiles(loaded.agents);
      [this.problems, this.directories] = [loaded.problems, directories];
      this.listeners.notify();
    });
  }
}
