import { existsSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { profileArgs } from './profile.js';
import { findOnPath, isProgram, Problem, run, startGroup } from './programs.js';
import { CACHE } from './project.js';

const VERSION = '4.114.0';
const START_TIMEOUT_MS = 60_000;
// These would replace the password, or hand the command to an editor that is already open.
const OVERRIDES = /^(PASSWORD|HASHED_PASSWORD|CODE_SERVER_.*|VSCODE_.*)$/;

/** The path of code-server, installed first if need be. OFFSHOOT_CODE_SERVER may name it or its prefix. */
export async function getCodeServer() {
  const chosen = process.env.OFFSHOOT_CODE_SERVER;
  if (!chosen) return findOnPath('code-server') ?? install();
  const program = [resolve(chosen), resolve(chosen, 'bin', 'code-server')].find(isProgram);
  if (!program) throw new Problem(`OFFSHOOT_CODE_SERVER is not a program: ${chosen}`);
  return program;
}

async function install() {
  const prefix = join(CACHE, `code-server-${VERSION}`);
  const complete = join(prefix, 'complete');
  if (!existsSync(complete)) {
    const conda = findOnPath('micromamba', 'mamba', 'conda');
    if (!conda) {
      throw new Problem('No code-server: install it, or micromamba to fetch it, or set OFFSHOOT_CODE_SERVER.');
    }
    console.log(`Installing code-server ${VERSION} from conda-forge.`);
    rmSync(prefix, { recursive: true, force: true });
    const source = ['--override-channels', '-c', 'conda-forge', `code-server=${VERSION}`];
    await run([conda, 'create', '-y', '-p', prefix, ...source], { quiet: true });
    writeFileSync(complete, '');
  }
  return join(prefix, 'bin', 'code-server');
}

const prefixOf = (program) => dirname(dirname(realpathSync(program)));

/** The folder of the extensions that come with the editor, where conda or code-server's own installer puts it. */
export async function findBuiltIns() {
  const prefix = prefixOf(await getCodeServer());
  return [join(prefix, 'share', 'code-server'), prefix]
    .map((root) => join(root, 'lib/vscode/extensions'))
    .find(existsSync);
}

/** conda's wrapper splits arguments at spaces and takes whichever Node is on PATH, so it is bypassed. */
function commandFor(program, profile) {
  const prefix = prefixOf(program);
  const direct = [join(prefix, 'bin', 'node'), join(prefix, 'share', 'code-server', 'out', 'node', 'entry.js')];
  const command = direct.every((path) => existsSync(path)) ? direct : [program];
  return [...command, ...profileArgs(profile), `--config=${join(profile, 'code-server.yaml')}`];
}

function serverEnv(env) {
  const kept = Object.entries(env).filter(([name]) => !OVERRIDES.test(name));
  return { ...Object.fromEntries(kept), EXTENSIONS_GALLERY: '{}' };
}

export async function installExtension({ profile, env, vsix }) {
  const command = commandFor(await getCodeServer(), profile);
  await run([...command, '--install-extension', vsix, '--force'], { env: serverEnv(env), quiet: true });
}

/**
 * Starts code-server on loopback, with `vsix` installed if one is given. It asks for `password` if there is one,
 * and takes that out of its environment before it starts anything else.
 */
export async function startCodeServer({
  profile,
  env,
  vsix,
  password,
  port = 0,
  askForTrust = false,
  locale,
  builtIns,
}) {
  const command = commandFor(await getCodeServer(), profile);
  if (vsix) await installExtension({ profile, env, vsix });

  const server = startGroup(
    [
      ...command,
      ...['--host', '127.0.0.1', '--port', String(port), '--auth', password ? 'password' : 'none'],
      ...['--disable-telemetry', '--disable-update-check', '--disable-proxy', '--log', 'info'],
      ...(locale ? ['--locale', locale] : []),
      ...(builtIns ? ['--builtin-extensions-dir', builtIns] : []),
      ...(askForTrust ? [] : ['--disable-workspace-trust']),
    ],
    { env: { ...serverEnv(env), PASSWORD: password } },
  );
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (server.running && Date.now() < deadline) {
    const origin = server.output().match(/listening on (http:\/\/127\.0\.0\.1:\d+)\//)?.[1];
    const urlFor = (folder) => `${origin}/?folder=${encodeURIComponent(folder).replaceAll('%2F', '/')}`;
    if (origin) return Object.assign(server, { origin, urlFor });
    await sleep(50);
  }
  await server.stop();
  throw new Problem(`code-server did not start:\n${server.output()}`);
}
