import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import { local, STATUS_ICONS } from '../session/labels.ts';
import { post } from './bridge.ts';
import { Icon } from './parts.tsx';
import type { Card, CardAction } from './protocol.ts';

const actionLabels = (): Record<CardAction, string> => ({
  openChanges: t('Review'),
  acceptAll: t('Accept'),
  discard: t('Discard'),
  restore: t('Restore'),
  redo: t('Redo on my latest'),
  undoAccept: t('Undo accept'),
  openMergeEditor: t('Merge…'),
  sendComments: t('Send comments'),
  openTerminal: t('Try in a terminal'),
  commitToBranch: t('Commit to a branch'),
  runChecks: t('Run checks'),
  stopChecks: t('Stop'),
  showCheckLog: t('Log'),
  sendBack: t('Send back'),
  stopRun: t('Stop'),
  resume: t('Resume'),
  addBudget: t('Add budget'),
  openTranscript: t('Transcript'),
  initRepository: t('Run git init'),
  retryTeam: t('Retry'),
  compareAttempts: t('Compare'),
  verifyFindings: t('Verify findings'),
});

const CHECK_ICONS = { running: 'loading', passed: 'pass', failed: 'error', stale: 'history' };
/** Never the one to press next. */
const MINOR: CardAction[] = ['stopRun', 'restore', 'undoAccept'];

export function RunCard({ card, members = [] }: { card: Card; members?: Card[] }): VNode {
  const { id, status, files } = card;
  const labels = actionLabels();
  const act = (action: CardAction, path?: string): void => post({ type: 'act', action, id, path });
  const link = (action: CardAction): VNode => (
    <button key={action} type="button" class="link" onClick={() => act(action)}>
      {labels[action]}
    </button>
  );
  return (
    <section
      class={`card ${status}`}
      data-run={id}
      aria-label={card.isTeam ? t('Team: {0}', card.title) : t('Subagent: {0}', card.title)}
    >
      <header>
        <Icon name={STATUS_ICONS[status]} />
        <strong title={card.title}>{card.title}</strong>
        <span class="status">{card.fate ?? local.statusLabels()[status]}</span>
      </header>
      <div class="meta figures">
        <span>
          {card.agent !== card.title && `${card.agent} · `}
          {local.formatUsage(card.usage)}
          {card.startedAt !== undefined && <Elapsed from={card.startedAt} to={card.endedAt} />}
        </span>
        {card.actions.includes('openTranscript') && link('openTranscript')}
      </div>
      {card.detail && <div class="detail">{card.detail}</div>}
      {[card.conflict, card.caution].filter(Boolean).map((warning) => (
        <p key={warning} class="conflict">
          <Icon name={warning === card.caution ? 'shield' : 'warning'} />
          <span>{warning}</span>
        </p>
      ))}
      {card.notices.map((notice) => (
        <div key={notice} class="meta">
          {notice}
        </div>
      ))}
      {members.map((member) => (
        <RunCard key={member.id} card={member} />
      ))}
      {files.map(({ path, added, removed }) => (
        <button key={path} type="button" class="file" title={path} onClick={() => act('openChanges', path)}>
          <span class="path">
            {path.slice(path.lastIndexOf('/') + 1)}{' '}
            <span class="meta">{path.slice(0, Math.max(path.lastIndexOf('/'), 0))}</span>
          </span>
          <span class="plus">+{added}</span>
          <span class="minus">−{removed}</span>
        </button>
      ))}
      {card.fileCount > files.length && <div class="meta">{t('and {0} more', card.fileCount - files.length)}</div>}
      {card.checks && (
        <div class={`checks ${card.checks.state}`} title={card.checks.detail}>
          <Icon name={CHECK_ICONS[card.checks.state]} />
          <span>{card.checks.label}</span>
          {card.checks.actions.map(link)}
        </div>
      )}
      <div class="actions">
        {card.actions
          .filter((action) => action !== 'openTranscript')
          .map((action, i) => {
            const look = i === 0 && !MINOR.includes(action) ? 'primary' : 'secondary';
            return (
              <button key={action} type="button" class={look} onClick={() => act(action)}>
                {labels[action]}
              </button>
            );
          })}
      </div>
      {card.links.length > 0 && <div class="meta links">{card.links.map(link)}</div>}
    </section>
  );
}

function Elapsed({ from, to }: { from: number; to?: number }): VNode {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = to === undefined ? setInterval(() => tick((count) => count + 1), 1000) : undefined;
    return () => clearInterval(timer);
  }, [to]);
  return <> · {local.formatDuration((to ?? Date.now()) - from)}</>;
}
