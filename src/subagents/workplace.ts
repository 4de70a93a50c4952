import { join, relative, resolve } from 'node:path';
import type { ToolCall } from '../agent/messages.ts';
import type { Approver } from '../agent/tool.ts';
import { shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { addLazyWorktree, fetchFiles, makeWhole } from '../git/lazy.ts';
import { isWhole, worktreeAt } from '../git/worktree.ts';
import { guardFor } from '../guard/index.ts';
import type { GuardParts } from '../guard/post.ts';
import { makeWorkingDirectory, outputOwnerOf, postInCheckout, postInWorktree } from '../runs/places.ts';
import { hasWorktree, type Placement, pendingProposal, type Run } from '../runs/run.ts';
import type { Gate, Site } from '../tools/place.ts';
import type { Furnisher, Furnishing } from './furnisher.ts';
import { filesNeededBy, isMcpCall } from './needs.ts';

/** Where a run works for one round, and what stands guard over it. */
export interface Workplace {
  site: Site;
  approve: Approver;
  gate: Gate;
  /** Makes its worktree, with no files yet. */
  open(): Promise<void>;
  /** Puts there what these calls need. None of its tools may be running. */
  prepare(calls: ToolCall[]): Promise<void>;
  /** What the user should know of how its worktree was made. */
  notices: Set<string>;
  dispose(): Promise<void>;
}

/** Dependencies are copied only for a run that needs them: at its first command, or when it asks to read one. */
export function workplaceOf(run: Run, parts: GuardParts & { furnisher: Furnisher }, signal: AbortSignal): Workplace {
  const { platform, furnisher } = parts;
  const { id, title, folder, placement, rights } = run;
  const readOnly = !rights.tools.some((tool) => tool === 'Edit' || tool === 'Write');
  const post = placement
    ? { ...postInWorktree(platform, run, placement, signal), readOnly }
    : {
        ...postInCheckout(platform, outputOwnerOf(run), [folder], signal),
        run: { id, title },
        audience: run.origin.audience,
        readOnly,
      };
  const guard = guardFor(parts, post);
  const { site } = post;
  const notices = new Set<string>();
  let untold: string[] = [];
  let furnishing: Promise<Furnishing> | undefined;
  const furnish = (): Promise<Furnishing> => {
    furnishing ??= furnisher.furnish(guard, folder).then(
      (done) => {
        untold = done.notices;
        for (const notice of done.notices) notices.add(notice);
        return done;
      },
      (error) => {
        furnishing = undefined;
        throw error;
      },
    );
    return furnishing;
  };
  const isDependency = (path: string): boolean => {
    if (!placement || statIfPresent(path)) return false;
    const name = relative(placement.worktreePath, path);
    const { repository } = placement;
    return (
      !!statIfPresent(join(repository.root, name)) &&
      /(^|[\\/])(node_modules|site-packages|\.?venv)([\\/]|$)/.test(name)
    );
  };
  /** Provides `paths`, or with none given the whole worktree. */
  const provide = async ({ repository, worktreePath }: Placement, paths: string[] | undefined): Promise<void> => {
    const worktree = worktreeAt(repository, worktreePath);
    if (paths && (await fetchFiles(repository, worktree, paths, signal))) return makeWorkingDirectory(post);
    await makeWhole(repository, worktree, signal);
    await makeWorkingDirectory(post);
    for (const notice of await furnisher.include(post)) notices.add(notice);
  };

  return {
    site,
    notices,
    dispose: guard.dispose,
    async approve(action, call) {
      const verdict = await guard.approve(action, call);
      if (verdict.allowed && action.kind === 'read' && isDependency(resolve(site.cwd, action.path))) await furnish();
      return verdict;
    },
    gate: {
      withheld: guard.withheld,
      closeShell: guard.closeShell,
      async openShell({ command, timeoutMs }) {
        const { env } = await furnish();
        return { ...(await guard.openShell({ command, timeoutMs })), env, notices: untold.splice(0) };
      },
    },
    async open() {
      // It has its commits by now.
      const { placement } = run;
      if (!placement) return;
      const { repository, worktreePath, start } = placement;
      const proposal = pendingProposal(run);
      if (!proposal || !hasWorktree(placement))
        await addLazyWorktree(repository, worktreePath, proposal?.head ?? start, signal);
      await provide(placement, site.cwd === worktreePath ? [] : [shortPath(worktreePath, site.cwd)]);
    },
    async prepare(calls) {
      if (!placement || isWhole(worktreeAt(placement.repository, placement.worktreePath))) return;
      const granted = calls.filter(({ name }) =>
        isMcpCall(name) ? rights.mcp : rights.tools.some((tool) => tool === name),
      );
      await provide(placement, filesNeededBy(granted, site, placement.worktreePath));
    },
  };
}
