import { join } from 'node:path';
import { put } from '../test/rig/repository.js';

/** Nothing that opens by itself, saves by itself, goes online, or is drawn outside the page. */
export const QUIET_SETTINGS = {
  'chat.disableAIFeatures': true,
  'extensions.autoCheckUpdates': false,
  'extensions.autoUpdate': false,
  'extensions.ignoreRecommendations': true,
  'files.autoSave': 'off',
  'git.openRepositoryInParentFolders': 'never',
  'json.schemaDownload.enable': false,
  'npm.fetchOnlinePackageInfo': false,
  'telemetry.telemetryLevel': 'off',
  'typescript.disableAutomaticTypeAcquisition': true,
  'update.mode': 'none',
  'window.dialogStyle': 'custom',
  'window.menuStyle': 'custom',
  'window.titleBarStyle': 'custom',
  'workbench.colorTheme': 'Default Dark Modern',
  'workbench.enableExperiments': false,
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'workbench.startupEditor': 'none',
  'workbench.tips.enabled': false,
  'workbench.welcomePage.walkthroughs.openOnInstall': false,
};

/** The arguments that keep all of an editor's state in the folder `profile`. */
export const profileArgs = (profile) => [
  `--user-data-dir=${join(profile, 'data')}`,
  `--extensions-dir=${join(profile, 'extensions')}`,
];

/**
 * The editor stays in English, extensions and all, unless it has a language pack for its locale. This one is empty,
 * so only extensions' own translations show.
 */
export function writeLanguagePack(profile, locale) {
  const data = join(profile, 'data');
  const extensions = [{ extensionIdentifier: { id: 'offshoot.empty-language-pack' }, version: '1.0.0' }];
  const pack = { hash: 'empty', label: locale, extensions, translations: { vscode: join(data, 'empty.i18n.json') } };
  put(data, { 'empty.i18n.json': '{ "contents": {} }', 'languagepacks.json': JSON.stringify({ [locale]: pack }) });
}

/** code-server reads machine-scoped settings only from the second file. */
export function writeSettings(profile, settings) {
  const json = JSON.stringify(settings, null, 2);
  put(join(profile, 'data'), { 'User/settings.json': json, 'Machine/settings.json': json });
}
