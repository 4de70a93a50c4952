import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { shortPath } from '../files/paths.ts';
import { userCaller } from '../host/chat.ts';
import type { Host } from '../host/host.ts';
import { askAbout, fixFinding } from '../reviews/actions.ts';
import { dismiss } from '../reviews/dismissed.ts';
import { linesLabel } from '../reviews/findings.ts';
import { verifyFindings } from '../reviews/verify.ts';
import { rootCaller } from '../runs/caller.ts';
import type { FindingThreads } from './finding-threads.ts';
import type { Target } from './target.ts';

export function findingCommands(host: Host, threads: FindingThreads): Record<string, (argument: unknown) => unknown> {
  const { findings, teams } = host;
  const onFinding = (act: (id: string, argument: unknown) => unknown) => async (argument: unknown) => {
    const id = threads.idOf(argument) ?? (await pickFinding(host));
    return id && act(id, argument);
  };
  const verify = (ids: string[]): void => void teams.start(verifyFindings(host, ids), userCaller(host));
  return {
    fixFinding: onFinding((id) => void fixFinding(host, id, userCaller(host))),
    verifyFinding: onFinding((id) => verify([id])),
    verifyFindings: (review) => verify(findings.unverified((review as Target | undefined)?.id).map(({ id }) => id)),
    dismissFinding: onFinding((id) => dismiss(host, id)),
    dismissFindings() {
      for (const { id } of findings.open()) dismiss(host, id);
    },
    askAboutFinding: onFinding(async (id, reply) => {
      const question =
        (reply as vscode.CommentReply | undefined)?.text ??
        (await vscode.window.showInputBox({ title: findings.get(id).title, prompt: t('Ask about this finding') }));
      if (question?.trim()) askAbout(host, id, question, rootCaller(host.platform.settings()));
    }),
  };
}

async function pickFinding({ findings }: Host): Promise<string | undefined> {
  const items = findings
    .open()
    .filter(({ outdated }) => !outdated)
    .map((finding) => ({
      id: finding.id,
      label: finding.title,
      description: `${shortPath(finding.folder, finding.path)}:${linesLabel(finding)}`,
    }));
  if (items.length === 0) throw new Refusal(t('There are no open findings.'));
  return (await vscode.window.showQuickPick(items, { placeHolder: t('Which finding?') }))?.id;
}
