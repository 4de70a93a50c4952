import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { CURRENT_MODELS, editorVendorOf, factsOf, knownModel, type ListedModel } from '../models/catalog.ts';
import type { Effort } from '../models/model.ts';
import type { Platform } from '../session/platform.ts';
import type { ApiKey } from './key.ts';
import type { Models } from './models.ts';

interface Row extends vscode.QuickPickItem {
  id?: string;
}

export async function pickModel(platform: Platform, models: Models, key: ApiKey): Promise<void> {
  const hasKey = !!(await key.get());
  const model = await askForModel(models, platform.settings().model, hasKey);
  if (!model) return;
  if (!hasKey && !editorVendorOf(model)) {
    await key.ask();
    if (!(await key.get())) return;
  }
  await save('model', model);
  const { efforts } = factsOf(model);
  const effort = efforts.length > 0 && (await askForEffort(model, efforts, platform.settings().effort));
  if (effort) await save('effort', effort);
}

/** A value of the workspace's would hide the user's own, so it is changed too. */
async function save(name: 'model' | 'effort', value: string): Promise<void> {
  const section = vscode.workspace.getConfiguration('offshoot');
  await section.update(name, value, vscode.ConfigurationTarget.Global);
  const here = section.inspect(name)?.workspaceValue;
  if (here !== undefined && here !== value) await section.update(name, value, vscode.ConfigurationTarget.Workspace);
}

/** It opens at once with what is known, and fills up as the editor and the endpoint answer. */
function askForModel(models: Models, current: string, hasKey: boolean): Promise<string | undefined> {
  const picker = vscode.window.createQuickPick<Row>();
  Object.assign(picker, {
    title: t('Offshoot: Model'),
    placeholder: t('Pick a model, or type the id of one'),
    matchOnDescription: true,
    busy: true,
  });
  let isOpen = true;
  const draw = (wanted?: string): void => {
    if (!isOpen) return;
    const rows = rowsOf(models, current, hasKey);
    const typed = picker.value.trim();
    const isListed = rows.some(({ id, label }) => id && `${label} ${id}`.toLowerCase().includes(typed.toLowerCase()));
    const own = { id: knownModel(typed) ?? typed, label: typed, description: t('Use this id'), alwaysShow: true };
    if (wanted === undefined && isListed && picker.items.length === rows.length) return;
    picker.items = isListed || /\s/.test(typed) ? rows : [...rows, own];
    if (!typed) picker.activeItems = rows.filter(({ id }) => id === wanted);
  };
  const answers = [models.askEditor(), models.askEndpoint()].map((answer) =>
    answer.then(() => draw(picker.activeItems[0]?.id ?? current)),
  );
  void Promise.allSettled(answers).then(() => isOpen && Object.assign(picker, { busy: false }));
  draw(current);
  picker.onDidChangeValue(() => draw());
  picker.show();
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      resolve(picker.selectedItems[0]?.id);
      picker.hide();
    });
    picker.onDidHide(() => {
      isOpen = false;
      resolve(undefined);
      picker.dispose();
    });
  });
}

function rowsOf({ ofEditor, ofEndpoint }: Models, current: string, hasKey: boolean): Row[] {
  const group = (label: string, models: ListedModel[]): Row[] => [
    { label, kind: vscode.QuickPickItemKind.Separator },
    ...models.map((model) => rowOf(model, current)),
  ];
  const offered = ofEndpoint.length > 0 ? ofEndpoint : CURRENT_MODELS.map((id) => ({ id, name: id }));
  const isMissing = !editorVendorOf(current) && !offered.some(({ id }) => id === current);
  const keyed = group(hasKey ? t('With your API key') : t('Needs an API key'), [
    ...(isMissing ? [{ id: current, name: current }] : []),
    ...offered,
  ]);
  const provided = group(t('From the editor'), ofEditor);
  return hasKey ? [...keyed, ...provided] : [...provided, ...keyed];
}

function rowOf({ id, name, contextTokens }: ListedModel, current: string): Row {
  const facts = factsOf(id);
  const { price } = facts;
  const size = new Intl.NumberFormat('en', { notation: 'compact' }).format(facts.contextTokens);
  const detail = [
    contextTokens || price ? t('{0} tokens of context', size) : t('Limits unknown'),
    price && t('{0} in and {1} out, per million tokens', `$${price.input}`, `$${price.output}`),
    editorVendorOf(id) && t('No pictures'),
  ];
  return {
    id,
    label: id === current ? `${name} $(check)` : name,
    description: name === id ? undefined : id,
    detail: detail.filter(Boolean).join(' · '),
  };
}

async function askForEffort(model: string, efforts: readonly Effort[], current?: Effort): Promise<string | undefined> {
  const labels = {
    default: t("The model's default"),
    low: t('Low'),
    medium: t('Medium'),
    high: t('High'),
    xhigh: t('Extra high'),
    max: t('Maximum'),
  };
  // The present one comes first, so that Enter changes nothing.
  const present = current && efforts.includes(current) ? current : 'default';
  const rows = [...new Set([present, 'default', ...efforts] as const)].map((id) => ({
    id,
    label: id === present ? `${labels[id]} $(check)` : labels[id],
  }));
  const picked = await vscode.window.showQuickPick(rows, {
    title: t('Offshoot: Effort for {0}', model),
    placeHolder: t('With more effort it thinks for longer, and costs more'),
  });
  return picked?.id;
}
