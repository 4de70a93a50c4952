import { Refusal } from '../agent/refusal.ts';
import type { Ledger } from '../runs/ledger.ts';
import { newId } from '../runs/ledger.ts';
import type { LineComment, Run } from '../runs/run.ts';
import { pendingOf } from './proposals.ts';

const MAX_QUOTED_CHARS = 2000;

// Comments wait in the ledger until they are sent, so that several go at once and a reload loses none.

export function addComment(ledger: Ledger, id: string, comment: Omit<LineComment, 'id'>): void {
  const { run } = pendingOf(ledger.get(id));
  const added = { ...comment, id: newId(), code: comment.code.slice(0, MAX_QUOTED_CHARS) };
  ledger.record({ type: 'commented', id, comments: [...run.comments, added] });
}

export function removeComments(ledger: Ledger, id: string, commentIds: string[]): void {
  const comments = ledger.get(id).comments.filter((comment) => !commentIds.includes(comment.id));
  ledger.record({ type: 'commented', id, comments });
}

/** The comments as a message for the subagent. */
export function reviewOf({ title, comments }: Run): string {
  if (comments.length === 0)
    throw new Refusal(`"${title}" has no comments to send. Add one beside a line of its diff.`);
  const rows = comments.map(({ path, side, line, code, text }) => {
    const where = side === 'base' ? `${path}, at line ${line + 1} as it was before your change` : `${path}:${line + 1}`;
    return `${where}\n${code.replace(/^/gm, '> ')}\n${text}`;
  });
  return [
    'I have commented on your diff. Revise your changes to meet each comment, or say why not. Paths start at the root of the repository.',
    ...rows,
  ].join('\n\n');
}
