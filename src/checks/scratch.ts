import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isInside } from '../files/paths.ts';
import type { Repository } from '../git/repository.ts';
import { addWorktree, removeWorktree, worktreeAt } from '../git/worktree.ts';
import { guardFor } from '../guard/index.ts';
import { remakeAround } from '../provide/index.ts';
import { environmentFor, makeWorkingDirectory, postInWorktree, windowWorktreeOf } from '../runs/places.ts';
import type { Run } from '../runs/run.ts';
import { workspaceFolderOf } from '../session/platform.ts';
import { withoutSecrets } from '../session/secrets.ts';
import type { SupervisorParts } from '../subagents/supervisor.ts';
import { runGuarded } from '../tools/bash.ts';

const IDLE_MS = 10 * 60_000;

interface Trial {
  run: Run;
  repository: Repository;
  commit: string;
  command: string;
  log: string;
  /** The user has just asked for it. */
  asked: boolean;
  signal: AbortSignal;
}

/** This window's worktree for checks. It is kept for a while, so that its dependencies need not be copied again. */
export class Scratch {
  #repository: Repository | undefined;
  #idle: NodeJS.Timeout | undefined;
  #removing: Promise<void> = Promise.resolve();

  constructor(private readonly parts: SupervisorParts) {}

  get #path(): string {
    return windowWorktreeOf(this.parts.platform, this.parts.lease, 'checks');
  }

  /** One at a time. Gives how the command ended, unless that was with exit code 0. */
  async run({ run, repository, commit, command, log, asked, signal }: Trial): Promise<string | undefined> {
    const { platform, furnisher } = this.parts;
    const note = (lines: (string | undefined)[]): Promise<void> =>
      appendFile(log, withoutSecrets(`${lines.filter(Boolean).join('\n')}\n`));
    await mkdir(dirname(log), { recursive: true, mode: 0o700 });
    await writeFile(log, '');
    clearTimeout(this.#idle);
    const title = `Checks of "${run.title}"`;
    const folder = workspaceFolderOf(platform, run.folder);
    const post = postInWorktree(
      platform,
      {
        ...run,
        origin: { ...run.origin, audience: undefined },
        title,
        folder: isInside(repository.root, folder) ? folder : repository.root,
      },
      { repository, worktreePath: this.#path },
      signal,
    );
    const guard = guardFor(this.parts, post);
    try {
      await this.#checkOut(repository, commit, signal);
      await makeWorkingDirectory(post);
      const furnishing = await furnisher.furnish(guard, run.folder, { again: true });
      await note([...furnishing.notices, `$ ${command}`]);
      const place = {
        ...post.site,
        env: { ...(await environmentFor(platform)), ...furnishing.env, CI: 'true' },
        gate: { ...guard, openShell: (request) => guard.openShell({ ...request, asked }) } satisfies typeof guard,
      };
      const request = { command, timeoutMs: platform.settings().checkTimeoutMs };
      const { fault, notices } = await runGuarded(place, request, { signal, logFile: log });
      await note(['\n', ...notices, fault ?? 'Exit code 0.']);
      return fault;
    } finally {
      await guard.dispose();
      this.#idle = setTimeout(() => void this.remove(), IDLE_MS).unref();
    }
  }

  /** What cannot be removed now is swept at the next start. */
  remove(): Promise<void> {
    const repository = this.#repository;
    clearTimeout(this.#idle);
    this.#repository = undefined;
    if (repository) this.#removing = removeWorktree(repository, this.#path).catch(() => {});
    return this.#removing;
  }

  async #checkOut(repository: Repository, commit: string, signal: AbortSignal): Promise<void> {
    const worktree = worktreeAt(repository, this.#path);
    await (this.#repository?.root === repository.root ? this.#removing : this.remove());
    this.#repository = repository;
    await remakeAround(repository, worktree, () => addWorktree(repository, worktree.root, commit, signal));
  }
}
