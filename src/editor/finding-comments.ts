import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import type { Host } from '../host/host.ts';
import type { Finding } from '../reviews/findings.ts';
import { isActive, type Run, reviewable } from '../runs/run.ts';
import { local } from '../session/labels.ts';

const outcomeLabel = ({ outcome }: NonNullable<Finding['check']>): string =>
  ({ confirmed: t('Confirmed'), refuted: t('Refuted'), unclear: t('Not settled') })[outcome];
const severityLabel = ({ severity }: Finding): string =>
  ({ high: t('high'), medium: t('medium'), low: t('low') })[severity];

/** A model's Markdown, with nothing that could be an image: drawing one would fetch it. Untrusted Markdown runs no command and no HTML. */
function said(name: string, text: string, label?: string): vscode.Comment {
  return {
    author: { name },
    label,
    mode: vscode.CommentMode.Preview,
    body: new vscode.MarkdownString(/][(:]/.test(text) ? text.replaceAll('![', '!\u200b[') : text),
  };
}

/** A finding and all that has come of it, as the comments of its thread. */
export function commentsOf({ ledger }: Host, finding: Finding): vscode.Comment[] {
  const { check, checkId } = finding;
  const comments = [
    said(
      finding.agent,
      [
        finding.reason,
        finding.fix && `**${t('Suggested fix:')}**${finding.fix.includes('\n') ? '\n\n' : ' '}${finding.fix}`,
      ]
        .filter(Boolean)
        .join('\n\n'),
      severityLabel(finding),
    ),
  ];
  if (check) comments.push(said(t('verifier'), check.evidence, outcomeLabel(check)));
  else if (ledger.findTeam(checkId ?? '')?.status === 'running') comments.push(said(t('verifier'), t('Checking…')));
  for (const { text, runId } of finding.questions) {
    const run = ledger.find(runId);
    const answer = !run ? t('The answer is no longer kept.') : isActive(run) ? t('Looking…') : run.output;
    comments.push(said(t('You'), text), said('Offshoot', answer));
  }
  const fix = ledger.find(finding.fixRunId ?? '');
  if (fix && isActive(fix)) comments.push(said('Offshoot', t('Working on a fix…')));
  else if (fix && reviewable(fix)) comments.push({ ...said('Offshoot', ''), body: offerOf(fix) });
  else if (fix && fix.fate !== 'discarded')
    comments.push(said('Offshoot', fix.output, t('No fix: {0}', local.statusLabels()[fix.status].toLowerCase())));
  return comments;
}

/** The runs and teams whose state those comments show. */
export function workOn({ checkId, fixRunId, questions }: Finding): (string | undefined)[] {
  return [checkId, fixRunId, ...questions.map(({ runId }) => runId)];
}

/** The only trusted Markdown, and none of it is a model's. */
function offerOf({ id, status }: Run): vscode.MarkdownString {
  const link = (label: string, command: string): string =>
    `[${label}](command:offshoot.${command}?${encodeURIComponent(JSON.stringify([id]))})`;
  const offer = new vscode.MarkdownString(
    `${status === 'completed' ? t('A fix is ready.') : t('The fix is unfinished.')} ${link(t('Review'), 'openChanges')} · ${link(t('Accept'), 'acceptAll')} · ${link(t('Discard'), 'discard')}`,
  );
  offer.isTrusted = { enabledCommands: ['offshoot.openChanges', 'offshoot.acceptAll', 'offshoot.discard'] };
  return offer;
}

export function headingOf({ title, check }: Finding): string {
  return check ? t('{0}: {1}', outcomeLabel(check), title) : title;
}
