import { type FSWatcher, watch as watchPath } from 'node:fs';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { isInside } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import type { Host } from '../host/host.ts';
import { uriOf } from './documents.ts';

const SETTLE_MS = 150;
const { Error: ERROR, Warning, Information } = vscode.DiagnosticSeverity;
const SEVERITIES = { error: ERROR, warning: Warning, info: Information };

/** Reloads agent files when they change, and shows their faults and those of skills in Problems. */
export function watchAgentFiles({ agents, agentFiles, guidance, platform }: Host): vscode.Disposable {
  const diagnostics = vscode.languages.createDiagnosticCollection('offshoot-agents');
  let watchers: vscode.Disposable[] = [];
  let watched = '';
  let direct: FSWatcher[] = [];
  let timer: NodeJS.Timeout | undefined;
  const reloadSoon = (): void => {
    clearTimeout(timer);
    timer = setTimeout(() => agentFiles.reload().catch((error: Error) => platform.warn(error.message)), SETTLE_MS);
  };
  const watch = (pattern: vscode.GlobPattern): vscode.Disposable => {
    const watcher = vscode.workspace.createFileSystemWatcher(pattern);
    for (const on of [watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete]) on(reloadSoon);
    return watcher;
  };

  const showProblems = (): void => {
    diagnostics.clear();
    diagnostics.set(
      [...agentFiles.problems, ...guidance.problems()].map(({ file, line, severity, message }) => {
        const diagnostic = new vscode.Diagnostic(
          new vscode.Range(line - 1, 0, line - 1, 999),
          message,
          SEVERITIES[severity],
        );
        return [uriOf(file), [Object.assign(diagnostic, { source: 'Offshoot' })]];
      }),
    );
  };
  const loaded = (): void => {
    showProblems();
    // On Linux the editor can miss a folder that was made together with its parent, and then all that happens in it.
    const files = [...agents.all(), ...agentFiles.problems].flatMap(({ file }) => file ?? []);
    const earlier = direct;
    direct = [...new Set([...agentFiles.directories, ...files.map(dirname)])].flatMap((path) =>
      watchFolder(path, reloadSoon),
    );
    for (const watcher of earlier) watcher.close();
    const outside = agentFiles.directories.filter(
      (path) => !platform.folders().some((folder) => isInside(folder, path)),
    );
    if (outside.join() === watched) return;
    watched = outside.join();
    vscode.Disposable.from(...watchers).dispose();
    watchers = outside.map((path) => watch(new vscode.RelativePattern(vscode.Uri.file(path), '**')));
  };

  return vscode.Disposable.from(
    diagnostics,
    agentFiles.listeners.add(loaded),
    guidance.listeners.add(showProblems),
    // A folder that is moved or deleted is reported by its own name, not by those of its files.
    watch('**/{.claude,.github,.cursor}{,/agents,/agents/**}'),
    vscode.workspace.onDidChangeWorkspaceFolders(reloadSoon),
    // The editor is slow to start watching a folder that did not exist, so a save is not left to it.
    vscode.workspace.onDidSaveTextDocument(
      ({ uri }) => agentFiles.directories.some((path) => isInside(path, uri.fsPath)) && reloadSoon(),
    ),
    {
      dispose() {
        clearTimeout(timer);
        for (const watcher of watchers) watcher.dispose();
        for (const watcher of direct) watcher.close();
      },
    },
  );
}

/** Nothing for a folder that is not there, or cannot be watched. */
function watchFolder(path: string, changed: () => void): FSWatcher[] {
  try {
    return [watchPath(path, changed).on('error', changed)];
  } catch {
    return [];
  }
}

export async function newAgent({ agents, agentFiles, platform }: Host): Promise<void> {
  const name = await vscode.window.showInputBox({
    title: t('New agent'),
    prompt: t('Its name, such as api-reviewer'),
    validateInput(value) {
      if (!/^[a-z0-9][a-z0-9-]{0,63}$/.test(value)) return t('Use lower-case letters, digits and hyphens.');
      return agents.find(value)?.file ? t('There is already an agent file with this name.') : undefined;
    },
  });
  if (!name) return;
  const places = [
    ...platform
      .folders()
      .map((root) => ({ root, label: t('This project'), description: join(root, '.claude', 'agents') })),
    { root: platform.home, label: t('All my projects'), description: join(platform.home, '.claude', 'agents') },
  ];
  const place = await vscode.window.showQuickPick(places, {
    title: t('New agent'),
    placeHolder: t('Where should it be kept?'),
  });
  if (!place) return;
  const path = join(place.description, `${name}.md`);
  if (statIfPresent(path)) throw new Refusal(t('{0} already exists.', path));
  const text = `---
name: ${name}
description: Say when this agent should be used. The main agent chooses by this line.
tools: Read, Glob, Grep
---

Say what it is expert in, how it should go about a task, and what its report must hold.
`;
  await vscode.workspace.fs.writeFile(uriOf(path), Buffer.from(text));
  await agentFiles.reload();
  await vscode.window.showTextDocument(uriOf(path));
}
