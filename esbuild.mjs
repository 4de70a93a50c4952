import { copyFile, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { noticesFor } from './scripts/notices.js';

const root = import.meta.dirname;

/** Heavy modules, each built as a bundle of its own and loaded on first use. */
const LAZY = {
  anthropic: 'src/models/anthropic.ts',
  shell: 'src/permissions/shell/index.ts',
  memory: 'src/memory/index.ts',
  ...Object.fromEntries(['telegram', 'slack', 'discord', 'feishu'].map((name) => [name, `src/channels/${name}.ts`])),
  git: 'src/git/execute.ts',
  mcp: 'src/mcp/connection.ts',
  web: 'src/tools/web-page.ts',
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

const common = { absWorkingDir: root, bundle: true, minify: true, outdir: 'dist', logLevel: 'warning', metafile: true };

const node = {
  ...common,
  platform: 'node',
  format: 'cjs',
  target: 'node20',
  outExtension: { '.js': '.cjs' },
  // Libraries look for their helpers beside their own module, and this is where the build puts them.
  define: { 'import.meta.url': 'moduleUrl', 'import.meta.resolve': 'besideModule' },
  banner: {
    js: `'use strict';const moduleUrl=require('node:url').pathToFileURL(__filename).href,besideModule=(path)=>new URL(path.split('/').pop(),moduleUrl).href;`,
  },
};

await rm(join(root, 'dist'), { recursive: true, force: true });
const built = await Promise.all([
  build({
    ...node,
    entryPoints: {
      extension: 'src/extension.ts',
      worker: 'src/subagents/worker.ts',
      launcher: 'src/git/launcher.ts',
      copier: 'src/provide/copier.ts',
      sandbox: 'src/sandbox/broker.ts',
      ...LAZY,
    },
    external: ['vscode'],
    // Their default entries load their parts in ways that a CommonJS bundle cannot follow or trim.
    alias: {
      '@larksuiteoapi/node-sdk': '@larksuiteoapi/node-sdk/es/index.js',
      'jsonc-parser': 'jsonc-parser/lib/esm/main.js',
      'web-tree-sitter': './node_modules/web-tree-sitter/web-tree-sitter.cjs',
    },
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

for (const arch of ['x64', 'arm64']) {
  const helper = join(root, 'node_modules/@anthropic-ai/sandbox-runtime/vendor/seccomp', arch, 'apply-seccomp');
  await copyFile(helper, join(root, 'dist', `apply-seccomp-${arch}`));
}
for (const wasm of ['web-tree-sitter/web-tree-sitter.wasm', 'tree-sitter-bash/tree-sitter-bash.wasm']) {
  await copyFile(join(root, 'node_modules', wasm), join(root, 'dist', basename(wasm)));
}

const inputs = [...built.flatMap(({ metafile }) => Object.keys(metafile.inputs)), 'node_modules/tree-sitter-bash'];
await writeFile(join(root, 'dist', 'THIRD-PARTY-NOTICES.txt'), noticesFor(root, inputs));
