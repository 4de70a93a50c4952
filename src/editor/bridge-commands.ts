import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { type Service, services } from '../channels/services.ts';
import type { Bridge } from '../gateway/bridge.ts';
import { directAddressOf } from '../gateway/identity.ts';
import type { PairingRequest } from '../gateway/pairing.ts';
import { knowSecret } from '../session/secrets.ts';
import { secretNameOf } from './bridge-platform.ts';
import { plain } from './platform.ts';

const roles = (): (vscode.QuickPickItem & { setting: string })[] => [
  {
    label: t('Sender'),
    detail: t('Can ask about the committed files and start subagents, within a daily spend cap.'),
    setting: 'allowFrom',
  },
  {
    label: t('Owner'),
    detail: t('Sees your working state, and can approve commands and accept changes. For yourself.'),
    setting: 'owners',
  },
];

const section = (): vscode.WorkspaceConfiguration => vscode.workspace.getConfiguration('offshoot.bridge');

async function pickService(services: Service[], placeHolder: string): Promise<Service | undefined> {
  const items = services.map((service) => ({ label: service.label, service }));
  return (await vscode.window.showQuickPick(items, { placeHolder }))?.service;
}

/** The credentials are kept only once the service has taken them. */
export async function setUpChannel(bridge: Bridge, secrets: vscode.SecretStorage): Promise<void> {
  const service = await pickService(services(), t('Which chat app?'));
  if (!service) return;
  const credentials: Record<string, string> = {};
  for (const { name, prompt, shape, isSecret } of service.fields) {
    const value = await vscode.window.showInputBox({
      title: t('Set up {0}', service.label),
      prompt: service.setUp,
      placeHolder: prompt,
      password: isSecret,
      ignoreFocusOut: true,
      validateInput: (text) => (shape.test(text.trim()) ? undefined : t('That does not look right. {0}', prompt)),
    });
    if (value === undefined) return;
    credentials[name] = value.trim();
    if (isSecret) knowSecret(value.trim());
  }
  const apiUrl = bridge.platform.settings().apiUrls[service.name];
  const bot = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: t('Asking {0}', service.label) },
    async () =>
      (await service.load())
        .testCredentials({ credentials, apiUrl })
        .catch((error: Error) => Promise.reject(new Refusal(t('Nothing was saved. {0}', error.message)))),
  );
  await secrets.store(secretNameOf(service.name), JSON.stringify(credentials));
  await section().update('enabled', true, vscode.ConfigurationTarget.Global);
  await bridge.sync();
  void vscode.window.showInformationMessage(
    plain(t('{0} is set up. Send {1} a message, and approve its pairing code here.', service.label, bot)),
  );
}

export async function removeChannel(bridge: Bridge, secrets: vscode.SecretStorage, given: unknown): Promise<void> {
  const named = services().find(({ name }) => name === (given as { name?: string } | undefined)?.name);
  const service = named ?? (await pickService(services(), t('Forget the token of which?')));
  if (service) await secrets.delete(secretNameOf(service.name));
  await bridge.sync();
}

export function describeRequest({ identity, name }: PairingRequest): string {
  return plain(name ? `${name} (${identity})` : identity);
}

export async function approvePairing(bridge: Bridge, given: unknown): Promise<void> {
  const { gateway } = bridge;
  const items = (gateway?.router.pairing.waiting ?? []).map((request) => ({
    label: request.code,
    description: describeRequest(request),
    request,
  }));
  if (!gateway || items.length === 0)
    throw new Refusal(t('Nobody is waiting. A stranger gets a pairing code by messaging the bot.'));
  const item =
    items.find(({ request }) => request.code === (given as { code?: string } | undefined)?.code) ??
    (await vscode.window.showQuickPick(items, { placeHolder: t('Type the code that they gave you') }));
  const role =
    item &&
    (await vscode.window.showQuickPick(roles(), {
      title: t('Let in {0}', item.description),
      placeHolder: t('Only if the person you know shows you the code {0}', item.label),
    }));
  if (!item || !role) return;
  const { identity } = item.request;
  await section().update(
    role.setting,
    [...new Set([...section().get<string[]>(role.setting, []), identity])],
    vscode.ConfigurationTarget.Global,
  );
  gateway.router.pairing.remove(identity);
  gateway.tell(directAddressOf(identity), { text: 'You are in. Send your message again, or `/help`.' });
}
