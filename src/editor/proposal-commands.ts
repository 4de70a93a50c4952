import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Accepted } from '../changes/accept.ts';
import type { OffshootApi } from '../host/api.ts';
import type { Host } from '../host/host.ts';
import { redoOnLatest } from '../host/redo.ts';
import { pendingOf } from '../proposals/proposals.ts';
import { reviewable } from '../runs/run.ts';
import { local } from '../session/labels.ts';
import { cautionOf } from './cards.ts';
import { openChanges, targetOfTab } from './diffs.ts';
import type { HunkBars } from './hunk-bars.ts';
import { acceptMerge, openMergeEditor } from './merge-editor.ts';
import { plain } from './platform.ts';
import type { Target } from './target.ts';

const STATUS_MS = 5000;

/** What the user does to a proposal from the diff viewer, the tree or a card. */
export class ProposalCommands {
  constructor(
    private readonly host: Host,
    private readonly api: OffshootApi,
    private readonly bars: HunkBars,
  ) {}

  async accept(id: string, paths?: string[]): Promise<void> {
    const all = paths ?? pendingOf(this.host.ledger.get(id)).proposal.files.map(({ path }) => path);
    this.#report(id, await this.api.accept(id, { paths }), all);
  }

  /** Whoever accepts one file has it before them. Here they may not have looked. */
  async acceptAll(id: string): Promise<void> {
    const caution = cautionOf(pendingOf(await this.host.proposals.refreshed(id)).proposal.files);
    const detail = t('Your editor, git, CI or agents act on such files without asking, and outside any sandbox.');
    if (!caution || (await vscode.window.showWarningMessage(plain(caution), { modal: true, detail }, t('Accept'))))
      await this.accept(id);
  }

  async acceptMerge(): Promise<void> {
    const outcome = await acceptMerge(this.host);
    if (outcome) this.#report(outcome.id, outcome, []);
  }

  async undo(id: string): Promise<void> {
    const { applied, conflicts } = await this.api.undoAccept(id);
    if (conflicts.length > 0)
      throw new Refusal(
        t('Nothing was undone: you have since edited what was accepted in {0}.', local.firstFew(conflicts)),
      );
    vscode.window.setStatusBarMessage(
      plain(
        applied.length > 0
          ? t('$(discard) Undid the accept in {0}', local.firstFew(applied))
          : t('$(discard) Undid the accept in no files'),
      ),
      STATUS_MS,
    );
  }

  acceptFile(target: Target): Promise<void> {
    return this.#thenNext(target.id, () => this.accept(target.id, [pathOf(target)]));
  }

  rejectFile(target: Target): Promise<void> {
    return this.#thenNext(target.id, () => this.host.decisions.rejectFiles(target.id, [pathOf(target)]));
  }

  async decideHunk(argument: unknown, decision: 'accept' | 'reject'): Promise<void> {
    const { decisions } = this.host;
    await this.bars.draw();
    const hunk = this.bars.hunkOf(argument);
    await this.#thenNext(hunk.id, async () => {
      if (decision === 'reject') await decisions.rejectHunk(hunk);
      else this.#report(hunk.id, await decisions.acceptHunk(hunk), [hunk.path]);
    });
    await this.bars.moveTo(hunk);
  }

  /** If the decision finished the file that was showing, and so closed its tab, what is left is shown instead. */
  async #thenNext(id: string, decide: () => Promise<void>): Promise<void> {
    const shown = targetOfTab(vscode.window.tabGroups.activeTabGroup.activeTab);
    const pathsLeft = (): string[] => reviewable(this.host.ledger.get(id))?.files.map(({ path }) => path) ?? [];
    const before = pathsLeft();
    await decide();
    const left = pathsLeft();
    if (shown?.id !== id || left.length === 0 || left.length === before.length || left.includes(shown.path ?? ''))
      return;
    await openChanges(this.host, { id, path: shown.path && (left[before.indexOf(shown.path)] ?? left[0]) });
  }

  #report(id: string, { applied, conflicts }: Accepted, asked: string[]): void {
    if (conflicts.length === 0) {
      vscode.window.setStatusBarMessage(plain(t('$(check) Accepted into {0}', local.firstFew(applied))), STATUS_MS);
      return;
    }
    // Not awaited: a command should not hang on a notification that may never be answered.
    this.#offerWaysOut(id, conflicts, asked).catch((error: Error) =>
      vscode.window.showErrorMessage(plain(error.message)),
    );
  }

  async #offerWaysOut(id: string, conflicts: string[], asked: string[]): Promise<void> {
    const conflicting = new Set(conflicts);
    const clean = asked.filter((path) => !conflicting.has(path));
    const [merge, redo] = [t('Open Merge Editor'), t('Redo on My Latest')];
    const others = clean.length === 1 ? t('Accept the Other 1 File') : t('Accept the Other {0} Files', clean.length);
    const message = plain(
      t('Nothing was accepted: your own changes conflict with the proposal in {0}.', local.firstFew(conflicts)),
    );
    const choice = await vscode.window.showWarningMessage(message, merge, redo, ...(clean.length > 0 ? [others] : []));
    if (choice === redo) await redoOnLatest(this.host, id);
    if (choice === others) await this.accept(id, clean);
    if (choice === merge)
      await openMergeEditor(this.host, { id, path: conflicts.length === 1 ? conflicts[0] : undefined });
  }
}

function pathOf({ path }: Target): string {
  if (!path) throw new Refusal(t('Open one file of a proposal first.'));
  return path;
}
