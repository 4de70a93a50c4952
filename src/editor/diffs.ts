import { join } from 'node:path';
import { basename } from 'node:path/posix';
import * as vscode from 'vscode';
import { Refusal } from '../agent/refusal.ts';
import { type Blob, type ChangedFile, readBlob } from '../git/trees.ts';
import type { Host } from '../host/host.ts';
import { pendingOf } from '../subagents/proposals.ts';
import type { Run } from '../subagents/run.ts';
import { reviewable } from './cards.ts';
import { uriOf } from './documents.ts';
import type { Target } from './target.ts';

const SCHEME = 'offshoot';
const COLUMNS = ['First', 'Second', 'Third'];

/** A URI names its run, path and blob, so what it shows never changes and its tab survives a reload. */
export function blobUri(run: Run, path: string, blob: Blob | undefined): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: `${run.id}-${blob?.oid ?? ''}` });
}

export function targetOfUri({ scheme, path, query }: vscode.Uri): Required<Target> | undefined {
  return scheme === SCHEME ? { id: query.split('-')[0] ?? '', path: path.slice(1) } : undefined;
}

/** The stable API says nothing of a multi-file diff but its label, so that carries the run's id. */
export function targetOfTab(tab: vscode.Tab | undefined): Target | undefined {
  if (tab?.input instanceof vscode.TabInputTextDiff)
    return targetOfUri(tab.input.modified) ?? targetOfUri(tab.input.original);
  const id = /\[offshoot (\w+)\]/.exec(tab?.label ?? '')?.[1];
  return id ? { id } : undefined;
}

/** Shows a proposal, or one file of it, in the editor's own diff viewer. */
export async function openChanges(host: Host, { id, path }: Target): Promise<void> {
  const { run, placement, proposal } = pendingOf(await host.proposals.refreshed(id));
  const files = proposal.files.filter((file) => !path || file.path === path);
  const sides = (file: ChangedFile): vscode.Uri[] => [
    blobUri(run, file.path, file.before),
    blobUri(run, file.path, file.after),
  ];
  const [first] = files;
  if (first && files.length === 1) {
    await vscode.commands.executeCommand('vscode.diff', ...sides(first), `${run.title}: ${basename(first.path)}`);
    return;
  }
  const resources = proposal.files.map((file) => {
    const [before, after] = sides(file);
    return [uriOf(join(placement.repository.root, file.path)), file.before && before, file.after && after];
  });
  await vscode.commands.executeCommand('vscode.changes', `${run.title} [offshoot ${id}]`, resources);
}

/** The attempts of a best-of team in columns, the winner first. */
export async function compareAttempts(host: Host, teamId: string): Promise<void> {
  const isWinner = ({ id }: Run): number => Number(id === host.ledger.findTeam(teamId)?.outcome?.chosenId);
  const attempts = host.ledger
    .membersOf(teamId)
    .filter(reviewable)
    .sort((a, b) => isWinner(b) - isWinner(a));
  if (attempts.length === 0) throw new Refusal('No attempt has changes waiting.');
  for (const [at, { id }] of attempts.entries()) {
    // Focusing the group after the last one makes it. Past the third, attempts are tabs of that one.
    await vscode.commands.executeCommand(`workbench.action.focus${COLUMNS[at] ?? COLUMNS.at(-1)}EditorGroup`);
    await openChanges(host, { id });
    await vscode.commands.executeCommand('workbench.action.keepEditor');
  }
  await vscode.commands.executeCommand('workbench.action.evenEditorWidths');
}

/** The proposal's version beside the user's own, which they can edit. */
export async function compareWithMine(host: Host, { id, path }: Required<Target>): Promise<void> {
  const { run, placement, proposal } = pendingOf(host.ledger.get(id));
  const theirs = blobUri(run, path, proposal.files.find((file) => file.path === path)?.after);
  const file = join(placement.repository.root, path);
  const mine = (await host.platform.store.read(file)) ? uriOf(file) : blobUri(run, path, undefined);
  await vscode.commands.executeCommand('vscode.diff', theirs, mine, `${basename(path)} (proposal ↔ yours)`, {
    preview: false,
  });
}

export function registerDiffs(host: Host): vscode.Disposable {
  const markActiveTab = (): void => {
    const target = targetOfTab(vscode.window.tabGroups.activeTabGroup.activeTab);
    void vscode.commands.executeCommand('setContext', 'offshoot.diff', target && (target.path ? 'file' : 'all'));
  };
  markActiveTab();
  return vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(SCHEME, blobFileSystem(host), {
      isReadonly: true,
      isCaseSensitive: true,
    }),
    vscode.window.tabGroups.onDidChangeTabs(markActiveTab),
    vscode.window.tabGroups.onDidChangeTabGroups(markActiveTab),
    host.ledger.listeners.add((id) => closeOutdatedTabs(host.ledger.find(id))),
  );
}

/** A diff that no longer matches its proposal must not stay open beside an Accept button. */
function closeOutdatedTabs(run: Run | undefined): void {
  if (!run?.proposal && !run?.fate) return;
  const proposal = reviewable(run);
  const outdated = vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .filter((tab) => {
      const target = targetOfTab(tab);
      if (target?.id !== run.id || tab.isDirty) return false;
      if (!(tab.input instanceof vscode.TabInputTextDiff)) return true;
      const file = proposal?.files.find(({ path }) => path === target.path);
      const { query } = blobUri(run, target.path ?? '', file?.after);
      return !file || ![tab.input.original.query, tab.input.modified.query].includes(query);
    });
  if (outdated.length > 0) vscode.window.tabGroups.close(outdated, true).then(undefined, () => {});
}

/** A file system rather than a content provider, so that the editor itself handles encodings and images. */
function blobFileSystem(host: Host): vscode.FileSystemProvider {
  const refuse = (uri: vscode.Uri): never => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  return {
    onDidChangeFile: new vscode.EventEmitter<vscode.FileChangeEvent[]>().event,
    watch: () => ({ dispose() {} }),
    stat(uri) {
      if (!uri.query) throw vscode.FileSystemError.FileNotFound(uri);
      return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: 0 };
    },
    async readFile(uri) {
      await host.ready;
      const [, id = '', oid] = /^(\w+)-([0-9a-f]*)$/.exec(uri.query) ?? [];
      const repository = host.ledger.find(id)?.placement?.repository;
      if (!repository) throw vscode.FileSystemError.FileNotFound(uri);
      return oid ? readBlob(repository, uri.path.slice(1), oid) : new Uint8Array();
    },
    readDirectory: () => [],
    createDirectory: refuse,
    writeFile: refuse,
    delete: refuse,
    rename: refuse,
  };
}
