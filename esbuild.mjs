import { copyFile, rm } from 'node:fs/promises';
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

const node = {
  ...common,
  platform: 'node',
  format: 'cjs',
  target: 'node20',
  outExtension: { '.js': '.cjs' },
};

await rm(join(root, 'dist'), { recursive: true, force: true });
await Promise.all([
  build({
    ...node,
    entryPoints: { extension: 'src/extension.ts', worker: 'src/subagents/worker.ts', ...LAZY },
    external: ['vscode'],
    supported: { 'dynamic-import': false },
    plugins: [lazyBundles],
  }),
  build({
    ...node,
    entryPoints: { sandbox: 'src/sandbox/broker.ts' },
    // The library looks for its helpers beside its own module.
    define: { 'import.meta.url': 'moduleUrl' },
    banner: { js: "const moduleUrl = require('node:url').pathToFileURL(__filename).href;" },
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

for (const arch of ['x64', 'arm64']) {
  const helper = join(root, 'node_modules/@anthropic-ai/sandbox-runtime/vendor/seccomp', arch, 'apply-seccomp');
  await copyFile(helper, join(root, 'dist', `apply-seccomp-${arch}`));
}
