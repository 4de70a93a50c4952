import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from '../../scripts/project.js';

/**
 * Bundles `specs` and Mocha into the one CommonJS module that VS Code asks for. Returns a function that turns the
 * bundle's positions in a stack trace back into those of the sources.
 */
export async function bundleSuite({ specs, outfile, options }) {
  const loaders = specs.map((spec) => `() => import(${JSON.stringify(spec)})`);
  await build({
    stdin: {
      contents: `import { runSpecs } from './editor-entry.js';
        export const run = () => runSpecs([${loaders}], ${JSON.stringify(options)});`,
      resolveDir: join(ROOT, 'test', 'rig'),
    },
    outfile,
    bundle: true,
    platform: 'node',
    format: 'cjs',
    external: ['vscode'],
    sourcemap: 'external',
    sourcesContent: false,
    logLevel: 'error',
    define: { 'import.meta.url': 'bundleUrl' },
    banner: { js: "const bundleUrl = require('node:url').pathToFileURL(__filename).href;" },
  });

  const map = new SourceMap(JSON.parse(readFileSync(`${outfile}.map`, 'utf8')));
  return (text) =>
    text.replaceAll(outfile, 'bundle').replace(/\bbundle:(\d+):(\d+)/g, (position, line, column) => {
      const { originalSource, originalLine, originalColumn } = map.findEntry(line - 1, column - 1);
      if (!originalSource) return position;
      return `${relative(ROOT, resolve(dirname(outfile), originalSource))}:${originalLine + 1}:${originalColumn + 1}`;
    });
}
