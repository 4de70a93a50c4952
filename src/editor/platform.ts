import { createHash } from 'node:crypto';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { realPath } from '../files/paths.ts';
import type { Platform } from '../session/platform.ts';
import { withoutSecrets } from '../session/secrets.ts';
import { findRipgrep } from '../tools/environment.ts';
import { bufferStore } from './buffers.ts';
import { uriOf } from './documents.ts';
import { glance } from './glance.ts';
import { askInput } from './mcp-commands.ts';
import type { Models } from './models.ts';
import { permissionSettings, readSettings } from './settings.ts';
import { untilSettingsChange } from './settings-cache.ts';

interface PlatformParts {
  models: Models;
  language: Platform['language'];
  log: vscode.LogOutputChannel;
}

export function editorPlatform(context: vscode.ExtensionContext, { models, language, log }: PlatformParts): Platform {
  const told = new Set<string>();
  const warn = (message: string): void => {
    if (told.has(message)) return;
    log.warn(withoutSecrets(message));
    void vscode.window.showWarningMessage(plain(message));
    told.add(message);
  };
  const bundle = (name: string): string => context.asAbsolutePath(`dist/${name}.cjs`);
  return {
    storageDir: storageDirOf(context),
    home: homedir(),
    folders: () =>
      (vscode.workspace.workspaceFolders ?? []).flatMap(({ uri }) =>
        uri.scheme === 'file' ? realPath(uri.fsPath) : [],
      ),
    ready: models.ready,
    settings: () => untilSettingsChange('offshoot', () => readSettings(models, warn)),
    guardedSetting(name, folder) {
      const set = vscode.workspace.getConfiguration('offshoot', uriOf(folder)).inspect(name);
      const here = set?.workspaceFolderValue ?? set?.workspaceValue;
      const value = here ?? set?.globalValue;
      return typeof value === 'string' && value.trim() ? { value, byRepository: here !== undefined } : undefined;
    },
    permissionSettings: (folder) => untilSettingsChange(`permissions ${folder}`, () => permissionSettings(folder)),
    async saveAllowRules(rules) {
      const section = vscode.workspace.getConfiguration('offshoot.permissions');
      const saved = [section.inspect('allow')?.globalValue ?? []].flat();
      await section.update('allow', [...new Set([...saved, ...rules])], vscode.ConfigurationTarget.Global);
    },
    settingsFiles() {
      const { workspaceFile } = vscode.workspace;
      return workspaceFile?.scheme === 'file' ? [realPath(workspaceFile.fsPath)] : [];
    },
    endpoint: () => models.endpoint(),
    editorModel: (request) => models.send(request),
    language,
    store: bufferStore,
    scripts: { worker: bundle('worker'), copier: bundle('copier'), sandbox: bundle('sandbox') },
    ripgrep: findRipgrep(vscode.env.appRoot),
    glance,
    askInput,
    warn,
  };
}

/** Notifications and pickers turn `[text](command:…)` into a live link. */
export function plain(text: string): string {
  return withoutSecrets(text).replaceAll('](', ']\u200b(');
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
