import { homedir } from 'node:os';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { deleteChat, exportChat, searchChats } from '../host/history.ts';
import type { Host } from '../host/host.ts';
import { showChat } from './chat-view.ts';

/** Searching reads every transcript, so it waits for a pause in the typing. */
const SEARCH_DELAY_MS = 120;

interface Row extends vscode.QuickPickItem {
  id: string;
  title: string;
}

interface Button extends vscode.QuickInputButton {
  act(host: Host, row: Row): Promise<void>;
  /** The list is shown again afterwards. */
  returns?: boolean;
}

interface Choice {
  row: Row;
  button?: Button;
  query: string;
}

export async function pickChat(host: Host, query = ''): Promise<void> {
  const choice = await choose(host, query);
  if (!choice) return;
  const { row, button } = choice;
  if (!button) {
    await host.chats.load(row.id);
    host.chats.show(row.id);
    return showChat();
  }
  await button.act(host, row);
  if (button.returns) await pickChat(host, choice.query);
}

function choose(host: Host, value: string): Promise<Choice | undefined> {
  const picker = Object.assign(vscode.window.createQuickPick<Row>(), {
    title: t('Offshoot: Earlier Chats'),
    placeholder: host.chats.list().length > 0 ? t('Search titles and messages') : t('There are no chats yet'),
    matchOnDetail: true,
    value,
  });
  const buttons: Button[] = [
    { iconPath: new vscode.ThemeIcon('edit'), tooltip: t('Rename'), act: rename, returns: true },
    { iconPath: new vscode.ThemeIcon('export'), tooltip: t('Export as Markdown'), act: save },
    { iconPath: new vscode.ThemeIcon('trash'), tooltip: t('Delete'), act: remove, returns: true },
  ];
  const dates = new Intl.DateTimeFormat(vscode.env.language, { dateStyle: 'medium', timeStyle: 'short' });
  return new Promise((resolve, reject) => {
    let search = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const fill = async ({ signal }: AbortController): Promise<void> => {
      const found = await searchChats(host, picker.value, signal);
      signal.throwIfAborted();
      picker.items = found.map(({ id, title = '', at, snippet }) => ({
        id,
        title,
        label: withoutIcons(title),
        description: id === host.chats.current.id ? t('{0} (open now)', dates.format(at)) : dates.format(at),
        detail: snippet && withoutIcons(snippet),
        alwaysShow: true,
        buttons,
      }));
      picker.busy = false;
    };
    const stop = (): void => {
      search.abort();
      clearTimeout(timer);
    };
    const start = (delayMs: number): void => {
      stop();
      const own = new AbortController();
      [search, picker.busy] = [own, true];
      timer = setTimeout(() => fill(own).catch((error) => own.signal.aborted || reject(error)), delayMs);
    };
    const take = (row: Row | undefined, button?: Button): void => {
      if (!row) return;
      resolve({ row, button, query: picker.value });
      picker.hide();
    };
    picker.onDidChangeValue(() => start(SEARCH_DELAY_MS));
    picker.onDidAccept(() => take(picker.selectedItems[0]));
    picker.onDidTriggerItemButton(({ item, button }) => take(item, button as Button));
    picker.onDidHide(() => {
      stop();
      resolve(undefined);
      picker.dispose();
    });
    start(0);
    picker.show();
  });
}

/** A picker draws `$(name)` as an icon, and shell commands are full of those. */
function withoutIcons(text: string): string {
  return text.replaceAll('$(', '$\u200b(');
}

async function rename({ chats }: Host, { id, title }: Row): Promise<void> {
  const name = await vscode.window.showInputBox({
    title: t('Offshoot: Rename Chat'),
    value: title,
    validateInput: (text) => (text.trim() ? undefined : t('A chat needs a name.')),
  });
  if (name) chats.rename(id, name);
}

async function remove(host: Host, { id, title }: Row): Promise<void> {
  const detail = t('This cannot be undone. What it has running is stopped, and its proposals stay.');
  const question = t('Delete the chat "{0}"?', title);
  if (await vscode.window.showWarningMessage(question, { modal: true, detail }, t('Delete')))
    await deleteChat(host, id);
}

async function save(host: Host, { id, title }: Row): Promise<void> {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri ?? vscode.Uri.file(homedir());
  const name = title.match(/[\p{L}\p{N}]+/gu)?.join('-') ?? 'chat';
  const uri = await vscode.window.showSaveDialog({
    title: t('Export Chat'),
    defaultUri: vscode.Uri.joinPath(folder, `${name}.md`),
    filters: { Markdown: ['md'] },
  });
  if (!uri) return;
  await host.chats.load(id);
  await vscode.workspace.fs.writeFile(uri, Buffer.from(exportChat(host, id)));
  await vscode.window.showTextDocument(uri);
}
