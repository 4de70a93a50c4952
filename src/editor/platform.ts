import { createHash } from 'node:crypto';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as vscode from 'vscode';
import * as z from 'zod';
import { realPath } from '../files/paths.ts';
import { DEFAULT_MODEL, knownModel } from '../models/catalog.ts';
import type { Platform, Settings } from '../subagents/platform.ts';
import { findRipgrep } from '../tools/environment.ts';
import { PERMISSION_MODES } from '../tools/permissions.ts';
import { bufferStore } from './buffers.ts';
import type { ApiKey } from './key.ts';

export function editorPlatform(context: vscode.ExtensionContext, key: ApiKey, log: vscode.LogOutputChannel): Platform {
  const told = new Set<string>();
  const warn = (message: string): void => {
    log.warn(message);
    if (!told.has(message)) void vscode.window.showWarningMessage(plain(message));
    told.add(message);
  };
  return {
    storageDir: storageDirOf(context),
    home: homedir(),
    folders: () =>
      (vscode.workspace.workspaceFolders ?? []).flatMap(({ uri }) =>
        uri.scheme === 'file' ? realPath(uri.fsPath) : [],
      ),
    settings: () => readSettings(warn),
    endpoint: async () => ({
      baseUrl: String(vscode.workspace.getConfiguration('offshoot').get('baseUrl') ?? ''),
      key: await key.get(),
    }),
    store: bufferStore,
    workerScript: context.asAbsolutePath('dist/worker.cjs'),
    ripgrep: findRipgrep(vscode.env.appRoot),
    warn,
  };
}

/** Notifications and pickers turn `[text](command:…)` into a live link. */
export function plain(text: string): string {
  return text.replaceAll('](', ']\u200b(');
}

/**
 * Not `storageUri`: the editor gives a reloaded window another one while the old host still holds the first,
 * and changes it when a folder is added or the workspace is saved.
 */
function storageDirOf({ globalStorageUri }: vscode.ExtensionContext): string {
  const first = vscode.workspace.workspaceFolders?.[0]?.uri;
  const name = createHash('sha256')
    .update(first ? realPath(first.fsPath) : '')
    .digest('hex')
    .slice(0, 12);
  return realPath(join(globalStorageUri.fsPath, name));
}

function readSettings(warn: (message: string) => void): Settings {
  const section = vscode.workspace.getConfiguration('offshoot');
  const read = <T>(name: string, schema: z.ZodType<T>): T => {
    const value = schema.safeParse(section.get(name));
    if (value.success) return value.data;
    warn(`The setting offshoot.${name} is not valid, so its default is used. ${value.error.issues[0]?.message}`);
    return schema.parse(section.inspect(name)?.defaultValue);
  };
  const model = read('model', z.string()).trim() || DEFAULT_MODEL;
  return {
    model: knownModel(model) ?? model,
    maxOutputTokens: read('maxOutputTokens', z.int().min(0)) || undefined,
    permissionMode: read('permissionMode', z.enum(PERMISSION_MODES)),
    maxConcurrent: read('subagents.maxConcurrent', z.int().min(1)),
    maxDepth: read('subagents.maxDepth', z.int().min(1)),
    maxSpawns: read('subagents.maxSpawns', z.int().min(1)),
    maxCostUsd: read('subagents.maxCostUsd', z.number().positive()),
  };
}
