import { existsSync, readFileSync } from 'node:fs';
import { findOnPath, Problem, run } from './programs.js';

/** What the tests run besides Node and git, with the Debian package of each. */
const PROGRAMS = {
  'git-lfs': 'git-lfs',
  python3: 'python3',
  ...(process.platform === 'linux' && { bwrap: 'bubblewrap', socat: 'socat', ps: 'procps', curl: 'curl' }),
};

export const isRootOnDebian = () =>
  process.getuid?.() === 0 &&
  existsSync('/etc/os-release') &&
  /^ID=debian$/m.test(readFileSync('/etc/os-release', 'utf8'));

export async function installPackages(names) {
  const options = { quiet: true, env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } };
  await run(['apt-get', 'update'], options);
  await run(['apt-get', 'install', '-y', '--no-install-recommends', ...names], options);
}

export async function getPrograms(wanted = Object.keys(PROGRAMS)) {
  const missing = wanted.flatMap((program) => (findOnPath(program) ? [] : (PROGRAMS[program] ?? [])));
  if (missing.length === 0) return;
  if (!isRootOnDebian()) throw new Problem(`These tests need ${missing.join(', ')}. Install that, and run them again.`);
  console.log(`Installing ${missing.join(', ')}.`);
  await installPackages(missing);
}
