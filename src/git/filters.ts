import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { statIfPresent } from '../files/store.ts';

// Git runs a filter from the root of the checkout. In a worktree, `./clean.sh` would then be the agent's copy of it.

const ownerFile = (gitDir: string): string => join(gitDir, 'offshoot-owner');

const LFS_COMMAND = /^(\/\S+\/)?git[- ]lfs /;

/** Marks a git directory as that of a copy of the user's checkout `original`. */
export function markAsCopy(gitDir: string, original: { root: string; gitDir: string }): void {
  writeFileSync(ownerFile(gitDir), originalOf(original.gitDir) ?? original.root);
}

/** The root of the user's checkout, if this git directory belongs to a copy of one. */
export function originalOf(gitDir: string): string | undefined {
  return statIfPresent(ownerFile(gitDir)) && readFileSync(ownerFile(gitDir), 'utf8');
}

export function commonDirOf(gitDir: string): string {
  const pointer = join(gitDir, 'commondir');
  return statIfPresent(pointer) ? resolve(gitDir, readFileSync(pointer, 'utf8').trim()) : gitDir;
}

export function needsFilterGuard(gitDir: string): boolean {
  return !!(statIfPresent(ownerFile(gitDir)) ?? statIfPresent(join(commonDirOf(gitDir), 'lfs')));
}

export const LIST_FILTERS = ['config', '-z', '--get-regexp', '^filter\\..*\\.(clean|smudge|process)$'];

export interface FilterGuard {
  /** The settings that `env` overrides. */
  keys: string[];
  env: Record<string, string>;
}

/** Has git run each filter of `listing` from a safe folder. */
export function filterGuard(gitDir: string, listing: string): FilterGuard {
  const original = originalOf(gitDir);
  const config: Record<string, string> = {};
  for (const row of listing.split('\0').slice(0, -1)) {
    const [key = '', ...lines] = row.split('\n');
    config[key] = guarded(lines.join('\n'), !!original);
  }
  const entries = Object.entries(config);
  const env = Object.fromEntries([
    ['OFFSHOOT_ORIGINAL', original ?? ''],
    ['GIT_CONFIG_COUNT', String(entries.length)],
    ...entries.flatMap(([key, value], at) => [
      [`GIT_CONFIG_KEY_${at}`, key],
      [`GIT_CONFIG_VALUE_${at}`, value],
    ]),
  ]);
  return { keys: Object.keys(config), env };
}

function guarded(command: string, isCopy: boolean): string {
  // Git LFS cuts its input short if it finds a small file of that name, so it runs where there is none.
  // `--skip` is for those who want no downloads, and would also hide the content that they have.
  if (LFS_COMMAND.test(command)) return `cd "$GIT_DIR" && ${command.replace(' --skip', '')}`;
  if (!isCopy || !command) return command;
  return `cd "$OFFSHOOT_ORIGINAL" || exit; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; ${command}`;
}
