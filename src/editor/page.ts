import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import type { Attachment } from '../agent/events.ts';
import { messageOf } from '../agent/refusal.ts';
import type { Host } from '../host/host.ts';
import { effortFor } from '../models/catalog.ts';
import type { Entry } from '../runs/ledger.ts';
import { compactionPointOf } from '../session/compaction.ts';
import { withoutSecrets } from '../session/secrets.ts';
import type { Transcript } from '../session/transcript.ts';
import type { ChatRequest, FromPage, PageState, Send, ToPage } from '../webview/protocol.ts';
import { cardOf } from './cards.ts';
import { readDraft, saveDraft } from './drafts.ts';
import { Feed } from './feed.ts';
import { insertAtCursor } from './last-editor.ts';
import { openLink } from './links.ts';
import type { Models } from './models.ts';

const BATCH_MS = 30;

export type Reply = (message: ToPage) => void;

/** What a page shows and acts on: the main agent's conversation, or one run. */
export interface Subject {
  id: string;
  mode: PageState['mode'];
  transcript: Transcript;
  model: string;
  /** Where the paths in it lead. */
  folders: string[];
  /** The ids of the waiting messages that will be read at the next step. */
  steering?: (string | undefined)[];
  /** Rejects if the message was not taken, once it has handed it back. */
  send(message: Send, reply: Reply): Promise<unknown>;
  retry(): Promise<unknown>;
  stop(): Promise<void> | void;
  serve?(request: ChatRequest, reply: Reply): Promise<unknown>;
}

export interface PageParts {
  host: Host;
  models: Models;
  extensionUri: vscode.Uri;
}

