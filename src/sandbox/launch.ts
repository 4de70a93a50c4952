import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { wrapCommandWithSandboxLinux } from '@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js';
import { wrapCommandWithSandboxMacOS } from '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js';
import { quote } from '@anthropic-ai/sandbox-runtime/dist/utils/shell-quote.js';
import { codeOf, Refusal } from '../agent/refusal.ts';
import { isInside } from '../files/paths.ts';
import { readConfig, withoutTokens } from './git-config.ts';
import type { Programs } from './programs.ts';
import type { Confinement, Launch, Substitute } from './protocol.ts';
import type { ProxyAddress } from './proxy.ts';

const ENTRY = 'cd -- "$OFFSHOOT_CWD" && eval "unset OFFSHOOT_CWD OFFSHOOT_SCRIPT; $OFFSHOOT_SCRIPT"';

/** The editor may have leaked descriptors of files or sockets to its children. */
const CLOSE_INHERITED = 'cd /proc/self/fd && for fd in *; do ((fd < 3)) || exec {fd}>&-; done; cd /';

/** Tools that fail when their cache cannot be written. Stores that can be used read-only, as Cargo's, stay put. */
const CACHES = [
  ...['XDG_CACHE_HOME', 'XDG_STATE_HOME', 'XDG_RUNTIME_DIR', 'PIP_CACHE_DIR', 'UV_CACHE_DIR', 'GOCACHE', 'CCACHE_DIR'],
  ...['npm_config_cache', 'YARN_CACHE_FOLDER', 'YARN_GLOBAL_FOLDER', 'BUN_INSTALL_CACHE_DIR'],
  ...['DENO_DIR', 'COMPOSER_CACHE_DIR', 'GRADLE_USER_HOME', 'DOTNET_CLI_HOME'],
];

/** Downloads that tools keep under `~/.cache`, and would miss once that has moved. */
const DOWNLOADS = { PLAYWRIGHT_BROWSERS_PATH: 'ms-playwright', COREPACK_HOME: 'node/corepack' };

/** Tools that look for updates or report their use would have the user asked about a host, for nothing. */
const QUIET = {
  npm_config_update_notifier: 'false',
  ...Object.fromEntries(
    [
      'NO_UPDATE_NOTIFIER',
      'PIP_DISABLE_PIP_VERSION_CHECK',
      'DO_NOT_TRACK',
      'NEXT_TELEMETRY_DISABLED',
      'CHECKPOINT_DISABLE',
      'DOTNET_CLI_TELEMETRY_OPTOUT',
    ].map((name) => [name, '1']),
  ),
};

interface LaunchOptions {
  programs: Programs;
  /** This command's own, and read-only to it. */
  folder: string;
  proxy: ProxyAddress;
  substitutes: Substitute[];
}

/**
 * This calls the library's two back ends, not its `SandboxManager`. That one has a single proxy that cannot tell who
 * is asking, searches the working directory for each command, and leaves placeholders in it.
 */
