// Usage: npm run bench [-- SIZES [REPEATS [REPOSITORY]]], such as `-- 200,20000 5`.
// The files of a REPOSITORY's HEAD are added to the generated ones.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { put, scratch } from '../test/rig/repository.js';
import { main, Problem } from './programs.js';
import { build, ROOT, setUp } from './project.js';
import { chooseEditor } from './stages.js';

/** Each has a window of its own, so that its first time is the window's first. */
const GROUPS = ['writing', 'commands'];

/** The built extension, without the events that would activate it before that can be timed. */
function copyOfExtension(options) {
  const folder = scratch();
  for (const name of ['dist', 'media']) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  const manifest = { ...JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')), activationEvents: [] };
  put(folder, { 'package.json': JSON.stringify(manifest), 'bench.json': JSON.stringify(options) });
  return folder;
}

function tableOf(sizes, figures) {
  const cell = (row, size) => {
    const values = figures.filter((each) => each.row === row && each.size === size).map(({ value }) => value);
    const worst = Math.max(...values);
    return values.length === 0 ? '' : worst.toLocaleString('en', { maximumFractionDigits: worst < 25 ? 1 : 0 });
  };
  const rows = [...new Set(figures.map(({ row }) => row))];
  return [
    ['Milliseconds, unless named', ...sizes.map((size) => `${size.toLocaleString('en')} files`)],
    ['---', ...sizes.map(() => '---:')],
    ...rows.map((row) => [row, ...sizes.map((size) => cell(row, size))]),
  ]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

await main(async () => {
  const sizes = (process.argv[2] ?? '200,20000').split(',').map(Number);
  const repeats = Number(process.argv[3] ?? 5);
  if (!sizes.every((size) => size >= 50) || !(repeats >= 1))
    throw new Problem('Give sizes of 50 files or more, and a number of repeats: npm run bench -- 200,20000 5');
  const repository = process.argv[4] && resolve(process.env.INIT_CWD ?? '.', process.argv[4]);
  await setUp();
  await build();
  const desktop = await chooseEditor();
  const { runEditorSuite } = await import('../test/rig/editor.js');
  const figures = [];
  for (const size of sizes) {
    for (const grep of GROUPS) {
      const extensionPath = copyOfExtension({ size, repeats, repository });
      const specs = [join(ROOT, 'test/bench/scenarios.js')];
      if ((await runEditorSuite({ specs, grep, desktop, extensionPath })).failed > 0) process.exitCode = 1;
      const file = join(extensionPath, 'figures.json');
      const rows = existsSync(file) ? Object.entries(JSON.parse(readFileSync(file, 'utf8'))) : [];
      figures.push(...rows.map(([row, value]) => ({ row, size, value })));
    }
  }
  console.log(`\n${tableOf(sizes, figures)}`);
});