/** Keeps one webview in step with its subject. Nothing is sent until the page says that it is ready. */
export class Page implements vscode.Disposable {
  readonly #subscriptions: vscode.Disposable[];
  readonly #ready = new vscode.EventEmitter<void>();
  /** Absent until the page is ready. */
  #feed: Feed | undefined;
  readonly #changed = new Set<string>();
  /** What the page was last told, so that it is told only of changes. */
  #told: { id?: string; state?: string; approvals?: string } = {};
  #hasKey = true;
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
      this.#ready,
      webview.onDidReceiveMessage((message: FromPage) => this.#receive(message)),
      host.ledger.listeners.add((id) => this.#touch(id)),
      host.approvals.listeners.add((approval) => this.#touch(approval.run?.id)),
      host.findings.listeners.add(({ reviewId }) => this.#touch(reviewId)),
      host.conflicts.listeners.add((id) => this.#touch(id)),
      host.checks.listeners.add((id) => this.#touch(id)),
      host.jobs.listeners.add(() => this.#touch()),
      models.onDidChange(() => this.#checkKey()),
      vscode.workspace.onDidChangeConfiguration(() => this.#touch()),
    ];
  }

  /** Shows the subject afresh, as it is now. */
  reload(): void {
    if (this.#feed) this.#open();
  }

  /** Puts text at the caret, and the attachment beside it. */
  async add(text: string, attachment?: Attachment): Promise<void> {
    if (!this.#feed) await new Promise((resolve) => this.#ready.event(resolve));
    this.#post({ type: 'add', text, attachment });
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#ready.fire();
    vscode.Disposable.from(...this.#subscriptions).dispose();
    this.#feed?.dispose();
    this.#feed = undefined;
  }

  #open(): void {
    const { id, transcript } = this.subject();
    this.#feed?.dispose();
    this.#feed = new Feed(transcript, ({ type }) => (type === 'rewound' ? this.#open() : this.#touch()));
    const isOther = id !== this.#told.id;
    this.#told.id = id;
    this.#flush(isOther ? { type: 'opened', id, draft: readDraft(this.parts.host.platform, id) } : undefined);
  }

  async #checkKey(): Promise<void> {
    this.#hasKey = await this.parts.models.canAnswer();
    this.#touch();
  }

  #touch(id?: string): void {
    if (!this.#feed) return;
    if (id) this.#changed.add(id);
    this.#timer ??= setTimeout(() => this.#flush(), BATCH_MS);
  }

  #flush(opening?: ToPage): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!this.#feed) return;
    const { host } = this.parts;
    const subject = this.subject();
    const { mode, model, steering = [] } = subject;
    const log = this.#feed.takeChange();
    const messages: ToPage[] = [...(opening ? [opening] : []), log, this.#cardsOf(subject, log.reset)];

    const settings = host.platform.settings();
    const state: PageState = {
      ...this.#feed.progress(steering),
      mode,
      model,
      effort: mode === 'chat' ? effortFor(settings.model, settings.effort) : undefined,
      hasKey: this.#hasKey,
      compactAtTokens: compactionPointOf({ model, limits: settings }),
      jobs: mode === 'chat' ? host.jobs.running().map(({ id, command }) => withoutSecrets({ id, command })) : [],
    };
    const approvals = host.approvals.pending.filter(({ run }) => mode !== 'run' || run?.id === subject.id);
    const told = { ...this.#told, state: JSON.stringify(state), approvals: approvals.map(({ id }) => id).join() };
    if (told.state !== this.#told.state) messages.push({ type: 'state', state });
    if (told.approvals !== this.#told.approvals) messages.push({ type: 'approvals', approvals });
    this.#told = told;
    this.#changed.clear();
    this.#post(...messages);
  }

  /** With `reset` all of the subject's cards, and otherwise those that have changed. */
  #cardsOf({ id, mode }: Subject, reset: boolean): ToPage {
    const { host } = this.parts;
    const { ledger } = host;
    const changed = [...this.#changed];
    // What is above a run shows its progress and cost, and a team's outcome marks its members.
    const around = (each: string): Entry[] => [...ledger.lineOf(each), ...ledger.childrenOf(each)];
    const all = (): Entry[] => (mode === 'run' ? ledger.childrenOf(id) : ledger.entriesOf(id));
    const cards = (reset ? all() : [...new Set(changed.flatMap(around))])
      .filter(({ origin }) => (mode === 'run' ? origin.parentId : origin.conversationId) === id)
      .map((entry) => cardOf(host, entry));
    return { type: 'cards', reset, cards, gone: changed.filter((each) => !ledger.findEntry(each)) };
  }

  #post(...messages: ToPage[]): void {
    void this.webview.postMessage(messages);
  }

  async #receive(message: FromPage): Promise<void> {
    try {
      await this.parts.host.ready;
      await this.#handle(message);
    } catch (error) {
      this.#post({ type: message.type === 'ready' ? 'broken' : 'failed', reason: withoutSecrets(messageOf(error)) });
    }
    if (message.type === 'ready') this.#ready.fire();
  }

  async #handle(message: FromPage): Promise<unknown> {
    const { executeCommand } = vscode.commands;
    const { host } = this.parts;
    const reply: Reply = (answer) => this.#post(answer);
    switch (message.type) {
      case 'ready':
        await this.#checkKey();
        this.#told = {};
        reply({ type: 'translations', bundle: vscode.l10n.bundle });
        return this.#open();
      case 'earlier':
        this.#feed?.reachBack();
        return this.#flush();
      case 'draft':
        return saveDraft(host.platform, message.id, message.change);
      case 'send':
        return this.subject().send(message, reply);
      case 'retry':
        return this.subject().retry();
      case 'stop':
        return this.subject().stop();
      case 'answer':
        return host.approvals.answer(message.id, message);
      case 'act':
        return executeCommand(`offshoot.${message.action}`, { id: message.id, path: message.path });
      case 'open':
        return openLink(message.target, this.subject().folders);
      case 'copy':
        return vscode.env.clipboard.writeText(message.text);
      case 'insert':
        return insertAtCursor(message.text);
      case 'fix':
        if (message.fix === 'model') return executeCommand('offshoot.pickModel');
        if (message.fix === 'settings')
          return executeCommand('workbench.action.openSettings', '@ext:offshoot.offshoot');
        return executeCommand(message.fix === 'key' ? 'offshoot.setApiKey' : 'offshoot.newChat');
      default:
        // Steering a message that is already waiting is no event.
        this.#touch();
        return this.subject().serve?.(message, reply);
    }
  }
}

function htmlFor(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = randomUUID();
  const url = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = `default-src 'none'; style-src ${webview.cspSource}; font-src ${webview.cspSource}; img-src data:; script-src 'nonce-${nonce}'; form-action 'none'; base-uri 'none'`;
  return `<!doctype html>
<html lang="${vscode.l10n.bundle ? vscode.env.language : 'en'}">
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
