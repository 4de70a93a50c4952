import * as vscode from 'vscode';
import { readAt } from '../git/trees.ts';
import type { Host } from '../host/host.ts';
import type { Run } from '../runs/run.ts';
import { registerReadOnlyFiles } from './documents.ts';
import type { Target } from './target.ts';

const SCHEME = 'offshoot';

type Side = 'base' | 'head';

/** One side of one file of a proposal. The URI stays the same as the proposal shrinks, so its tab stays open. */
export function sideUri({ id, path }: Required<Target>, side: Side): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: `${id}-${side}` });
}

export function targetOfUri({ scheme, path, query }: vscode.Uri): (Required<Target> & { side: Side }) | undefined {
  const [, id, side] = /^(\w+)-(base|head)$/.exec(query) ?? [];
  return scheme === SCHEME && id ? { id, path: path.slice(1), side: side as Side } : undefined;
}

/** A file system rather than a content provider, so that the editor itself handles encodings and images. */
export function registerProposalFiles({ ledger, ready }: Host): vscode.Disposable {
  const changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  /** The editor reads a file again only if it is newer. */
  const versions = new WeakMap<Run, { commits: string; at: number }>();
  const files = registerReadOnlyFiles(SCHEME, {
    onDidChangeFile: changed.event,
    watch: () => ({ dispose() {} }),
    async stat(uri) {
      await ready;
      const target = targetOfUri(uri);
      if (!target) throw vscode.FileSystemError.FileNotFound(uri);
      const run = ledger.find(target.id);
      return { type: vscode.FileType.File, ctime: 0, mtime: (run && versions.get(run)?.at) ?? 0, size: 0 };
    },
    async readFile(uri) {
      await ready;
      const target = targetOfUri(uri);
      const { placement, proposal } = ledger.find(target?.id ?? '') ?? {};
      if (!target || !placement || !proposal) throw vscode.FileSystemError.FileNotFound(uri);
      return (await readAt(placement.repository, proposal[target.side], target.path)) ?? new Uint8Array();
    },
  });
  const announce = (id: string): void => {
    const run = ledger.find(id);
    const commits = `${run?.proposal?.base} ${run?.proposal?.head}`;
    if (!run?.proposal || versions.get(run)?.commits === commits) return;
    versions.set(run, { commits, at: Math.max(Date.now(), (versions.get(run)?.at ?? 0) + 1) });
    const open = vscode.workspace.textDocuments.filter(({ uri }) => targetOfUri(uri)?.id === id);
    changed.fire(open.map(({ uri }) => ({ type: vscode.FileChangeType.Changed, uri })));
  };
  return vscode.Disposable.from(files, ledger.listeners.add(announce), changed);
}
