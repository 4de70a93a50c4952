import { join } from 'node:path';
import { rgPath } from '@vscode/ripgrep';
import { diskStore } from '../../src/files/store.ts';
import { DUMMY_KEY } from '../stand-in/index.js';

const DEFAULT_SETTINGS = {
  model: 'claude-sonnet-5-6',
  agentModels: new Map(),
  permissionMode: 'ask',
  sandbox: true,
  extraCollections: [],
  qmdMode: 'hybrid',
  maxConcurrent: 8,
  maxDepth: 2,
  maxSpawns: 50,
  maxCostUsd: 50,
  checkTimeoutMs: 900_000,
};

const NO_LANGUAGE = {
  problems: () => [],
  versions: () => new Map(),
  settle: async () => {},
  open: async () => false,
  find: async () => [],
};

const bundle = (name) => join(import.meta.dirname, `../../dist/${name}.cjs`);

/** A platform with no editor: files are on disk, and `options` may be changed while it is in use. */
export function diskPlatform(options) {
  return {
    storageDir: options.storageDir,
    home: options.home ?? join(options.storageDir, '../../home'),
    folders: () => options.folders,
    ready: Promise.resolve(),
    settings: () => ({ ...DEFAULT_SETTINGS, ...options.settings }),
    guardedSetting: (name) => options.guarded?.[name],
    permissionSettings: () => ({ user: options.rules ?? {}, repository: options.repositoryRules ?? {} }),
    async saveAllowRules(rules) {
      options.rules = { ...options.rules, allow: [...(options.rules?.allow ?? []), ...rules] };
    },
    settingsFiles: () => [],
    endpoint: async () => ({ baseUrl: options.baseUrl, key: 'key' in options ? options.key : DUMMY_KEY }),
    editorModel: (request) => options.editorModel(request),
    language: { ...NO_LANGUAGE, ...options.language },
    store: diskStore(async () => options.encoding ?? 'utf8'),
    scripts: { worker: bundle('worker'), copier: bundle('copier'), sandbox: bundle('sandbox'), ...options.scripts },
    ripgrep: rgPath,
    glance: async (at) => ({ label: `@${at}`, text: options.glances[at] }),
    warn: (message) => options.warnings?.push(message),
  };
}
