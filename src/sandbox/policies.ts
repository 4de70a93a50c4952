import { existsSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { isInside } from '../files/paths.ts';
import type { Repository } from '../git/repository.ts';
import { registersSubmodules } from '../git/submodules.ts';
import { credentialPaths } from './credentials.ts';
import { gitConfigsOf, gitDirsIn, hooksFoldersOf } from './git-config.ts';
import type { Confinement } from './protocol.ts';
import { pythonsOf, toolchainsIn } from './toolchains.ts';

/** All paths are real paths. */
interface PolicyOptions {
  /** This workspace's storage. Its parent, which holds that of the others, is hidden. */
  storageDir: string;
  scratchDir: string;
  outputDir: string;
  home: string;
  readOnly: boolean;
  /** The files and folders that permission rules keep from the agent. */
  guarded: { unreadable: string[]; unwritable: string[] };
}

/** What editors, agents and shells obey or run without being asked. */
const OBEYED = [
  ...['.vscode', '.idea', '.devcontainer', '.husky', '.githooks', '.envrc'],
  ...['.offshoot', '.claude', '.cursor', '.copilot', '.github/agents', '.mcp.json', '.kilo', '.worktreeinclude'],
  ...['.bashrc', '.bash_profile', '.profile', '.zshrc', '.zshenv', '.zprofile'],
];

/** What Offshoot starts by name outside the sandbox, and would find in a `.venv/bin` that is on the PATH. */
const STARTED_OUTSIDE = ['git', 'bash', 'env', 'which', 'bwrap', 'socat'];

/** Where people and services keep their files, as opposed to programs. */
const DATA_FOLDERS = [
  '/home',
  '/root',
  '/Users',
  '/Volumes',
  '/mnt',
  '/media',
  '/srv',
  '/data',
  '/var/lib',
  '/var/log',
  '/var/www',
  '/var/tmp',
  '/var/mail',
  '/var/backups',
  '/workspace',
  '/workspaces',
];

/** The seccomp helper does not stop a datagram from a socket pair, so the usual sockets for those are hidden. */
const DATAGRAM_SOCKETS = ['/run/systemd', '/run/wpa_supplicant', '/run/chrony'];

/** A subagent's commands: they write its worktree, and see no more of the user's checkout than git needs. */
export function forWorktree(options: PolicyOptions & { worktree: Repository; origin: Repository }): Confinement {
  const { worktree, origin } = options;
  const base = confinementIn([worktree.root], [worktree, origin], options);
  const checkouts = [origin.root, ...(basename(origin.commonDir) === '.git' ? [dirname(origin.commonDir)] : [])];
  return {
    ...base,
    // A folder that is mounted cannot be renamed, which would take a guarded file out from under its rule.
    writable: [
      ...base.writable,
      ...(options.readOnly
        ? []
        : foldersAbove([...options.guarded.unreadable, ...options.guarded.unwritable], worktree.root)),
    ],
    unwritable: [...base.unwritable, join(worktree.root, '.git')],
    unreadable: [...base.unreadable, ...checkouts],
    readable: [
      ...base.readable,
      origin.commonDir,
      ...(checkouts.some((root) => isInside(root, options.home)) ? toolchainsIn(options.home) : []),
    ],
    worktree,
  };
}

/**
 * Narrows a worktree's confinement for someone who may see only its files. Git's data goes too: it holds the user's
 * snapshots, stashes and other people's proposals.
 */
export function forStranger(
  confinement: Confinement,
  { origin, home, folders }: { origin: Repository; home: string; folders: string[] },
): Confinement {
  const programs = toolchainsIn(home).filter(
    (path) => !folders.some((folder) => isInside(folder, path) || isInside(path, folder)),
  );
  return {
    ...confinement,
    unreadable: [...confinement.unreadable, origin.commonDir, home, ...folders, ...DATA_FOLDERS],
    readable: [...confinement.readable.filter((path) => path !== origin.commonDir), ...programs],
    gitConfigs: [],
    worktree: undefined,
  };
}

/** The main agent's commands: they write the workspace and commit there, but change nothing that would give them more. */
export function forWorkspace(options: PolicyOptions & { folders: string[]; repositories: Repository[] }): Confinement {
  const { folders, repositories, home } = options;
  const gitDirs = repositories.map(({ commonDir }) => commonDir);
  const base = confinementIn([...folders, ...gitDirs], repositories, options);
  const onPath = (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);
  const tops = [...folders, ...repositories.map(({ root }) => root)];
  return {
    ...base,
    unwritable: [
      ...base.unwritable,
      ...base.gitConfigs,
      ...repositories.flatMap((each) => [...controlsOf(each), ...hooksFoldersOf(each, base.gitConfigs, home)]),
      ...tops.map((folder) => join(folder, '.git')).filter((path) => !gitDirs.includes(path)),
      ...tops.flatMap((folder) => OBEYED.map((name) => join(folder, name))),
      ...onPath.flatMap((folder) => STARTED_OUTSIDE.map((name) => join(folder, name))),
    ].filter((path) => base.writable.some((folder) => isInside(folder, path))),
    surroundings: [...base.surroundings, ...tops],
  };
}

function foldersAbove(paths: string[], root: string): string[] {
  const above = (path: string): string[] =>
    dirname(path).length > root.length ? [dirname(path), ...above(dirname(path))] : [];
  return [...new Set(paths.filter((path) => isInside(root, path)).flatMap(above))].filter(existsSync).sort();
}

function confinementIn(folders: string[], repositories: Repository[], options: PolicyOptions): Confinement {
  const { storageDir, scratchDir, outputDir, home, readOnly, guarded } = options;
  return {
    scratchDir,
    writable: readOnly ? [] : folders,
    unwritable: guarded.unwritable,
    unreadable: [...credentialPaths(home), ...DATAGRAM_SOCKETS, dirname(storageDir), ...guarded.unreadable],
    readable: [outputDir, ...(readOnly ? folders : [])],
    surroundings: [home, ...toolchainsIn('/tmp', pythonsOf([...folders, ...repositories.map(({ root }) => root)]))],
    gitConfigs: gitConfigsOf(repositories, home),
  };
}

/** What tells git where its settings and hooks are, and the git directories of other checkouts. */
function controlsOf({ gitDir, commonDir }: Repository): string[] {
  const worktrees = join(commonDir, 'worktrees');
  const others = gitDir === commonDir ? [worktrees] : gitDirsIn(worktrees).filter((dir) => dir !== gitDir);
  return [
    join(commonDir, 'commondir'),
    join(gitDir, 'commondir'),
    ...(registersSubmodules(commonDir) ? [join(commonDir, 'modules'), join(gitDir, 'modules')] : []),
    // Only those that exist: Offshoot or the user may make the first of them while a command runs.
    ...[...others, join(commonDir, 'modules'), join(gitDir, 'modules'), join(gitDir, 'gitdir')].filter(existsSync),
  ];
}
