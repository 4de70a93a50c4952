import { basename } from 'node:path';
import * as vscode from 'vscode';
import { isInside, realPath, shortPath } from '../files/paths.ts';
import { readFromDisk } from '../files/store.ts';
import { decodeFile } from '../files/text.ts';

const realPaths = new WeakMap<vscode.TextDocument, string>();

/** The open documents by real path, so that a file opened through a link is still found. A dirty one wins. */
export function openDocuments(): Map<string, vscode.TextDocument> {
  const documents = vscode.workspace.textDocuments.filter(({ uri, isClosed }) => uri.scheme === 'file' && !isClosed);
  return new Map(
    documents.sort((a, b) => Number(a.isDirty) - Number(b.isDirty)).map((document) => [pathOf(document), document]),
  );
}

export function pathOf(document: vscode.TextDocument): string {
  const path = realPaths.get(document) ?? realPath(document.uri.fsPath);
  realPaths.set(document, path);
  return path;
}

/** The URI under which the editor knows a real path: a workspace folder may have been opened through a link. */
export function uriOf(path: string): vscode.Uri {
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const root = realPath(uri.fsPath);
    if (isInside(root, path)) return vscode.Uri.joinPath(uri, shortPath(root, path));
  }
  return vscode.Uri.file(path);
}

/** The encoding that the editor has the file open in, or would open it in. */
export function encodingOf(path: string): string {
  const open = openDocuments().get(path);
  if (open) return open.encoding;
  const uri = uriOf(path);
  const overridden = vscode.workspace.getConfiguration('files', uri).inspect('encoding')?.languageIds ?? [];
  const languageId = overridden.find((id) => isOfLanguage(basename(path).toLowerCase(), id));
  return vscode.workspace.getConfiguration('files', languageId ? { uri, languageId } : uri).get('encoding', 'utf8');
}

/** A file's text as the user sees it; nothing if it is gone. */
export async function presentText(path: string): Promise<string | undefined> {
  const open = openDocuments().get(path);
  const onDisk = open?.isDirty ? undefined : readFromDisk(path);
  if (open && (open.isDirty || onDisk)) return open.getText();
  return onDisk && decodeFile(onDisk.bytes, encodingOf(path));
}

export function isInTab({ uri }: vscode.TextDocument): boolean {
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .some(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());
}

export function registerReadOnlyFiles(
  scheme: string,
  reading: Pick<vscode.FileSystemProvider, 'onDidChangeFile' | 'watch' | 'stat' | 'readFile'>,
): vscode.Disposable {
  const refuse = (uri: vscode.Uri): never => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  return vscode.workspace.registerFileSystemProvider(
    scheme,
    { ...reading, readDirectory: () => [], createDirectory: refuse, writeFile: refuse, delete: refuse, rename: refuse },
    { isReadonly: true, isCaseSensitive: true },
  );
}

interface Language {
  id: string;
  extensions?: string[];
  filenames?: string[];
}

/** The editor tells a file's language only once it is open, so this reads what extensions declare. */
function isOfLanguage(name: string, languageId: string): boolean {
  return vscode.extensions.all
    .flatMap(({ packageJSON }): Language[] => packageJSON.contributes?.languages ?? [])
    .filter(({ id }) => id === languageId)
    .some(({ extensions = [], filenames = [] }) =>
      [...extensions, ...filenames].some((end) => name.endsWith(end.toLowerCase())),
    );
}
