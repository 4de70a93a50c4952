import { chromium } from 'playwright-core';
import { getBrowser } from '../../scripts/browser.js';
import { scrubbedEnv } from './environment.js';
import { scratch } from './repository.js';

const OFFLINE_FLAGS = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-quic',
  '--disable-sync',
  '--no-first-run',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

/** Opens `url` in a browser that reaches only loopback. `stop` ends both it and `server`, as does a failure here. */
export async function openPage(server, url) {
  let browser;
  const stop = () => Promise.resolve(browser?.close()).finally(() => server.stop(0));
  try {
    browser = await chromium.launch({
      executablePath: await getBrowser(),
      args: ['--disable-gpu', ...OFFLINE_FLAGS],
      env: scrubbedEnv(scratch()),
    });
    const context = await browser.newContext({
      viewport: { width: 1400, height: 900 },
      colorScheme: 'dark',
      locale: 'en-US',
      permissions: ['clipboard-read', 'clipboard-write'],
    });
    const page = await context.newPage();
    await page.goto(url, { waitUntil: 'commit' });
    return { page, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
