import * as vscode from 'vscode';
import { messageRun } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import { workingDirectoryOf } from '../subagents/places.ts';
import { Page, type PageParts, type Subject } from './page.ts';

/** Editor tabs that each show one run's own steps. */
export class TranscriptPanels implements vscode.Disposable {
  readonly #panels = new Map<string, vscode.WebviewPanel>();

  constructor(private readonly parts: PageParts) {}

  show(id: string): void {
    const open = this.#panels.get(id);
    if (open) {
      open.reveal();
      return;
    }
    const { host, extensionUri } = this.parts;
    const { title } = host.ledger.get(id);
    const panel = vscode.window.createWebviewPanel('offshoot.transcript', title, vscode.ViewColumn.Active, {
      enableFindWidget: true,
    });
    panel.iconPath = vscode.Uri.joinPath(extensionUri, 'media', 'offshoot.svg');
    const page = new Page(panel.webview, this.parts, () => runSubject(host, id));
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
