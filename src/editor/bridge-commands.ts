import * as vscode from 'vscode';
import { Refusal } from '../agent/refusal.ts';
import { SERVICES, type Service } from '../channels/services.ts';
import type { Bridge } from '../gateway/bridge.ts';
import { directAddressOf } from '../gateway/identity.ts';
import type { PairingRequest } from '../gateway/pairing.ts';
import { knowSecret } from '../session/secrets.ts';
import { secretNameOf } from './bridge-platform.ts';
import { plain } from './platform.ts';

const ROLES = [
  {
    label: 'Sender',
    detail: 'Can ask about the committed files and start subagents, within a daily spend cap.',
    setting: 'allowFrom',
  },
  {
    label: 'Owner',
    detail: 'Sees your working state, and can approve commands and accept changes. For yourself.',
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
  const service = await pickService(SERVICES, 'Which chat app?');
  if (!service) return;
  const credentials: Record<string, string> = {};
  for (const { name, prompt, shape, isSecret } of service.fields) {
    const value = await vscode.window.showInputBox({
      title: `Set up ${service.label}`,
      prompt: service.setUp,
      placeHolder: prompt,
      password: isSecret,
      ignoreFocusOut: true,
      validateInput: (text) => (shape.test(text.trim()) ? undefined : `That does not look right. ${prompt}`),
    });
    if (value === undefined) return;
    credentials[name] = value.trim();
    if (isSecret) knowSecret(value.trim());
  }
  const apiUrl = bridge.platform.settings().apiUrls[service.name];
  const bot = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: `Asking ${service.label}` },
    async () =>
      (await service.load())
        .testCredentials({ credentials, apiUrl })
        .catch((error: Error) => Promise.reject(new Refusal(`Nothing was saved. ${error.message}`))),
  );
  await secrets.store(secretNameOf(service.name), JSON.stringify(credentials));
  await section().update('enabled', true, vscode.ConfigurationTarget.Global);
  await bridge.sync();
  void vscode.window.showInformationMessage(
    plain(`${service.label} is set up. Send ${bot} a message, and approve its pairing code here.`),
  );
}

export async function removeChannel(bridge: Bridge, secrets: vscode.SecretStorage, given: unknown): Promise<void> {
  const named = SERVICES.find(({ name }) => name === (given as { name?: string } | undefined)?.name);
  const service = named ?? (await pickService(SERVICES, 'Forget the token of which?'));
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
    throw new Refusal('Nobody is waiting. A stranger gets a pairing code by messaging the bot.');
  const item =
    items.find(({ request }) => request.code === (given as { code?: string } | undefined)?.code) ??
    (await vscode.window.showQuickPick(items, { placeHolder: 'Type the code that they gave you' }));
  const role =
    item &&
    (await vscode.window.showQuickPick(ROLES, {
      title: `Let in ${item.description}`,
      placeHolder: `Only if the person you know shows you the code ${item.label}`,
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
