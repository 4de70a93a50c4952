import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { realPath } from '../files/paths.ts';
import { baseCandidates } from '../git/history.ts';
import { findRepository } from '../git/repository.ts';
import { userCaller } from '../host/chat.ts';
import type { Host } from '../host/host.ts';
import { review } from '../reviews/review.ts';
import type { Scope } from '../reviews/scope.ts';
import { showChat } from './chat-view.ts';

export function defaultReviewer(): string[] {
  return [String(vscode.workspace.getConfiguration('offshoot').get('review.defaultAgent') || 'code-reviewer')];
}

export async function pickReviewers({ agents }: Host): Promise<string[] | undefined> {
  const [usual] = defaultReviewer();
  const reviews = (name: string): number => Number(/review|audit|analyst/i.test(name));
  const items = agents
    .all()
    .filter(({ hiddenFromUser }) => !hiddenFromUser)
    .sort((a, b) => reviews(b.name) - reviews(a.name))
    .map(({ name, description }) => ({ label: name, detail: description.split('\n')[0], picked: name === usual }));
  const picked = await vscode.window.showQuickPick(items, {
    canPickMany: true,
    matchOnDetail: true,
    title: t('Review with'),
    placeHolder: t('Each reviews on its own, and can only read'),
  });
  return picked?.length ? picked.map(({ label }) => label) : undefined;
}

export async function startReview(
  host: Host,
  scope: Scope | undefined,
  pick: () => Promise<string[] | undefined>,
): Promise<void> {
  const reviewers = scope && (await pick());
  if (!scope || !reviewers) return;
  host.teams.start(await review(host, scope, reviewers), userCaller(host));
  await showChat({ preserveFocus: true });
}

/** What a menu was opened on. Each passes its own kind of arguments. */
export function scopeOf(args: unknown[]): Scope {
  const changes = args.flatMap(
    (arg) => (arg as vscode.SourceControlResourceGroup)?.resourceStates ?? (arg as object) ?? [],
  );
  const changed = changes.flatMap((state) => (state as vscode.SourceControlResourceState).resourceUri ?? []);
  if (changed.length > 0) return { kind: 'changes', paths: changed.map(pathOf) };
  const [clicked, selected] = args;
  if (clicked instanceof Object && 'resourceStates' in clicked) throw new Refusal(t('There are no changes to review.'));
  if (Array.isArray(selected) && selected.length > 0) return { kind: 'files', paths: selected.map(pathOf) };

  const editor = vscode.window.activeTextEditor;
  const uri = clicked instanceof vscode.Uri ? clicked : editor?.document.uri;
  if (!uri) throw new Refusal(t('Open a file to review, or right-click one.'));
  // A tab's menu passes its group as well, and means the whole file.
  const selections =
    args.length <= 1 && editor?.document.uri.toString() === uri.toString()
      ? editor.selections.filter(({ isEmpty }) => !isEmpty)
      : [];
  if (selections.length === 0) return { kind: 'files', paths: [pathOf(uri)] };
  const { start, end } = selections.reduce<vscode.Range>((all, each) => all.union(each), selections[0] as vscode.Range);
  return {
    kind: 'selection',
    path: pathOf(uri),
    line: start.line + 1,
    endLine: end.character === 0 ? end.line : end.line + 1,
  };
}

function pathOf(uri: vscode.Uri): string {
  if (uri.scheme !== 'file')
    throw new Refusal(t('Only files in the workspace can be reviewed. If this one is new, save it once first.'));
  return realPath(uri.fsPath);
}

/** The present branch, with what is uncommitted, against a base that the user picks. */
export async function branchScope({ platform }: Host, source: unknown): Promise<Scope | undefined> {
  const given = (source as vscode.SourceControl | undefined)?.rootUri;
  const uri =
    given ??
    (platform.folders().length > 1
      ? await vscode.window.showWorkspaceFolderPick()
      : vscode.workspace.workspaceFolders?.[0]
    )?.uri;
  if (!uri) return undefined;
  const folder = pathOf(uri);
  const repository = await findRepository(folder);
  if (!repository) throw new Refusal(t('{0} is not in a git repository.', folder));
  const bases = await baseCandidates(repository);
  if (bases.length === 0) throw new Refusal(t('There is no other branch to compare with.'));
  const base = await vscode.window.showQuickPick(bases, {
    title: t('Review this branch'),
    placeHolder: t('Against which base?'),
  });
  return base ? { kind: 'changes', paths: [folder], base } : undefined;
}
