import * as vscode from 'vscode';
import type { Attachment } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import type { Host } from '../host/host.ts';
import { Listeners } from '../session/listeners.ts';
import { badgeOf } from './badge.ts';
import { sendToChat, serveChat } from './chat-requests.ts';
import { watchGlances } from './glance.ts';
import { watchLastEditor } from './last-editor.ts';
import { Page, type PageParts, type Subject } from './page.ts';
import { plain } from './platform.ts';
import { Suggestions } from './suggestions.ts';

const CHAT_VIEW = 'offshoot.chat';

let view: vscode.WebviewView | undefined;
let shown: Page | undefined;
const opened = new Listeners<Page>();

/** The sidebar chat, which is also where every agent's approvals are answered. */
export function registerChatView(parts: PageParts): vscode.Disposable {
  const { host } = parts;
  let announced = false;
  const suggestions = new Suggestions(host);

  const showApprovals = (): void => {
    const { pending } = host.approvals;
    if (view) view.badge = badgeOf(pending.length, t('Approvals waiting'));
    announced &&= pending.length > 0;
    if (pending.length === 0 || view?.visible || announced) return;
    announced = true;
    const who = pending[0]?.run?.title ?? 'Offshoot';
    void vscode.window
      .showInformationMessage(plain(t('"{0}" is waiting for your approval.', who)), t('Show'))
      .then((choice) => (choice ? showChat() : undefined));
  };

  const provider: vscode.WebviewViewProvider = {
    resolveWebviewView(resolved) {
      view = resolved;
      const page = new Page(resolved.webview, parts, () => chatSubject(host, suggestions));
      shown = page;
      opened.notify(page);
      const switching = host.chats.listeners.add(() => page.reload());
      resolved.onDidDispose(() => {
        view = undefined;
        shown = undefined;
        vscode.Disposable.from(page, switching).dispose();
      });
      resolved.badge = badgeOf(host.approvals.pending.length, t('Approvals waiting'));
    },
  };
  return vscode.Disposable.from(
    vscode.window.registerWebviewViewProvider(CHAT_VIEW, provider, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    host.approvals.listeners.add(showApprovals),
    watchLastEditor(),
    watchGlances(host),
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
  await page.add(text, attachment);
}

function chatSubject(host: Host, suggestions: Suggestions): Subject {
  const { chats, platform } = host;
  const conversation = chats.current;
  return {
    id: conversation.id,
    mode: 'chat',
    transcript: conversation.transcript,
    model: platform.settings().model,
    folders: platform.folders(),
    steering: conversation.steering().map(({ deliveryId }) => deliveryId),
    send: (message, reply) => sendToChat(host, message, reply),
    retry: () => host.mainAgent.retry(conversation),
    stop: () => conversation.stop(),
    serve: (request, reply) => serveChat(host, suggestions, request, reply),
  };
}
