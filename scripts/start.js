import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { launch } from './launch.js';
import { main, Problem } from './programs.js';
import { CACHE, makePackage } from './project.js';

await main(async () => {
  const folder = resolve(process.env.INIT_CWD ?? '.', process.argv[2] ?? '.');
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new Problem(`No such folder: ${folder}`);
  await makePackage();
  // npm's variables describe this project, and would mislead an npm that runs in the opened one.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD$)/.test(name)));
  await launch({ folder, profile: join(CACHE, 'profile'), env });
});
