import { devNull } from 'node:os';
import { delimiter, isAbsolute } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { statIfPresent } from '../files/store.ts';
import { type FilterGuard, filterGuard, LIST_FILTERS, needsFilterGuard } from './filters.ts';
import { launch } from './launch.ts';
import { findGit } from './program.ts';

/** A checkout with its git directory named outright, so that nothing inside the checkout can redirect git. */
export interface Checkout {
  root: string;
  gitDir?: string;
}

interface GitOptions {
  input?: string | Buffer;
  /** Work on this index instead of the checkout's own. */
  indexFile?: string;
  /** Read and write objects in this folder instead of the checkout's own. */
  objects?: string;
  /** Settings for this command alone. */
  config?: Record<string, string>;
  /** Of a commit, in place of Offshoot. */
  author?: { name: string; email: string };
  signal?: AbortSignal;
  /** Exit codes that are answers rather than failures. */
  accept?: (exitCode: number) => boolean;
}

type GitFault = 'not-installed' | 'not-a-repository' | 'other';

export class GitFailure extends Refusal {
  constructor(
    readonly fault: GitFault,
    message: string,
  ) {
    super(message);
  }
}

/** Offshoot's own commands run no hooks, start no daemons, and write nothing beside the index they are given. */
const CONFIG: Record<string, string> = {
  'core.hooksPath': devNull,
  // Before 2.36, git would run `false` as the monitor.
  'core.fsmonitor': '',
  'core.ignoreStat': 'false',
  'core.splitIndex': 'false',
  'core.safecrlf': 'false',
  'core.longpaths': 'true',
  'core.quotePath': 'false',
  'submodule.recurse': 'false',
  'checkout.workers': '0',
  // With only a missing folder to ask, Git LFS gives the content that is on this machine, and otherwise the pointer.
  // It must be a `file:` address: an unknown scheme is taken for the name of an SSH host.
  'lfs.url': 'file:///offshoot-no-remote',
  'lfs.standaloneTransferAgent': '',
  'lfs.skipDownloadErrors': 'true',
};

const FIXED_ENV = {
  LC_ALL: 'C',
  GIT_OPTIONAL_LOCKS: '0',
  GIT_TERMINAL_PROMPT: '0',
  // No protocol is allowed, so a partial clone never fetches what it lacks.
  GIT_ALLOW_PROTOCOL: '',
};

/** What git and its filters need to find their configuration and credentials. */
const INHERITED =
  /^(PATH|PATHEXT|HOME\w*|USER\w*|XDG_\w+|TE?MP\w*|SYSTEM\w+|\w*APPDATA|PROGRAM\w+|COMSPEC|SSH_AUTH_SOCK|\w+_PROXY|SSL_CERT_\w+|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/i;

let binary: string | undefined;
let inherited: Record<string, string | undefined> | undefined;

/** A worktree's checkout is described anew for each piece of work, so this saves a process but is never stale. */
const guards = new WeakMap<Checkout, Promise<FilterGuard>>();

export async function runGit(
  checkout: Checkout,
  args: string[],
  options: GitOptions = {},
): Promise<{ stdout: Buffer; exitCode: number }> {
  if (!statIfPresent(checkout.root)) throw new GitFailure('other', `${checkout.root} has been moved or deleted.`);
  return start(checkout, args, options, await guardFor(checkout));
}

function guardFor(checkout: Checkout): Promise<FilterGuard> | undefined {
  const { gitDir } = checkout;
  if (gitDir && !guards.has(checkout) && needsFilterGuard(gitDir)) {
    const listing = start(checkout, LIST_FILTERS, { accept: (code) => code === 1 });
    const guard = listing.then(({ stdout }) => filterGuard(gitDir, stdout.toString()));
    guards.set(checkout, guard);
    guard.catch(() => guards.delete(checkout));
  }
  return guards.get(checkout);
}

async function start(
  checkout: Checkout,
  args: string[],
  options: GitOptions,
  guard?: FilterGuard,
): Promise<{ stdout: Buffer; exitCode: number }> {
  binary ??= findGit();
  inherited ??= inheritedEnv();
  const { name, email } = options.author ?? { name: 'Offshoot', email: 'offshoot@localhost' };
  const env = {
    ...inherited,
    ...FIXED_ENV,
    ...{ GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email },
    ...guard?.env,
    ...(options.objects && { GIT_OBJECT_DIRECTORY: options.objects }),
    ...(checkout.gitDir && { GIT_DIR: checkout.gitDir, GIT_WORK_TREE: checkout.root }),
    ...(options.indexFile && { GIT_INDEX_FILE: options.indexFile }),
  };
  const config = { ...CONFIG, ...options.config };
  const command = { binary, cwd: checkout.root, args, config, env, envConfig: guard?.keys ?? [], input: options.input };
  const outcome = await launch(command, options.signal);
  if (outcome.exitCode === 0 || (outcome.exitCode > 0 && options.accept?.(outcome.exitCode))) return outcome;
  throw classify(args, outcome.stderr);
}

/** A relative entry in PATH would have git itself looked for among an agent's files. */
function inheritedEnv(): Record<string, string> {
  const absolute = (list: string): string => list.split(delimiter).filter(isAbsolute).join(delimiter);
  const kept = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  return Object.fromEntries(kept.map(([name, value = '']) => [name, /^PATH$/i.test(name) ? absolute(value) : value]));
}

function classify(args: string[], stderr: string): GitFailure {
  if (/spawn (git|.*git\.exe) ENOENT/.test(stderr)) {
    return new GitFailure('not-installed', 'Git was not found. Install git 2.34 or later, and restart the editor.');
  }
  if (/git-lfs: (command )?not found|'lfs' is not a git command/.test(stderr)) {
    return new GitFailure(
      'other',
      'This repository uses Git LFS, which was not found. Install git-lfs, and restart the editor.',
    );
  }
  // Git 2.34 tells only of the fetch that it was not allowed.
  if (/from promisor remote|transport '\w+' not allowed/.test(stderr)) {
    return new GitFailure(
      'other',
      'This partial clone lacks the content of a file that is needed, and Offshoot never fetches. Have git fetch it, as "git sparse-checkout add" or "git diff" does, and try again.',
    );
  }
  const fault = /not a git repository \(or any/.test(stderr) ? 'not-a-repository' : 'other';
  return new GitFailure(fault, `git ${args[0]} failed: ${stderr.trim().slice(0, 2000)}`);
}

export async function git(checkout: Checkout, args: string[], options?: GitOptions): Promise<string> {
  return (await runGit(checkout, args, options)).stdout.toString().replace(/\r?\n$/, '');
}

/** The fields of a command that was run with `-z`. */
export async function gitFields(checkout: Checkout, args: string[], options?: GitOptions): Promise<string[]> {
  return (await runGit(checkout, args, options)).stdout.toString().split('\0').slice(0, -1);
}

export function nulTerminated(fields: string[]): string {
  return fields.map((field) => `${field}\0`).join('');
}
