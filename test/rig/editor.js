import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { startCodeServer } from '../../scripts/code-server.js';
import { profileArgs, QUIET_SETTINGS, writeSettings } from '../../scripts/profile.js';
import { Problem, startGroup } from '../../scripts/programs.js';
import { CACHE, ROOT } from '../../scripts/project.js';
import { DUMMY_KEY } from '../stand-in/index.js';
import { openPage } from './chromium.js';
import { bundleSuite } from './editor-bundle.js';
import { displayEnv, hasDisplay, scrubbedEnv } from './environment.js';
import { makeRepository, scratch } from './repository.js';

export const MODEL_PROVIDER = join(ROOT, 'test', 'stand-in', 'model-provider');
const TEST_TIMEOUT_MS = 60_000;
const SILENCE_TIMEOUT_MS = 300_000;

/**
 * Runs the Mocha files `specs` inside an editor that has the extension loaded from `extensionPath`, prints the report,
 * and returns `{ passed, failed }`. `desktop` is the path of desktop VS Code; without it, code-server is used.
 */
export async function runEditorSuite({ specs, grep, desktop, extensionPath = ROOT }) {
  mkdirSync(CACHE, { recursive: true });
  const output = mkdtempSync(join(CACHE, 'editor-'));
  process.on('exit', () => rmSync(output, { recursive: true, force: true }));
  const [suite, log, counts] = ['suite.cjs', 'report.txt', 'counts.json'].map((name) => join(output, name));
  writeFileSync(log, '');
  const options = { log, counts, grep, timeoutMs: TEST_TIMEOUT_MS };
  const toSources = await bundleSuite({ specs, outfile: suite, options });

  const profile = scratch();
  writeSettings(profile, QUIET_SETTINGS);
  cpSync(MODEL_PROVIDER, join(profile, 'extensions', 'model-provider'), { recursive: true });
  const folder = makeRepository({ 'README.md': '# Sample\n' });
  const env = scrubbedEnv(scratch(), { ANTHROPIC_API_KEY: DUMMY_KEY });
  const editor = await (desktop ? inDesktop : inCodeServer)({ desktop, extensionPath, suite, profile, folder, env });
  try {
    return await follow(editor, { log, counts, toSources });
  } finally {
    await editor.stop();
  }
}

function inDesktop({ desktop, extensionPath, suite, profile, folder, env }) {
  const options = {
    vscodeExecutablePath: desktop,
    extensionDevelopmentPath: extensionPath,
    extensionTestsPath: suite,
    launchArgs: [folder, ...profileArgs(profile), '--use-inmemory-secretstorage'],
  };
  const command = [process.execPath, join(ROOT, 'test', 'rig', 'editor-desktop.js'), JSON.stringify(options)];
  return startGroup(hasDisplay() ? command : ['xvfb-run', '-a', ...command], { env: { ...env, ...displayEnv() } });
}

async function inCodeServer({ extensionPath, suite, profile, folder, env }) {
  const server = await startCodeServer({ profile, env });
  const remote = (path) => `vscode-remote://${new URL(server.origin).host}${pathToFileURL(path).pathname}`;
  const payload = JSON.stringify([
    ['extensionDevelopmentPath', remote(extensionPath)],
    ['extensionTestsPath', remote(suite)],
  ]);
  const { stop } = await openPage(server, `${server.urlFor(folder)}&payload=${encodeURIComponent(payload)}`);
  return {
    output: server.output,
    stop,
    // The server outlives an extension host that dies, and only says so in its log.
    get running() {
      return server.running && !server.output().includes('Extension Host Process exited');
    },
  };
}

/** Prints the report as it grows, until the counts appear. */
async function follow(editor, { log, counts, toSources }) {
  let printed = 0;
  let heardAt = Date.now();
  for (;;) {
    const { running } = editor;
    const finished = existsSync(counts);
    const report = readFileSync(log, 'utf8');
    const end = report.lastIndexOf('\n') + 1;
    if (end > printed) {
      process.stdout.write(toSources(report.slice(printed, end)));
      printed = end;
      heardAt = Date.now();
    }
    if (finished) return JSON.parse(readFileSync(counts, 'utf8'));
    if (!running || Date.now() - heardAt > SILENCE_TIMEOUT_MS) {
      throw new Problem(`The editor ${running ? 'fell silent' : 'ended'} before the tests did.\n${editor.output()}`);
    }
    await sleep(100);
  }
}
