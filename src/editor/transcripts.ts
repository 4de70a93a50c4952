import * as vscode from 'vscode';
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
    this.#show(id, title, () => ({
      mode: 'bridge',
      transcript: transcripts.get(id),
      model: platform.settings().model,
      folders: platform.folders(),
      slashCommands: [],
      owns: ({ conversationId }) => conversationId === id,
      send: () => Promise.reject(new Refusal('This conversation is in a chat app.')),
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
    mode: 'run',
    runId: id,
    transcript: host.transcripts.get(id),
    model: run.model,
    folders: [workingDirectoryOf(run), run.folder],
    slashCommands: [],
    owns: ({ parentId }) => parentId === id,
    send: async (text) => void (await messageRun(host, id, { text: text ?? 'Continue.' })),
    stop: () => host.supervisor.stop(id),
  };
}
