import { basename, join } from 'node:path';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { statIfPresent } from '../files/store.ts';
import type { Host } from '../host/host.ts';
import type { MemoryHit } from '../memory/index.ts';
import { SUMMARY } from '../recall/tools.ts';
import { uriOf } from './documents.ts';
import { plain } from './platform.ts';

const REFRESH_MS = 200;
const TYPING_MS = 120;
const MAX_HITS = 30;
/** More collections than this start folded. */
const MAX_OPEN = 3;

/** A collection, or with `path` a note of it, or with a path that ends in a slash a folder. */
interface Node {
  agentId: string;
  path: string;
  isOpen?: boolean;
}

/** The agents' notes, to browse, search, open and delete. Nothing is read or watched while it is hidden. */
export class MemoryView implements vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<undefined>();
  readonly #view: vscode.TreeView<Node>;
  readonly #subscriptions: vscode.Disposable[];
  #watching: vscode.Disposable | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly host: Host) {
    this.#view = vscode.window.createTreeView<Node>('offshoot.memory', {
      treeDataProvider: {
        onDidChangeTreeData: this.#changed.event,
        getChildren: (node) => this.#childrenOf(node),
        getTreeItem: (node) => this.#itemOf(node),
      },
    });
    const watch = (): void => this.#watch();
    this.#subscriptions = [
      this.#view.onDidChangeVisibility(watch),
      host.memories.directory.listeners.add(watch),
      // The folder may have been made only now.
      host.memories.listeners.add(watch),
      vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration('offshoot.memory') && watch()),
    ];
  }

  /** Shows hits as the user types. */
  search(): void {
    const { memories } = this.host;
    const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { hit?: MemoryHit }>();
    let controller = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const look = async (query: string, { signal }: AbortController): Promise<void> => {
      picker.busy = true;
      const items = await memories
        .search(memories.directory.path, memories.knownIds(), query, { limit: MAX_HITS, signal })
        .then(
          (hits) =>
            hits.map((hit) => ({
              label: plain(hit.snippet.replace(/\s+/g, ' ')),
              detail: `${hit.agentId} · ${hit.path}:${hit.line}`,
              hit,
            })),
          (error) => [{ label: plain(messageOf(error)) }],
        );
      if (signal.aborted) return;
      picker.items = items.map((item) => ({ ...item, alwaysShow: true }));
      picker.busy = false;
    };
    picker.placeholder = t("Search all agents' notes");
    picker.onDidChangeValue((query) => {
      controller.abort();
      controller = new AbortController();
      clearTimeout(timer);
      timer = setTimeout(() => void look(query, controller), TYPING_MS);
    });
    picker.onDidAccept(() => {
      const hit = picker.selectedItems[0]?.hit;
      if (hit)
        void vscode.window.showTextDocument(this.#uriOf(hit), {
          selection: new vscode.Range(hit.line - 1, 0, hit.line - 1, 0),
        });
      picker.hide();
    });
    picker.onDidHide(() => {
      controller.abort();
      clearTimeout(timer);
      picker.dispose();
    });
    picker.show();
  }

  async editSummary(given: unknown): Promise<void> {
    const { memories } = this.host;
    const agentId =
      (given as Node | undefined)?.agentId ??
      (await vscode.window.showQuickPick(memories.knownIds(), { placeHolder: t('Which agent?') }));
    if (!agentId) return;
    const uri = this.#uriOf({ agentId, path: SUMMARY });
    if (!statIfPresent(uri.fsPath))
      await memories.change({ directory: memories.directory.path }, (notes) => notes.write(agentId, SUMMARY, ''));
    await vscode.window.showTextDocument(uri);
  }

  async delete(given: unknown): Promise<void> {
    const { memories } = this.host;
    const { agentId, path } = (given as Node | undefined) ?? this.#view.selection[0] ?? {};
    if (!agentId || !path || path.endsWith('/')) throw new Refusal(t('Choose a note in the Memory view first.'));
    if (
      await vscode.window.showWarningMessage(
        plain(t('Delete {0} from the memory of {1}?', path, agentId)),
        { modal: true },
        t('Delete'),
      )
    )
      await memories.change({ directory: memories.directory.path }, (notes) => notes.forget(agentId, path));
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#watching?.dispose();
    vscode.Disposable.from(this.#view, this.#changed, ...this.#subscriptions).dispose();
  }

  async #childrenOf(node: Node | undefined): Promise<Node[]> {
    const { memories, ready } = this.host;
    await ready;
    const notes = await memories.settled(memories.directory.path);
    if (!node)
      return (await notes.collections()).map((agentId, _, all) => ({
        agentId,
        path: '',
        isOpen: all.length <= MAX_OPEN,
      }));
    const below = (await notes.list(node.agentId)).filter(({ path }) => path.startsWith(node.path));
    const paths = new Set(below.map(({ path }) => path.slice(0, path.indexOf('/', node.path.length) + 1 || undefined)));
    const rank = (path: string): number => (path === SUMMARY ? 0 : path.endsWith('/') ? 2 : 1);
    return [...paths].sort((a, b) => rank(a) - rank(b)).map((path) => ({ agentId: node.agentId, path }));
  }

  #itemOf(node: Node): vscode.TreeItem {
    const { agentId, path } = node;
    const isNote = path !== '' && !path.endsWith('/');
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const item = new vscode.TreeItem(
      path ? basename(path) : agentId,
      isNote ? None : node.isOpen ? Expanded : Collapsed,
    );
    item.id = `${agentId}/${path}`;
    item.contextValue = isNote ? 'note' : path ? 'folder' : 'collection';
    item.iconPath = new vscode.ThemeIcon(isNote ? 'note' : path ? 'folder' : 'hubot');
    item.tooltip = this.#uriOf(node).fsPath;
    if (isNote) item.command = { command: 'vscode.open', title: t('Open'), arguments: [this.#uriOf(node)] };
    return item;
  }

  #uriOf({ agentId, path }: Node): vscode.Uri {
    return uriOf(join(this.host.memories.directory.path, agentId, path));
  }

  #watch(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#watching?.dispose();
      this.#watching = undefined;
      if (!this.#view.visible) return;
      const files = vscode.workspace.createFileSystemWatcher(
        new vscode.RelativePattern(uriOf(this.host.memories.directory.path), '**'),
        false,
        true,
      );
      this.#watching = vscode.Disposable.from(
        files,
        ...[files.onDidCreate, files.onDidDelete].map((on) => on(() => this.#watch())),
      );
      this.#changed.fire(undefined);
    }, REFRESH_MS);
  }
}
