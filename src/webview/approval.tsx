import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Answer, Approval } from '../session/approvals.ts';
import { wishOf } from '../session/labels.ts';
import { isSubmit, post } from './bridge.ts';
import { Diff, Icon, visible } from './parts.tsx';

/** The oldest open question. The rest wait behind it, so that a button never moves under the pointer. */
export function ApprovalView({ approval, waiting }: { approval: Approval; waiting: number }): VNode {
  const { id, run, audience, action, note, always } = approval;
  const [reason, setReason] = useState('');
  const answer = (given: Answer): void => post({ type: 'answer', id, reason, ...given });
  // The second click of a double click would land on the next question.
  const onClick = (given: Answer) => (event: MouseEvent) => event.detail < 2 && answer(given);
  const isUnconfined = action.kind === 'command' && action.sandbox !== 'inside';
  return (
    <section class={`approval ${isUnconfined ? 'unconfined' : ''}`} aria-label="Approval needed" aria-live="polite">
      <header>
        <Icon name={isUnconfined ? 'warning' : 'shield'} />
        <span>
          <strong>{run?.title ?? 'Offshoot'}</strong>
          {audience && `, for ${visible(audience.identity)},`} {visible(wishOf(action))}
        </span>
      </header>
      {action.kind === 'command' && <pre title={action.cwd}>{visible(action.command)}</pre>}
      {action.kind === 'consent' && <pre>{visible(action.text)}</pre>}
      {'diff' in action && <Diff text={action.diff} />}
      {note && <div class="meta">{note}</div>}
      <input
        type="text"
        aria-label="Reason for denying"
        placeholder="Or say what to do instead"
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
        onKeyDown={(event) => isSubmit(event) && reason.trim() && answer({ allowed: false })}
      />
      <div class="actions">
        <button type="button" class="primary" onClick={onClick({ allowed: true })}>
          Allow
        </button>
        {always && (
          <button type="button" class="secondary" onClick={onClick({ allowed: true, always: true })}>
            Always
          </button>
        )}
        <button type="button" class="secondary" onClick={onClick({ allowed: false })}>
          Deny
        </button>
        {waiting > 0 && <span class="meta">{waiting} more waiting</span>}
      </div>
      {always && (
        <div class="meta rules">
          Always {always.from ? `trusts these rules of ${visible(always.from)}:` : 'adds to your settings:'}
          {always.rules.map((rule) => (
            <code key={rule}>{visible(rule)}</code>
          ))}
        </div>
      )}
    </section>
  );
}
