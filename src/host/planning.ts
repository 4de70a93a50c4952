import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Action } from '../agent/tool.ts';
import { type Guard, guardFor } from '../guard/index.ts';
import type { GuardParts, Post } from '../guard/post.ts';
import type { Conversation } from '../session/conversation.ts';

const HARMLESS: Action['kind'][] = ['read', 'agent', 'host', 'note'];
export const PLANNING = 'Plan mode is on, so nothing can be changed. Put it in the plan.';

/** A turn keeps the mode that it began in, so the mode changes only between turns. */
export function setPlanning(conversation: Conversation, on: boolean): void {
  if (conversation.transcript.isPlanning === on) return;
  if (conversation.isBusy) throw new Refusal(t('Stop this turn, or wait for it, before you change the mode.'));
  conversation.checkFree();
  conversation.transcript.emit({ type: 'planning', on });
}

/** In plan mode its sandbox is read-only, and all that the sandbox does not hold back is refused, whatever the rules allow. */
export function mainGuard(parts: GuardParts, post: Post, isPlanning: boolean): Guard {
  const { platform, sandbox } = parts;
  const guard = guardFor(parts, { ...post, readOnly: isPlanning });
  if (!isPlanning) return guard;
  return {
    ...guard,
    approve: async (action, call) =>
      HARMLESS.includes(action.kind) ? guard.approve(action, call) : { allowed: false, reason: PLANNING },
    async openShell(request) {
      if (request.outside || !platform.settings().sandbox || !(await sandbox.status()).available)
        throw new Refusal('In plan mode, commands run only in the sandbox. Use the file tools.');
      return guard.openShell(request);
    },
  };
}
