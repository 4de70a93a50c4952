import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { scrubbedEnv } from '../test/rig/environment.js';
import { scratch } from '../test/rig/repository.js';
import { getBrowser } from './browser.js';
import { getCodeServer } from './code-server.js';
import { getPrograms } from './debian.js';
import { downloadDesktop, forcedEditor } from './desktop.js';
import { Problem, run } from './programs.js';
import { build, pack, ROOT, tool } from './project.js';
import { qmdEnvironment } from './qmd.js';

const JOBS = Math.min(availableParallelism(), 4);
const SLOW_TIMEOUT_MS = 180_000;

/** A stage cannot run because this machine has no editor or browser, and none could be fetched. */
export class LeftOut extends Problem {}

/** The outcome is kept too, so that a failed build or download is not tried again for the next stage. */
function once(action) {
  let outcome;
  return () => (outcome ??= action());
}

function leaveOut(error) {
  throw error instanceof Problem ? new LeftOut(error.message) : error;
}

const built = once(() => getPrograms().then(build));
const webEditor = once(async () => ({
  OFFSHOOT_CODE_SERVER: await getCodeServer(),
  OFFSHOOT_BROWSER: await getBrowser(),
}));

/** The path of desktop VS Code, or undefined when code-server is ready in its place. */
export async function chooseEditor() {
  const forced = forcedEditor();
  if (forced === 'desktop') return downloadDesktop().catch(leaveOut);
  const desktop = forced ? undefined : await downloadDesktop().catch((error) => console.log(error.message));
  if (!desktop) await webEditor().catch(leaveOut);
  return desktop;
}

function findSpecs(suite) {
  const folder = join(ROOT, 'test', suite);
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true }) : [];
  const specs = names.filter((name) => name.endsWith('.test.js')).sort();
  if (specs.length === 0) throw new Problem(`There are no tests in test/${suite}.`);
  return specs.map((name) => join(folder, name));
}

/** A check counts as one test. */
async function check(command) {
  await run(command, { cwd: ROOT });
  return { passed: 1, failed: 0 };
}

async function mocha(specs, { grep, env, timeoutMs, jobs }) {
  const counts = join(scratch(), 'counts.json');
  const command = [
    ...tool('mocha', 'mocha'),
    ...['--reporter', join(ROOT, 'test', 'rig', 'reporter.cjs'), '--reporter-option', `counts=${counts}`, '--exit'],
    ...(grep ? [`--grep=${grep}`] : []),
    ...(timeoutMs ? [`--timeout=${timeoutMs}`] : []),
    ...(jobs ? ['--parallel', `--jobs=${jobs}`] : []),
    ...specs,
  ];
  const { CI, TERM, OFFSHOOT_CASES, OFFSHOOT_SEED } = process.env;
  const options = { cwd: ROOT, env: scrubbedEnv(scratch(), { CI, TERM, OFFSHOOT_CASES, OFFSHOOT_SEED, ...env }) };
  const failure = await run(command, options).catch((error) => error);
  const result = existsSync(counts) && JSON.parse(readFileSync(counts, 'utf8'));
  if (!result || (failure && result.failed === 0)) throw new Problem('Mocha crashed; see above.');
  return result;
}

/** The workbench can drop a click or cancel a request while it is busy. Steps build on each other, so all are rerun. */
async function withSecondTry(attempt) {
  const counts = await attempt();
  if (counts.failed === 0) return counts;
  console.log('That failed. Running it once more, in a new editor.');
  return attempt();
}

/** In the order they run. Each resolves to `{ passed, failed }`. */
export const STAGES = {
  lint: () => check([...tool('@biomejs/biome', 'biome'), 'ci', '--error-on-warnings']),
  types: () => check(tool('typescript', 'tsc')),

  async unit({ grep }) {
    await getPrograms(['ps']);
    return mocha(findSpecs('unit'), { grep, jobs: JOBS });
  },

  async integration({ grep }) {
    const specs = findSpecs('integration');
    await built();
    return mocha(specs, { grep, jobs: JOBS });
  },

  async editor({ grep }) {
    const specs = findSpecs('editor');
    await built();
    const desktop = await chooseEditor();
    const { runEditorSuite } = await import('../test/rig/editor.js');
    return withSecondTry(() => runEditorSuite({ specs, grep, desktop }));
  },

  async ui({ grep }) {
    const specs = findSpecs('ui');
    const env = await webEditor().catch(leaveOut);
    await built();
    await pack();
    const total = { passed: 0, failed: 0 };
    for (const spec of specs) {
      const counts = await withSecondTry(() => mocha([spec], { grep, env, timeoutMs: SLOW_TIMEOUT_MS }));
      total.passed += counts.passed;
      total.failed += counts.failed;
    }
    return total;
  },

  qmd: async ({ grep }) =>
    mocha(
      findSpecs('unit').filter((spec) => spec.includes('qmd')),
      { grep, env: await qmdEnvironment() },
    ),

  async live({ grep }) {
    const { ANTHROPIC_API_KEY } = process.env;
    if (!ANTHROPIC_API_KEY)
      throw new Problem('The live check calls the real, paid API. Set ANTHROPIC_API_KEY to run it.');
    const specs = findSpecs('live');
    await build();
    return mocha(specs, { grep, env: { ANTHROPIC_API_KEY }, timeoutMs: SLOW_TIMEOUT_MS });
  },
};
