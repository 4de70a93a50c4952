import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { messageRun } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import { workingDirectoryOf } from '../runs/places.ts';
import type { Run } from '../runs/run.ts';
import { Page, type PageParts, type Subject } from './page.ts';

/** Editor tabs that each show one run's own steps, or a bridge conversation. */
export class TranscriptPanels implements vscode.Disposable {
  readonly #panels = new Map<string, vscode.WebviewPanel>();

  constructor(private readonly parts: PageParts) {}

  showRun(id: string): void {
    const { host } = this.parts;
    const run = host.ledger.get(id);
    // The tab can still be read after its run has left the ledger.
    this.#show(id, run.title, () => runSubject(host, host.ledger.find(id) ?? run));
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

function runSubject(host: Host, run: Run): Subject {
  const { id } = run;
  return {
    id,
    mode: 'run',
    transcript: host.transcripts.get(id),
    model: run.model,
    folders: [workingDirectoryOf(run), run.folder],
    send: ({ draft }, reply) =>
      messageRun(host, id, { text: draft.text }).catch((error) => {
        reply({ type: 'returned', draft });
        throw error;
      }),
    retry: () => messageRun(host, id, { text: 'Continue.' }),
    stop: () => host.supervisor.stop(id),
  };
}
