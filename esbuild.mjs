import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = import.meta.dirname;

/** Heavy modules, each built as a bundle of its own and loaded on first use. */
const LAZY = {
  anthropic: 'src/models/anthropic.ts',
  codecs: 'src/files/codecs.ts',
  'agent-files': 'src/context-engine/agent-files/index.ts',
};

const lazyBundles = {
  name: 'lazy-bundles',
  setup(builder) {
    builder.onResolve({ filter: /\.ts$/ }, ({ kind, path, resolveDir }) => {
      const name = Object.keys(LAZY).find((key) => join(root, LAZY[key]) === join(resolveDir, path));
      return kind === 'dynamic-import' && name ? { path: `./${name}.cjs`, external: true } : undefined;
    });
  },
};

const common = { absWorkingDir: root, bundle: true, minify: true, outdir: 'dist', logLevel: 'warning' };

await rm(join(root, 'dist'), { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: { extension: 'src/extension.ts', worker: 'src/subagents/worker.ts', ...LAZY },
    platform: 'node',
    format: 'cjs',
    target: 'node20',
    outExtension: { '.js': '.cjs' },
    external: ['vscode'],
    supported: { 'dynamic-import': false },
    plugins: [lazyBundles],
  }),
  build({
    ...common,
    entryPoints: { webview: 'src/webview/main.tsx', chat: 'media/chat.css' },
    format: 'iife',
    target: 'es2022',
    loader: { '.ttf': 'file' },
    assetNames: '[name]',
  }),
]);
