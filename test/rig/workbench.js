import { cpSync, existsSync, readdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findBuiltIns, installExtension, startCodeServer } from '../../scripts/code-server.js';
import { QUIET_SETTINGS, writeLanguagePack, writeSettings } from '../../scripts/profile.js';
import { CACHE, VSIX } from '../../scripts/project.js';
import { openPage } from './chromium.js';
import { scrubbedEnv } from './environment.js';
import { scratch } from './repository.js';

const READY_TIMEOUT_MS = 90_000;
const TIMEOUT_MS = 30_000;
const ATTEMPT = { timeout: 3000 };
// A menu ignores a click that comes just after it opens.
const MENU_DELAY_MS = 300;
// The settings carry their revision as a colour that is never on screen, so the page shows which it has loaded.
const REVISION_COLOR = 'debugIcon.stepBackForeground';

/** The tests are bound by the processor, which also does the drawing. */
const THRIFTY_SETTINGS = {
  'editor.cursorBlinking': 'solid',
  'editor.minimap.enabled': false,
  'js/ts.tsserver.useSyntaxServer': 'never',
  'workbench.hover.delay': 60_000,
  'workbench.reduceMotion': 'on',
};

const literal = (text) => text.replace(/[.*+?^${}()|[\]\\/]/g, '\\$&');
const revisionColor = (revision) => `#${String(revision).padStart(6, '0')}`;

/** Tries `attempt` until it returns without throwing. */
async function eventually(goal, attempt) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (cause) {
      if (Date.now() > deadline) throw new Error(`Could not ${goal}`, { cause });
      await sleep(100);
    }
  }
}

/** The package's folder, as the editor installs it. That takes seconds, so it is done once for each package. */
async function installed() {
  const profile = join(CACHE, 'installed', String(statSync(VSIX).mtimeMs));
  const folder = join(profile, 'extensions');
  if (!existsSync(profile)) {
    rmSync(join(CACHE, 'installed'), { recursive: true, force: true });
    await installExtension({ profile, env: scrubbedEnv(scratch()), vsix: VSIX });
  }
  return join(
    folder,
    readdirSync(folder).find((name) => name.startsWith('offshoot.')),
  );
}

/** Git and the colours. The rest, above all the language servers, take a quarter of a test's processor time. */
async function fewBuiltIns() {
  const [all, few] = [await findBuiltIns(), scratch()];
  if (!all) return undefined;
  for (const name of [
    'node_modules',
    'git',
    'git-base',
    'javascript',
    'log',
    'markdown-basics',
    'theme-defaults',
    'theme-seti',
  ])
    symlinkSync(join(all, name), join(few, name));
  return few;
}

/**
 * Opens `folder` in code-server, with the package installed in a fresh profile, and waits until it is ready.
 * `extensions` are the folders of others to have beside it. A `locale` changes the language of extensions only.
 */
