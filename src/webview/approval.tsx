import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Action } from '../agent/tool.ts';
import type { Approval } from '../session/approvals.ts';
import { isSubmit, post } from './bridge.ts';
import { Diff, Icon, visible } from './parts.tsx';

function wishOf(action: Action, inWorktree: boolean): string {
  switch (action.kind) {
    case 'command':
      return `wants to run a command in ${inWorktree ? 'its worktree' : 'your folder'}`;
    case 'edit':
      return `wants to edit ${visible(action.path)}`;
    case 'accept':
      return `wants to accept "${action.title}"`;
  }
}

/** The oldest open question. The rest wait behind it, so that a button never moves under the pointer. */
export function ApprovalView({
  approval: { id, run, action },
  waiting,
}: {
  approval: Approval;
  waiting: number;
}): VNode {
  const [reason, setReason] = useState('');
  const answer = (allowed: boolean): void => post({ type: 'answer', id, allowed, reason });
  // The second click of a double click would land on the next question.
  const onClick = (allowed: boolean) => (event: MouseEvent) => event.detail < 2 && answer(allowed);
  return (
    <section class="approval" aria-label="Approval needed" aria-live="polite">
      <header>
        <Icon name="shield" />
        <span>
          <strong>{run?.title ?? 'Offshoot'}</strong> {wishOf(action, !!run)}
        </span>
      </header>
      {action.kind === 'command' ? (
        <pre title={action.cwd}>{visible(action.command)}</pre>
      ) : (
        <Diff text={action.diff} />
      )}
      <input
        type="text"
        aria-label="Reason for denying"
        placeholder="Or say what to do instead"
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
        onKeyDown={(event) => isSubmit(event) && reason.trim() && answer(false)}
      />
      <div class="actions">
        <button type="button" class="primary" onClick={onClick(true)}>
          Allow
        </button>
        <button type="button" class="secondary" onClick={onClick(false)}>
          Deny
        </button>
        {waiting > 0 && <span class="meta">{waiting} more waiting</span>}
      </div>
    </section>
  );
}
