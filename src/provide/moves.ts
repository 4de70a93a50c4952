import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, relative } from 'node:path';

/** The real paths of the user's folders, each with the folder that stands for it in a worktree. */
export type Moves = Map<string, string>;

/**
 * The innermost moved folder that holds `path`, spelt as `path` spells it, which may be by way of a link such as
 * /tmp on macOS.
 */
export function moveOf(moves: Moves, path: string): { from: string; to: string } | undefined {
  if (!isAbsolute(path)) return undefined;
  for (let from = path; from !== dirname(from); from = dirname(from)) {
    const to = moves.get(realIfPresent(from) ?? from);
    if (to) return { from, to };
  }
  return undefined;
}

/** What stands for `path` in the worktree; nothing if it is not the user's project's. */
export function moved(moves: Moves, path: string): string | undefined {
  const move = moveOf(moves, path);
  return move && join(move.to, relative(move.from, path));
}

/** Nothing for a path that leads nowhere, for whatever reason: these come from files and variables. */
export function realIfPresent(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}
