import { randomBytes } from 'node:crypto';
import { createServer } from 'node:net';
import { startCodeServer } from './code-server.js';
import { findDesktop, forcedEditor, openDesktop } from './desktop.js';
import { Problem } from './programs.js';
import { VSIX } from './project.js';

// A browser keeps the editor's state, secrets included, by origin, so a lasting profile wants a lasting port.
const USUAL_PORT = 8723;

function isFree(port) {
  return new Promise((resolve) => {
    const probe = createServer().on('error', () => resolve(false));
    probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)));
  });
}

/**
 * Opens `folder` with the packaged extension, and resolves when the editor ends. `isolated` is for a throw-away
 * profile on a folder of our own making. `notice` is printed once the editor is starting.
 */
export async function launch({ folder, profile, env, isolated = false, notice }) {
  const forced = forcedEditor();
  const desktop = forced !== 'code-server' && findDesktop();
  if (desktop) {
    if (notice) console.log(notice);
    console.log(`Opening ${folder} in VS Code. Close the window or press Ctrl+C to stop.`);
    return openDesktop(desktop, { folder, profile, env, isolated, vsix: VSIX });
  }
  if (forced === 'desktop') throw new Problem('Desktop VS Code needs `code` on PATH, and a display.');

  const password = randomBytes(16).toString('hex');
  const port = !isolated && (await isFree(USUAL_PORT)) ? USUAL_PORT : 0;
  const server = await startCodeServer({ profile, env, vsix: VSIX, password, port, askForTrust: !isolated });
  if (notice) console.log(notice);
  console.log(`\n  Open      ${server.urlFor(folder)}\n  Password  ${password}\n\nPress Ctrl+C to stop.`);
  await server.ended;
  throw new Problem(`code-server stopped:\n${server.output()}`);
}
