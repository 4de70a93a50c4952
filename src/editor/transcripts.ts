import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { messageRun } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import { workingDirectoryOf } from '../subagents/places.ts';
import { Page, type PageParts, type Subject } from './page.ts';

/** Editor tabs that each show one run's own steps, or a bridge conversation. */
export class TranscriptPanels implements vscode.Disposable {
  readonly #panels = new Map<string, vscode.WebviewPanel>();

  constructor(private readonly parts: PageParts) {}

  showRun(id: string): void {
    this.#show(id, this.parts.host.ledger.get(id).title, () => runSubject(this.parts.host, id));
  }

  /** It can be watched, but only its own people write in it. */
  showConversation(id: string, title: string): void {
    const { transcripts, platform } = this.parts.host;
    const refuse = (): Promise<never> => Promise.reject(new Refusal(t('This conversation is in a chat app.')));
    this.#show(id, title, () => ({
      id,
      mode: 'bridge',
      transcript: transcripts.get(id),
      model: platform.settings().model,
      folders: platform.folders(),
      owns: ({ conversationId }) => conversationId === id,
      send: refuse,
      retry: refuse,
      stop() {},
    }));
  }

  isVisible(id: string): boolean {
    return !!this.#panels.get(id)?.visible;
  }

  #show(id: string, title: string, subject: () => Subject): void {
    const open = this.#panels.get(id);
    if (open) {
      open.reveal();
      return;
    }
    const { extensionUri } = this.parts;
    const panel = vscode.window.createWebviewPanel('offshoot.transcript', title, vscode.ViewColumn.Active, {
      enableFindWidget: true,
    });
    panel.iconPath = vscode.Uri.joinPath(extensionUri, 'media', 'offshoot.svg');
    const page = new Page(panel.webview, this.parts, subject);
    this.#panels.set(id, panel);
    panel.onDidDispose(() => {
      this.#panels.delete(id);
      page.dispose();
    });
  }

  dispose(): void {
    for (const panel of [...this.#panels.values()]) panel.dispose();
  }
}

function runSubject(host: Host, id: string): Subject {
  const run = host.ledger.get(id);
  return {
    id,
    mode: 'run',
    runId: id,
    transcript: host.transcripts.get(id),
    model: run.model,
    folders: [workingDirectoryOf(run), run.folder],
    owns: ({ parentId }) => parentId === id,
    send: ({ draft }, reply) =>
      messageRun(host, id, { text: draft.text }).catch((error) => {
        reply({ type: 'returned', draft });
        throw error;
      }),
    retry: () => messageRun(host, id, { text: 'Continue.' }),
    stop: () => host.supervisor.stop(id),
  };
}
