import { join } from 'node:path';
import { main } from './programs.js';
import { build, ROOT, setUp } from './project.js';
import { chooseEditor } from './stages.js';

await main(async () => {
  await setUp();
  await build();
  const desktop = await chooseEditor();
  const { runEditorSuite } = await import('../test/rig/editor.js');
  const { failed } = await runEditorSuite({
    specs: [join(ROOT, 'test/bench/scenarios.js')],
    grep: process.argv[2],
    desktop,
  });
  process.exitCode = failed > 0 ? 1 : 0;
});
