import * as vscode from 'vscode';
import type { Attachment } from '../agent/events.ts';
import { submit } from '../host/chat.ts';
import type { Host } from '../host/host.ts';
import { countOf } from '../session/labels.ts';
import { Listeners } from '../session/listeners.ts';
import { SLASH_COMMANDS } from '../teams/slash.ts';
import { Page, type PageParts, type Subject } from './page.ts';
import { plain } from './platform.ts';

export const CHAT_VIEW = 'offshoot.chat';

let view: vscode.WebviewView | undefined;
let shown: Page | undefined;
const opened = new Listeners<Page>();

/** The sidebar chat, which is also where every agent's approvals are answered. */
export function registerChatView(parts: PageParts): vscode.Disposable {
  const { host } = parts;
  let announced = false;

  const showApprovals = (): void => {
    const { pending } = host.approvals;
    if (view) view.badge = { value: pending.length, tooltip: `${countOf(pending.length, 'approval')} waiting` };
    announced &&= pending.length > 0;
    if (pending.length === 0 || view?.visible || announced) return;
    announced = true;
    const who = pending[0]?.run?.title ?? 'Offshoot';
    void vscode.window
      .showInformationMessage(plain(`"${who}" is waiting for your approval.`), 'Show')
      .then((choice) => choice && showChat());
  };

  const provider: vscode.WebviewViewProvider = {
    resolveWebviewView(resolved) {
      view = resolved;
      const page = new Page(resolved.webview, parts, () => chatSubject(host));
      shown = page;
      opened.notify(page);
      const switching = host.chats.listeners.add(() => page.reload());
      resolved.onDidDispose(() => {
        view = undefined;
        shown = undefined;
        vscode.Disposable.from(page, switching).dispose();
      });
      resolved.badge = { value: host.approvals.pending.length, tooltip: 'Approvals waiting' };
    },
  };
  return vscode.Disposable.from(
    vscode.window.registerWebviewViewProvider(CHAT_VIEW, provider, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    host.approvals.listeners.add(showApprovals),
  );
}

export function isChatVisible(): boolean {
  return !!view?.visible;
}

export async function showChat(options: { preserveFocus?: boolean } = {}): Promise<void> {
  await vscode.commands.executeCommand(`${CHAT_VIEW}.focus`, options);
}

/** Shows the chat, with `text` put at the caret and `attachment` as a chip. Nothing is sent. */
export async function addToChat(text: string, attachment?: Attachment): Promise<void> {
  await showChat();
  const page = shown ?? (await new Promise<Page>((resolve) => opened.add(resolve)));
  page.add(text, attachment);
}

function chatSubject(host: Host): Subject {
  const { chats, platform } = host;
  const conversation = chats.current;
  return {
    mode: 'chat',
    transcript: conversation.transcript,
    model: platform.settings().model,
    folders: platform.folders(),
    slashCommands: SLASH_COMMANDS,
    owns: ({ conversationId }) => conversationId === conversation.id,
    send: async (text, attachments) =>
      void (await (text === undefined ? host.mainAgent.retry(conversation) : submit(host, { text, attachments }))),
    stop: () => conversation.stop(),
  };
}

export async function pickChat({ chats }: Host): Promise<void> {
  const items = chats
    .list()
    .map(({ id, title = '', at }) => ({ id, label: title, description: new Date(at).toLocaleString() }));
  const picked = await vscode.window.showQuickPick(items, {
    placeHolder: items.length ? 'Open an earlier chat' : 'There are no chats yet',
  });
  if (picked) chats.show(picked.id);
}
