import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { launch } from './launch.js';
import { main, Problem } from './programs.js';
import { makePackage } from './project.js';

await main(async () => {
  const folder = resolve(process.env.INIT_CWD ?? '.', process.argv[2] ?? '.');
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new Problem(`No such folder: ${folder}`);
  await makePackage();
  // npm's variables describe this project, and would mislead an npm that runs in the opened one.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD$)/.test(name)));
  // Outside this checkout: the profile holds chats and worktrees, which must not see its node_modules or be cleaned with it.
  await launch({ folder, profile: join(homedir(), '.offshoot', 'profile'), env });
});
