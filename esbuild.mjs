import { rm } from 'node:fs/promises';
import { basename } from 'node:path';
import { build } from 'esbuild';

const root = import.meta.dirname;

/** Heavy modules, each built as a bundle of its own and loaded on first use. */
const LAZY = ['src/models/anthropic.ts', 'src/files/codecs.ts'];

const lazyBundles = {
  name: 'lazy-bundles',
  setup(builder) {
    builder.onResolve({ filter: /\.ts$/ }, ({ kind, path }) => {
      const lazy = kind === 'dynamic-import' && LAZY.some((file) => basename(file) === basename(path));
      return lazy ? { path: `./${basename(path, '.ts')}.cjs`, external: true } : undefined;
    });
  },
};

const common = {
  absWorkingDir: root,
  bundle: true,
  minify: true,
  outdir: 'dist',
  entryNames: '[name]',
  logLevel: 'warning',
};

await rm(`${root}/dist`, { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: ['src/extension.ts', 'src/subagents/worker.ts', ...LAZY],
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
