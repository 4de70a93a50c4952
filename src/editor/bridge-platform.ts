import * as vscode from 'vscode';
import * as z from 'zod';
import { t } from '../agent/l10n.ts';
import { Bridge } from '../gateway/bridge.ts';
import type { BridgeSettings } from '../gateway/platform.ts';
import type { Host } from '../host/host.ts';
import { settingsReader } from './settings.ts';
import { untilSettingsChange } from './settings-cache.ts';

const Identities = z.array(
  z
    .string()
    .trim()
    .regex(/^[\w.-]+:./, { error: () => t('Write each as channel:id, such as telegram:12345.') }),
);

const TimeZone = z.string().refine(
  (timeZone) => {
    try {
      return !timeZone || !!new Intl.DateTimeFormat('en-US', { timeZone });
    } catch {
      return false;
    }
  },
  { error: () => t('Name a time zone, such as Europe/Paris.') },
);

export const secretNameOf = (service: string): string => `offshoot.bridge.${service}`;

/** A bridge that follows the settings and the stored credentials. */
export function openBridge(host: Host, secrets: vscode.SecretStorage): { bridge: Bridge; watching: vscode.Disposable } {
  const bridge = new Bridge(host, {
    now: Date.now,
    settings: () => untilSettingsChange('bridge', () => readSettings(host.platform.warn)),
    async credentials(service) {
      const stored = await secrets.get(secretNameOf(service));
      return stored ? z.record(z.string(), z.string()).parse(JSON.parse(stored)) : undefined;
    },
  });
  void bridge.sync();
  const watching = vscode.Disposable.from(
    secrets.onDidChange(() => bridge.sync()),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration('offshoot') && bridge.sync()),
  );
  return { bridge, watching };
}

function readSettings(warn: (message: string) => void): BridgeSettings {
  const read = settingsReader(warn);
  return {
    enabled: read('bridge.enabled', z.boolean()),
    allowFrom: read('bridge.allowFrom', Identities),
    owners: read('bridge.owners', Identities),
    links: read('bridge.links', z.array(Identities)),
    dailySpendUsd: read('bridge.dailySpendUsd', z.number().min(0)),
    apiUrls: read('bridge.apiUrls', z.record(z.string(), z.url())),
    isolationScope: read('session.isolationScope', z.enum(['channel', 'user'])),
    reset: {
      policy: read('session.resetPolicy', z.enum(['daily', 'idle', 'manual'])),
      hour: read('session.resetHour', z.int().min(0).max(23)),
      timeZone: read('session.timeZone', TimeZone) || undefined,
      idleMinutes: read('session.idleMinutes', z.number().positive()),
    },
  };
}
