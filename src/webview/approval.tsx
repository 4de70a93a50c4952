import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import type { Answer, Approval } from '../session/approvals.ts';
import { local } from '../session/labels.ts';
import { isSubmit, post } from './bridge.ts';
import { Diff, Icon, Pre, visible } from './parts.tsx';

/** Who asks, and for what. */
export function headlineOf({ run, audience, action }: Approval): [who: string, wish: string] {
  const who = run?.title ?? 'Offshoot';
  return [audience ? t('{0}, for {1},', who, visible(audience.identity)) : who, visible(local.wishOf(action))];
}

/** The oldest open question. The rest wait behind it, so that a button never moves under the pointer. */
export function ApprovalView({ approval, waiting }: { approval: Approval; waiting: number }): VNode {
  const { id, action, note, always } = approval;
  const [who, wish] = headlineOf(approval);
  const [reason, setReason] = useState('');
  const answer = (given: Answer): void => post({ type: 'answer', id, reason, ...given });
  // The second click of a double click would land on the next question.
  const onClick = (given: Answer) => (event: MouseEvent) => event.detail < 2 && answer(given);
  const isUnconfined = action.kind === 'command' && action.sandbox !== 'inside';
  return (
    <section class={`approval ${isUnconfined ? 'unconfined' : ''}`} aria-label={t('Approval needed')}>
      <header>
        <Icon name={isUnconfined ? 'warning' : 'shield'} />
        <span>
          <strong>{who}</strong> {wish}
        </span>
      </header>
      {action.kind === 'command' && <Pre title={action.cwd}>{visible(action.command)}</Pre>}
      {action.kind === 'consent' && <Pre>{visible(action.text)}</Pre>}
      {'input' in action && (
        <Pre>
          {visible(typeof action.input === 'string' ? action.input : JSON.stringify(action.input ?? {}, null, 2))}
        </Pre>
      )}
      {'diff' in action && <Diff text={action.diff} />}
      {note && <div class="meta">{note}</div>}
      <input
        type="text"
        aria-label={t('Reason for denying')}
        placeholder={t('Or say what to do instead')}
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
        onKeyDown={(event) => isSubmit(event) && reason.trim() && answer({ allowed: false })}
      />
      <div class="actions">
        <button type="button" class="primary" onClick={onClick({ allowed: true })}>
          {t('Allow')}
        </button>
        {always && (
          <button type="button" class="secondary" onClick={onClick({ allowed: true, always: true })}>
            {t('Always')}
          </button>
        )}
        <button type="button" class="secondary" onClick={onClick({ allowed: false })}>
          {t('Deny')}
        </button>
        {waiting > 0 && <span class="meta">{t('{0} more waiting', waiting)}</span>}
      </div>
      {always && (
        <div class="meta rules">
          {always.from
            ? t('Always trusts these rules of {0}:', visible(always.from))
            : t('Always adds to your settings:')}
          {always.rules.map((rule) => (
            <code key={rule}>{visible(rule)}</code>
          ))}
        </div>
      )}
    </section>
  );
}
