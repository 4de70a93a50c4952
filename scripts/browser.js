import { join, resolve } from 'node:path';
import { installPackages, isRootOnDebian } from './debian.js';
import { findOnPath, isProgram, Problem, run } from './programs.js';
import { tool } from './project.js';

const NAMES = [
  'chromium-headless-shell',
  'chromium',
  'chromium-browser',
  'google-chrome',
  'google-chrome-stable',
  'chrome',
];
const USUAL_PLACES = [
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
  '/opt/google/chrome/chrome',
  ...['ProgramFiles', 'ProgramFiles(x86)', 'LOCALAPPDATA']
    .filter((name) => process.env[name])
    .map((name) => join(process.env[name], 'Google', 'Chrome', 'Application', 'chrome.exe')),
];

/** The path of Chromium or Chrome, installed first if need be. */
export async function getBrowser() {
  const chosen = process.env.OFFSHOOT_BROWSER;
  if (chosen) {
    if (!isProgram(chosen)) throw new Problem(`OFFSHOOT_BROWSER is not a program: ${chosen}`);
    return resolve(chosen);
  }
  const { chromium } = await import('playwright-core');
  const find = () => findOnPath(...NAMES) ?? [...USUAL_PLACES, chromium.executablePath()].find(isProgram);
  if (find()) return find();

  console.log('Installing Chromium.');
  try {
    await install();
    if (!find()) throw new Error('The installer left no browser.');
    return find();
  } catch (error) {
    throw new Problem(`No browser: install Chromium or Chrome, or set OFFSHOOT_BROWSER. ${error.message}`);
  }
}

async function install() {
  if (!isRootOnDebian())
    return run([...tool('playwright-core', 'playwright-core'), 'install', '--no-shell', 'chromium']);
  await installPackages(['chromium-headless-shell', 'fonts-dejavu-core']);
}
