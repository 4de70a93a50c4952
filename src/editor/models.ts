import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import {
  DEFAULT_MODEL,
  editorModelId,
  editorVendorOf,
  knownModel,
  type ListedModel,
  useListings,
} from '../models/catalog.ts';
import { listModels } from '../models/connect.ts';
import type { Attempt, Endpoint, ModelRequest } from '../models/model.ts';
import { untilAborted } from '../session/abort.ts';
import { missingModel, sendToEditor } from './editor-model.ts';
import type { ApiKey } from './key.ts';
import { plain } from './platform.ts';
import { forgetSettings, untilSettingsChange } from './settings-cache.ts';

/** How long starting up waits for the editor's providers. One that answers later still counts. */
const FIRST_LOOK_MS = 3000;
/** The editor does not tell a model's own limit. */
const EDITOR_OUTPUT_TOKENS = 32_000;
const EDITOR_LISTING = 'models:editor';

const section = (): vscode.WorkspaceConfiguration => vscode.workspace.getConfiguration('offshoot');
const baseUrl = (): string => untilSettingsChange('baseUrl', () => String(section().get('baseUrl') ?? ''));

function chosenModel(): string {
  const name = section().inspect('model')?.globalValue;
  return typeof name === 'string' ? (knownModel(name) ?? name.trim()) : '';
}

/** The models that there are, what has been learnt of them, and which one stands in while there is no key. */
export class Models implements vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  /** Fires when `own` or `canAnswer` may have changed. */
  readonly onDidChange = this.#changed.event;
  readonly ready: Promise<void>;
  readonly #subscriptions: vscode.Disposable;
  #chats = new Map<string, vscode.LanguageModelChat>();
  #hasKey = true;
  #announced: string | undefined;

  constructor(
    private readonly key: ApiKey,
    private readonly memory: vscode.Memento,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const review = (): Promise<void> => this.#review().catch((error: Error) => log.error(error));
    this.#subscriptions = vscode.Disposable.from(
      this.#changed,
      key.onDidChange(review),
      vscode.lm.onDidChangeChatModels(review),
      // The event above does not come for every provider that is installed, or signed in to.
      vscode.extensions.onDidChange(review),
      vscode.authentication.onDidChangeSessions(review),
      vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration('offshoot') && review()),
    );
    this.ready = Promise.race([review(), sleep(FIRST_LOOK_MS, undefined, { ref: false })]);
  }

  /** The user's model, whatever a repository says. */
  get own(): string {
    return chosenModel() || this.#standIn() || DEFAULT_MODEL;
  }

  /** What the present endpoint listed when it was last asked. */
  get ofEndpoint(): ListedModel[] {
    return this.memory.get(`models:${baseUrl()}`, []);
  }

  get ofEditor(): ListedModel[] {
    return [...this.#chats.values()].map(listed);
  }

  async endpoint(): Promise<Endpoint> {
    return { baseUrl: baseUrl(), key: await this.key.get() };
  }

  /** Whether there is a key, or no need of one. */
  async canAnswer(): Promise<boolean> {
    this.#announce();
    return !!editorVendorOf(this.own) || !!(await this.key.get());
  }

  async send(request: ModelRequest): Promise<Attempt> {
    const { model, signal } = request;
    if (!this.#chats.has(model)) await untilAborted(this.askEditor(), signal).catch(() => {});
    const chat = this.#chats.get(model);
    if (!chat) return { blocks: [], fault: missingModel(model) };
    this.#announce();
    if (request.prompt.messages.at(-1)?.content.some(({ type }) => type === 'image')) {
      const message = t("The editor's models cannot be sent pictures, so {0} was given only your text.", chat.name);
      void vscode.window.showWarningMessage(plain(message));
    }
    return sendToEditor(chat, request);
  }

  async askEditor(): Promise<void> {
    this.#chats = new Map((await vscode.lm.selectChatModels()).map((chat) => [editorModelId(chat), chat]));
    // A provider that is not up yet has not lost its models.
    const absent = this.memory.get<ListedModel[]>(EDITOR_LISTING, []).filter(({ id }) => !this.#chats.has(id));
    this.#remember(EDITOR_LISTING, [...absent, ...this.ofEditor]);
  }

  /** Many gateways have no listing, so a failure leaves things as they were. */
  async askEndpoint(): Promise<void> {
    const endpoint = await this.endpoint();
    if (!endpoint.key) return;
    try {
      this.#remember(`models:${endpoint.baseUrl}`, await listModels(endpoint));
    } catch (error) {
      this.log.info(`The endpoint listed no models (${(error as { status?: number }).status ?? 'no answer'}).`);
    }
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  #remember(name: string, models: ListedModel[]): void {
    void this.memory.update(name, models);
    this.#apply();
  }

  #apply(): void {
    useListings([...this.ofEndpoint, ...this.memory.get(EDITOR_LISTING, [])]);
    forgetSettings();
    this.#changed.fire();
  }

  /** Asking the editor wakes every provider, so it is left alone while none of its models could be used. */
  async #review(): Promise<void> {
    this.#hasKey = !!(await this.key.get());
    this.#apply();
    if (this.#isUndecided() || editorVendorOf(chosenModel())) await this.askEditor();
  }

  /** A key, a gateway and a model each say where the user wants their code to go. */
  #isUndecided(): boolean {
    return !this.#hasKey && !baseUrl().trim() && !chosenModel();
  }

  /** The newest Sonnet, as that is the default with a key, else the model with the largest window. */
  #standIn(): string | undefined {
    if (!this.#isUndecided()) return undefined;
    const chats = [...this.#chats.values()].sort((a, b) => b.maxInputTokens - a.maxInputTokens);
    const sonnets = chats
      .filter(({ family }) => /sonnet/i.test(family))
      .sort((a, b) => b.family.localeCompare(a.family, 'en', { numeric: true }));
    const best = sonnets[0] ?? chats[0];
    return best && editorModelId(best);
  }

  #announce(): void {
    const id = this.#standIn();
    const chat = id && this.#chats.get(id);
    if (!chat || id === this.#announced) return;
    this.#announced = id;
    const [keep, pick] = [t('Keep It'), t('Pick Model')];
    const message = t("No API key is set, so Offshoot uses the editor's model {0}, from {1}.", chat.name, chat.vendor);
    void vscode.window.showInformationMessage(plain(message), keep, pick).then(async (choice) => {
      if (choice === keep) await section().update('model', id, vscode.ConfigurationTarget.Global);
      if (choice === pick) await vscode.commands.executeCommand('offshoot.pickModel');
    });
  }
}

function listed(chat: vscode.LanguageModelChat): ListedModel {
  return {
    id: editorModelId(chat),
    name: chat.name || chat.id,
    contextTokens: chat.maxInputTokens || undefined,
    maxOutputTokens: EDITOR_OUTPUT_TOKENS,
  };
}