export async function openWorkbench({ folder, settings, env, extensions = [], locale, hasAllBuiltIns }) {
  const home = scratch();
  const profile = scratch();
  const config = { profile, revision: 0, settings: { ...QUIET_SETTINGS, ...THRIFTY_SETTINGS, ...settings } };
  save(config);
  for (const path of [await installed(), ...extensions])
    cpSync(path, join(profile, 'extensions', basename(path)), { recursive: true });
  const cached = { NODE_COMPILE_CACHE: join(CACHE, 'compiled'), ...env };
  const builtIns = hasAllBuiltIns ? undefined : await fewBuiltIns();
  const server = await startCodeServer({ profile, env: scrubbedEnv(home, cached), locale, builtIns });
  if (locale) writeLanguagePack(profile, locale);
  const { page, stop } = await openPage(server, server.urlFor(folder));
  try {
    await waitUntilReady(page);
  } catch (error) {
    await stop();
    throw error;
  }

  /** The title is as the palette shows it; the category before it may be left out. */
  const command = (title) => pick(page, `>${title}`, new RegExp(`^(.+: )?${literal(title)}$`));

  return {
    page,
    home,
    profile,
    command,
    close: stop,
    webview: (selector) => findWebview(page, selector),

    async openFile(path) {
      const name = posix.basename(path);
      await pick(page, path, new RegExp(`^${literal(name)}$`));
      await page.locator('.editor-group-container.active .tab.active', { hasText: name }).waitFor();
    },

    async contextMenu(locator, label) {
      const item = page.locator('.monaco-menu').getByText(label, { exact: true });
      // A row that is drawn again in mid-click opens no menu.
      await eventually(`choose "${label}" from a context menu`, async () => {
        if ((await page.locator('.monaco-menu').count()) > 0) await page.keyboard.press('Escape');
        await locator.click({ button: 'right', ...ATTEMPT });
        await item.waitFor(ATTEMPT);
        await sleep(MENU_DELAY_MS);
        await item.click({ delay: 50, ...ATTEMPT });
      });
    },

    /** For its first seconds the editor has not read any extension's walkthrough, and shows its own. */
    openWalkthrough: (title, button) =>
      eventually('open the walkthrough', async () => {
        await command(title);
        await page.getByRole('button', { name: button }).waitFor({ timeout: 2000 });
      }),

    async reload() {
      await Promise.all([page.waitForEvent('domcontentloaded'), command('Developer: Reload Window')]);
      await waitUntilReady(page);
    },

    /**
     * Resolves once the workbench has the new values. Only the Machine file is watched, so to remove a setting, or
     * to change an application-scoped one, reload as well.
     */
    async setSettings(patch) {
      Object.assign(config.settings, patch);
      config.revision += 1;
      // Written again on each try, since the file is not watched in the workbench's first moments.
      await eventually('apply the settings', () => {
        save(config);
        return waitForRevision(page, config.revision);
      });
    },

    async screenshot(name) {
      const path = join(CACHE, 'screenshots', `${name}.png`);
      await page.screenshot({ path });
      return path;
    },
  };
}

function save({ profile, revision, settings }) {
  const key = 'workbench.colorCustomizations';
  writeSettings(profile, { ...settings, [key]: { ...settings[key], [REVISION_COLOR]: revisionColor(revision) } });
}

function waitForRevision(page, revision) {
  const loaded = ([variable, expected]) =>
    getComputedStyle(document.querySelector('.monaco-workbench')).getPropertyValue(variable) === expected;
  const variable = `--vscode-${REVISION_COLOR.replace('.', '-')}`;
  return page.waitForFunction(loaded, [variable, revisionColor(revision)], ATTEMPT);
}

async function waitUntilReady(page) {
  const marks = ['code/didStartWorkbench', 'code/didLoadExtensions'];
  const reached = (names) => names.every((name) => performance.getEntriesByName(name).length > 0);
  await page.waitForFunction(reached, marks, { timeout: READY_TIMEOUT_MS });
  await page.locator('.monaco-workbench[class*="vscode-theme-"]').waitFor();
}

/** Types `query` into quick open and clicks the row that has `label`. A list is not refreshed, so it is reopened. */
async function pick(page, query, label) {
  const widget = page.locator('.quick-input-widget');
  const row = widget.locator('.monaco-list-row .label-name').filter({ hasText: label }).first();
  await eventually(`find "${query}" in quick open`, async () => {
    if (await widget.isVisible()) await page.keyboard.press('Escape');
    await page.keyboard.press('F1');
    await widget.locator('.quick-input-box input').fill(query, ATTEMPT);
    await row.click({ ...ATTEMPT, noWaitAfter: true });
  });
}

function findWebview(page, selector) {
  return eventually(`find a webview that holds ${selector}`, async () => {
    for (const frame of page.frames()) {
      const isWebview = frame.parentFrame()?.url().includes('/webview/');
      if (isWebview && (await frame.locator(selector).count()) > 0) return frame;
    }
    throw new Error('No webview matches');
  });
}
