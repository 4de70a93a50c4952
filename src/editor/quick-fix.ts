import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { isInside, realPath, shortPath } from '../files/paths.ts';
import { userCaller } from '../host/chat.ts';
import type { Host } from '../host/host.ts';
import { workspaceFolderOf } from '../session/platform.ts';
import { quoted } from '../teams/crew.ts';
import { pathOf } from './documents.ts';
import { isFinding } from './finding-threads.ts';
import { sourceOf } from './language.ts';

const BRIEF =
  'Fix these problems, which the editor reports, and nothing else. Fix their cause rather than silencing them. If one is not real, leave it and say why.';

/** Offers "Fix with subagent" on any diagnostic in the workspace. A finding has its own, which closes it. */
export function registerQuickFix({ platform }: Host): vscode.Disposable {
  const { QuickFix } = vscode.CodeActionKind;
  const provider: vscode.CodeActionProvider = {
    provideCodeActions(document, _range, context) {
      const diagnostics = context.diagnostics.filter((diagnostic) => !isFinding(diagnostic));
      if (diagnostics.length === 0 || !platform.folders().some((folder) => isInside(folder, pathOf(document))))
        return [];
      const title = t('Fix with subagent');
      const command = { title, command: 'offshoot.fixDiagnostics', arguments: [document.uri, diagnostics] };
      return [Object.assign(new vscode.CodeAction(title, QuickFix), { command, diagnostics })];
    },
  };
  return vscode.languages.registerCodeActionsProvider({ scheme: 'file' }, provider, {
    providedCodeActionKinds: [QuickFix],
  });
}

export async function fixDiagnostics(host: Host, uri: vscode.Uri, diagnostics: vscode.Diagnostic[]): Promise<void> {
  const path = realPath(uri.fsPath);
  const folder = workspaceFolderOf(host.platform, path);
  // A message may quote its file.
  if ([path, uri.fsPath].map(await host.rulebook.guardIn(folder)).includes('deny'))
    throw new Refusal(t('A deny rule keeps agents from reading {0}.', shortPath(folder, path)));
  const rows = diagnostics.map((diagnostic) => {
    const { line, character } = diagnostic.range.start;
    const source = sourceOf(diagnostic);
    return `${shortPath(folder, path)}:${line + 1}:${character + 1} ${diagnostic.message}${source && ` (${source})`}`;
  });
  const task = {
    title: t('Fix: {0}', diagnostics[0]?.message ?? ''),
    task: `${BRIEF}\n\n${quoted('problems', rows.join('\n'))}`,
    workingDirectory: folder,
  };
  host.supervisor.start(task, userCaller(host));
}
