import type { Action, Verdict } from '../agent/tool.ts';

export const PERMISSION_MODES = ['ask', 'acceptEdits', 'readOnly'] as const;
export type PermissionMode = (typeof PERMISSION_MODES)[number];

export const READ_ONLY_REASON =
  'Offshoot is in read-only mode (offshoot.permissionMode), so nothing can be changed or run.';

/** Whether an action goes ahead, is refused, or is the user's to decide. */
export function decide(action: Action, mode: PermissionMode, where: 'checkout' | 'worktree'): Verdict | 'ask' {
  if (mode === 'readOnly') return { allowed: false, reason: READ_ONLY_REASON };
  if (action.kind === 'edit' && (where === 'worktree' || mode === 'acceptEdits')) return { allowed: true };
  return 'ask';
}
