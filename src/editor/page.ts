import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import type { Attachment } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import type { Host } from '../host/host.ts';
import { withoutSecrets } from '../session/secrets.ts';
import type { AnyEvent, Transcript } from '../session/transcript.ts';
import type { Entry } from '../subagents/ledger.ts';
import type { Origin } from '../subagents/origin.ts';
import type { FromPage, PageState, ToPage } from '../webview/protocol.ts';
import { cardOf } from './cards.ts';
import { openLink } from './links.ts';
import type { Models } from './models.ts';

const BATCH_MS = 30;

/** What a page shows and acts on: the main agent's conversation, or one run. */
export interface Subject {
  mode: PageState['mode'];
  transcript: Transcript;
  model: string;
  /** Where the paths in it lead. */
  folders: string[];
  slashCommands: PageState['slashCommands'];
  /** Whether a run or team gets a card here. */
  owns(origin: Origin): boolean;
  /** The run whose approvals are shown. Absent for all of them. */
  runId?: string;
  /** Rejects if the text was not taken. */
  send(text: string | undefined, attachments?: Attachment[]): Promise<void>;
  stop(): Promise<void> | void;
}

export interface PageParts {
  host: Host;
  models: Models;
  extensionUri: vscode.Uri;
}

/** Keeps one webview in step with its subject. Nothing is sent until the page says that it is ready. */
export class Page implements vscode.Disposable {
  readonly #subscriptions: vscode.Disposable[];
  /** Holding the transcript keeps it, and so its listeners, in memory. */
  #following: (vscode.Disposable & { transcript: Transcript }) | undefined;
  #events: AnyEvent[] = [];
  readonly #changed = new Set<string>();
  #reset = false;
  #ready = false;
  #lastState = '';
  #hasKey = true;
  readonly #early: ToPage[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly webview: vscode.Webview,
    private readonly parts: PageParts,
    private readonly subject: () => Subject,
  ) {
    const { host, models, extensionUri } = parts;
    const dist = vscode.Uri.joinPath(extensionUri, 'dist');
    webview.options = { enableScripts: true, localResourceRoots: [dist] };
    webview.html = htmlFor(webview, dist);
    this.#subscriptions = [
      webview.onDidReceiveMessage((message: FromPage) => this.#receive(message)),
      host.ledger.listeners.add((id) => this.#touch(id)),
      host.approvals.listeners.add((approval) => this.#touch(approval.run?.id)),
      host.findings.listeners.add(({ reviewId }) => this.#touch(reviewId)),
      host.conflicts.listeners.add((id) => this.#touch(id)),
      host.checks.listeners.add((id) => this.#touch(id)),
      models.onDidChange(() => this.#checkKey()),
      vscode.workspace.onDidChangeConfiguration(() => this.#touch()),
    ];
  }

  /** Shows the subject from its start. */
  reload(): void {
    if (!this.#ready) return;
    const { transcript } = this.subject();
    this.#following?.dispose();
    const following = transcript.listeners.add((event) => {
      this.#events.push(event);
      this.#touch();
    });
    this.#following = { ...following, transcript };
    [this.#events, this.#reset, this.#lastState] = [transcript.replay(), true, ''];
    this.#flush();
  }

  add(text: string, attachment?: Attachment): void {
    this.#early.push({ type: 'add', text, attachment });
    if (this.#ready) this.#post(...this.#early.splice(0));
  }

  dispose(): void {
    this.#ready = false;
    clearTimeout(this.#timer);
    vscode.Disposable.from(...this.#subscriptions).dispose();
    this.#following?.dispose();
  }

  async #checkKey(): Promise<void> {
    this.#hasKey = await this.parts.models.canAnswer();
    this.#touch();
  }

  #touch(id?: string): void {
    if (id) this.#changed.add(id);
    if (this.#ready) this.#timer ??= setTimeout(() => this.#flush(), BATCH_MS);
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const { host } = this.parts;
    const { mode, model, slashCommands, owns, runId } = this.subject();
    const reset = this.#reset;
    // What is above a run shows its progress and cost, and a team's outcome marks its members.
    const around = (id: string): Entry[] => [...host.ledger.lineOf(id), ...host.ledger.childrenOf(id)];
    const runs = reset
      ? [...host.ledger.teams(), ...host.ledger.all()]
      : [...new Set([...this.#changed].flatMap(around))];
    const messages: ToPage[] = [
      { type: 'events', reset, events: this.#events },
      { type: 'cards', reset, cards: runs.filter(({ origin }) => owns(origin)).map((run) => cardOf(host, run)) },
    ];
    const approvals = host.approvals.pending.filter(({ run }) => !runId || run?.id === runId);
    const stamp = JSON.stringify([model, this.#hasKey, approvals.map(({ id }) => id)]);
    if (stamp !== this.#lastState)
      messages.push({ type: 'state', state: { mode, model, slashCommands, approvals, hasKey: this.#hasKey } });
    [this.#events, this.#reset, this.#lastState] = [[], false, stamp];
    this.#changed.clear();
    this.#post(...messages);
  }

  #post(...messages: ToPage[]): void {
    void this.webview.postMessage(messages);
  }

  async #receive(message: FromPage): Promise<void> {
    try {
      await this.parts.host.ready;
      await this.#handle(message);
    } catch (error) {
      const reason = withoutSecrets(messageOf(error));
      const blank = { mode: 'chat', hasKey: true, model: '', approvals: [], slashCommands: [] } satisfies PageState;
      if (message.type === 'ready') this.#post({ type: 'state', state: { ...blank, fault: reason } });
      else this.#post({ type: 'unsent', text: message.type === 'send' ? message.text : '', reason });
    }
  }

  async #handle(message: FromPage): Promise<unknown> {
    const { executeCommand } = vscode.commands;
    switch (message.type) {
      case 'ready':
        this.#ready = false;
        await this.#checkKey();
        this.#ready = true;
        this.reload();
        return this.#post(...this.#early.splice(0));
      case 'send':
        return this.subject().send(message.text, message.attachments);
      case 'retry':
        return this.subject().send(undefined);
      case 'stop':
        return this.subject().stop();
      case 'answer':
        return this.parts.host.approvals.answer(message.id, message);
      case 'act':
        return executeCommand(`offshoot.${message.action}`, { id: message.id, path: message.path });
      case 'open':
        return openLink(message.target, this.subject().folders);
      case 'fix':
        if (message.fix === 'model') return executeCommand('offshoot.pickModel');
        if (message.fix === 'settings')
          return executeCommand('workbench.action.openSettings', '@ext:offshoot.offshoot');
        return executeCommand(message.fix === 'key' ? 'offshoot.setApiKey' : 'offshoot.newChat');
    }
  }
}

function htmlFor(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = randomUUID();
  const url = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = `default-src 'none'; style-src ${webview.cspSource}; font-src ${webview.cspSource}; script-src 'nonce-${nonce}'; form-action 'none'; base-uri 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="${url('chat.css')}">
<title>Offshoot</title>
</head>
<body><div id="root"></div><script nonce="${nonce}" src="${url('webview.js')}"></script></body>
</html>`;
}
