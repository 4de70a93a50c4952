import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { getCodeServer } from './code-server.js';
import { findOnPath, run } from './programs.js';
import { CACHE } from './project.js';

const VERSION = '2.8.3';

/** The variables that give the tests the real qmd, installed first if need be. It needs Node 22, which code-server has. */
export async function qmdEnvironment() {
  const node =
    Number.parseInt(process.versions.node, 10) >= 22 ? process.execPath : join(dirname(await getCodeServer()), 'node');
  const PATH = [dirname(node), process.env.PATH].join(delimiter);
  const prefix = join(CACHE, `qmd-${VERSION}`);
  if (!existsSync(join(prefix, 'complete'))) {
    console.log(`Installing qmd ${VERSION}.`);
    mkdirSync(prefix, { recursive: true });
    const install = [
      'install',
      '--prefix',
      prefix,
      '--ignore-scripts',
      '--no-audit',
      '--no-fund',
      `@tobilu/qmd@${VERSION}`,
    ];
    await run([findOnPath('npm') ?? 'npm', ...install], { quiet: true, env: { ...process.env, PATH } });
    writeFileSync(join(prefix, 'complete'), '');
  }
  return { PATH, OFFSHOOT_QMD: join(prefix, 'node_modules', '.bin', 'qmd') };
}
