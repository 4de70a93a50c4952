import { accessSync, chmodSync, constants } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { Refusal } from '../agent/refusal.ts';
import { hunksBetween } from '../files/hunks.ts';
import {
  type FileChange,
  type FileState,
  type FileStore,
  modeFor,
  readFromDisk,
  sameState,
  statIfPresent,
  writeInSlices,
  writeToDisk,
} from '../files/store.ts';
import { decodeFile, encodeText, hasMixedEols, mainEol, readText, splitLines, withEol } from '../files/text.ts';
import { encodingOf, openDocuments } from './documents.ts';

const RELOAD_WAIT_MS = 2000;

/** A change that goes into a buffer, where it is one undo step. */
interface BufferChange {
  change: FileChange;
  document: vscode.TextDocument;
  text: string;
}

/** The user's files as they see them: a dirty buffer stands in for its file, and stays dirty when it is changed. */
export const bufferStore: FileStore = {
  read: (path, maxBytes) => stateOf(path, openDocuments().get(path), maxBytes),
  write,
  encodingOf: async (path) => encodingOf(path),
  unsavedPaths: () => [...openDocuments()].flatMap(([path, { isDirty }]) => (isDirty ? path : [])),
};

async function stateOf(
  path: string,
  document: vscode.TextDocument | undefined,
  maxBytes?: number,
): Promise<FileState | undefined> {
  if (!document?.isDirty) return readFromDisk(path, maxBytes);
  const kind = (statIfPresent(path)?.mode ?? 0) & 0o100 ? 'executable' : 'file';
  return { kind, bytes: await encodeText(document.getText(), document.encoding) };
}

async function write(changes: FileChange[]): Promise<boolean> {
  const documents = openDocuments();
  const stamp = (open: Map<string, vscode.TextDocument>): string =>
    changes.map(({ path }) => (open.has(path) ? `${open.get(path)?.version} ${open.get(path)?.isDirty}` : '')).join();
  const planned = stamp(documents);
  const onDisk: FileChange[] = [];
  const inBuffers: BufferChange[] = [];
  for (const change of changes) {
    const document = documents.get(change.path);
    if (document && !sameState(await stateOf(change.path, document), change.before)) return false;
    const text = document && (await bufferText(document, change));
    if (document && text !== undefined) inBuffers.push({ change, document, text });
    else onDisk.push(document?.isDirty ? { ...change, before: readFromDisk(change.path) } : change);
  }

  // Nothing is awaited from here until the edit is sent, and the editor refuses an edit to a newer version.
  if (stamp(openDocuments()) !== planned) return false;
  const toSave = inBuffers.filter(({ document }) => !document.isDirty);
  const toReload = onDisk
    .flatMap(({ path, after }) => (after && documents.get(path)) || [])
    .map((open) => reloadOf(open));
  if (!(inBuffers.length > 0 ? writeToDisk(onDisk) : await writeInSlices(onDisk))) return false;
  if (inBuffers.length > 0 && !(await vscode.workspace.applyEdit(editOf(inBuffers)))) {
    writeToDisk(onDisk.map(({ path, before, after }) => ({ path, before: after, after: before })));
    return false;
  }
  for (const { change } of inBuffers) {
    const stats = change.before?.kind === change.after?.kind ? undefined : statIfPresent(change.path);
    if (stats) chmodSync(change.path, modeFor(stats, change.after?.kind === 'executable'));
  }
  await Promise.all([...toSave.map(save), ...toReload.map((wait) => wait())]);
  return true;
}

/**
 * The new text, if the change should go through the buffer. A clean one is used only where the user may be typing,
 * and only if saving it gives exactly the wanted bytes. Otherwise the file is written, and the editor reloads it,
 * which is also one undo step.
 */
async function bufferText(
  document: vscode.TextDocument,
  { path, before, after }: FileChange,
): Promise<string | undefined> {
  if (!before || !after || after.kind === 'link') return undefined;
  const { text, encoding, exact } = await readText(after.bytes, document.encoding);
  const current = document.getText() === (await decodeFile(before.bytes, document.encoding));
  if (document.isDirty && !current) {
    throw new Refusal(
      `${path} has unsaved text that its encoding, ${document.encoding}, cannot hold. Nothing was changed.`,
    );
  }
  if (document.isDirty) return text;
  accessSync(path, constants.W_OK);
  const savesExactly = exact && encoding === document.encoding && !hasMixedEols(text) && !/\r(?!\n)/.test(text);
  return current && savesExactly && isInActiveTab(document) ? text : undefined;
}

function isInActiveTab({ uri }: vscode.TextDocument): boolean {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof vscode.TabInputText && input.uri.toString() === uri.toString();
}

/** An ordinary save would run formatters over lines that nobody touched. The command that skips them takes no argument. */
async function save({ document, change }: BufferChange): Promise<void> {
  if (isInActiveTab(document)) await vscode.commands.executeCommand('workbench.action.files.saveWithoutFormatting');
  else await document.save();
  // A buffer that a setting makes read-only takes an edit without turning dirty, and is never saved.
  if (!document.isDirty) writeToDisk([change]);
}

function editOf(changes: BufferChange[]): vscode.WorkspaceEdit {
  const edit = new vscode.WorkspaceEdit();
  for (const { document, text } of changes) {
    const lines = (value: string): string[] => splitLines(withEol(value, '\n'));
    const edits = hunksBetween(lines(document.getText()), lines(text)).map((hunk) =>
      vscode.TextEdit.replace(
        document.validateRange(new vscode.Range(hunk.start, 0, hunk.end, 0)),
        hunk.lines.join(''),
      ),
    );
    const eol = { '\n': vscode.EndOfLine.LF, '\r\n': vscode.EndOfLine.CRLF, none: document.eol }[
      mainEol(text) ?? 'none'
    ];
    edit.set(document.uri, eol === document.eol ? edits : [...edits, vscode.TextEdit.setEndOfLine(eol)]);
  }
  return edit;
}

/** Waits for the editor to notice that a clean document's file has changed. */
function reloadOf(document: vscode.TextDocument): () => Promise<void> {
  const { version } = document;
  return async () => {
    const deadline = Date.now() + RELOAD_WAIT_MS;
    while (document.version === version && !document.isClosed && Date.now() < deadline) await sleep(10);
  };
}