export async function launchFor(confinement: Confinement, options: LaunchOptions): Promise<Launch> {
  const { programs, folder, proxy, substitutes } = options;
  const { scratchDir, unreadable, unwritable } = confinement;
  mkdirSync(scratchDir, { recursive: true, mode: 0o700 });
  const env = environmentIn(scratchDir);
  const writable = [...confinement.writable, scratchDir];
  const runInside = programs.platform === 'linux' ? [programs.bash, programs.socat, programs.seccomp] : [];
  const readable = [...confinement.readable, folder, ...runInside];
  const common = {
    ...proxy,
    // The library's own setting of TMPDIR, on macOS, has to be undone inside.
    command: `export TMPDIR=${quote([scratchDir])}; ${ENTRY}`,
    binShell: programs.bash,
    needsNetworkRestriction: true,
    readConfig: { denyOnly: [], literalDenyOnly: unreadable, literalAllowWithinDeny: readable },
    maskedFileBinds: [...substitutes, ...redactedCopies(confinement, folder)],
  };
  const writeConfig = { allowOnly: [], denyWithinAllow: [], literalAllowOnly: writable };

  if (programs.platform === 'darwin') {
    const allowOnly = ['/dev/null', '/dev/stdout', '/dev/stderr', '/dev/dtracehelper'];
    const script = wrapCommandWithSandboxMacOS({
      ...common,
      writeConfig: { ...writeConfig, allowOnly, literalDenyWithinAllow: unwritable },
    });
    return { script, env };
  }
  const script = await wrapCommandWithSandboxLinux({
    ...common,
    // The library is slow to find that a path is missing, and most places for credentials are.
    readConfig: { ...common.readConfig, literalDenyOnly: unreadable.filter(mayExist) },
    writeConfig: {
      ...writeConfig,
      // A path that is missing would get a placeholder; a tripwire guards it instead.
      literalDenyWithinAllow: [...unwritable.filter(mayExist), ...runInside, dirname(folder)],
      // On Linux, this only turns off the library's own list of paths to protect.
      allowByDefault: true,
    },
    bwrapPath: programs.bwrap,
    socatPath: programs.socat,
    seccompConfig: { applyPath: programs.seccomp },
  });
  return { script: `${CLOSE_INHERITED}; exec ${tightened(script, [...confinement.surroundings, ...readable])}`, env };
}

/** What cannot be looked at counts: a command may have closed its folder, to open it again when no rule is on it. */
function mayExist(path: string): boolean {
  try {
    return !!statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return codeOf(error) !== 'ENOTDIR';
  }
}

function environmentIn(scratchDir: string): Record<string, string> {
  const downloads = Object.entries(DOWNLOADS)
    .map(([name, path]) => [name, process.env[name] ?? join(process.env.HOME ?? '/', '.cache', path)] as const)
    .filter(([, path]) => existsSync(path));
  return {
    ...Object.fromEntries(CACHES.map((name) => [name, join(scratchDir, '.cache', name.toLowerCase())])),
    ...Object.fromEntries(downloads),
    ...QUIET,
    TMP: scratchDir,
    TEMP: scratchDir,
  };
}

/** Copies of the git configuration files that hold tokens, to be shown in their place. */
function redactedCopies(confinement: Confinement, folder: string): Substitute[] {
  return confinement.gitConfigs.flatMap((realPath, index) => {
    const text = readConfig(realPath);
    if (withoutTokens(text) === text || isHidden(confinement, realPath)) return [];
    const fakePath = join(folder, `config-${index}`);
    writeFileSync(fakePath, withoutTokens(text));
    return [{ realPath, fakePath }];
  });
}

function isHidden({ unreadable, readable, writable }: Confinement, path: string): boolean {
  const exceptions = [...readable, ...writable].filter((folder) => isInside(folder, path));
  return unreadable.some((hidden) => isInside(hidden, path) && !exceptions.some((each) => isInside(hidden, each)));
}

/**
 * Adds what the library has no option for: a private `/tmp` and System V IPC, and an error for a write to a hidden
 * folder, which would otherwise seem to succeed. The words stay as the library quoted them.
 */
function tightened(script: string, inSight: string[]): string {
  const words: string[] = script.match(/(?:'[^']*'|"'"|[^ '"])+/g) ?? [];
  // A command line that would be too long is put in a file instead.
  if (words.includes('--args')) throw new Refusal('There are too many protected paths for the sandbox.');
  const hidden = words.flatMap((word, index) => (words[index - 1] === '--tmpfs' ? ['--remount-ro', word] : []));
  words.splice(words.indexOf('--dev'), 0, ...hidden, '--unshare-ipc');
  // Root needs no capability to change the kernel's settings, some of which name programs to run.
  if (process.geteuid?.() === 0) words.splice(words.indexOf('--proc') + 2, 0, '--ro-bind /proc/sys /proc/sys');
  const kept = new Set(inSight.filter((path) => isInside('/tmp', path)));
  const privateTmp = ['--tmpfs', '/tmp', ...[...kept].flatMap((path) => ['--ro-bind-try', path, path])];
  words.splice(words.indexOf('--ro-bind') + 3, 0, quote(privateTmp));
  return words.join(' ');
}
