import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { knowSecret } from '../session/secrets.ts';

const SECRET = 'offshoot.apiKey';

/** The API key: from SecretStorage, else from the environment, and never from settings. */
export class ApiKey implements vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changed.event;
  readonly #subscription: vscode.Disposable;
  /** Reading a secret is a round trip to the window, and the key is needed for every request. */
  #stored: Thenable<string | undefined> | undefined;

  constructor(private readonly secrets: vscode.SecretStorage) {
    this.#subscription = secrets.onDidChange(() => this.#forget());
  }

  async get(): Promise<string | undefined> {
    this.#stored ??= this.secrets.get(SECRET);
    const key = (await this.#stored) || process.env.ANTHROPIC_API_KEY?.trim() || undefined;
    knowSecret(key);
    return key;
  }

  async ask(): Promise<void> {
    const key = await vscode.window.showInputBox({
      title: t('Offshoot: API key'),
      prompt: t("Your Anthropic key, or your gateway's. It is kept in the editor's secret storage."),
      password: true,
      ignoreFocusOut: true,
    });
    if (!key?.trim()) return;
    await this.secrets.store(SECRET, key.trim());
    this.#forget();
  }

  async clear(): Promise<void> {
    await this.secrets.delete(SECRET);
    this.#forget();
  }

  dispose(): void {
    this.#subscription.dispose();
    this.#changed.dispose();
  }

  #forget(): void {
    this.#stored = undefined;
    this.#changed.fire();
  }
}
