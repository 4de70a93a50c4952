import { Refusal } from '../agent/refusal.ts';
import { tailOf } from '../checks/log.ts';
import { removeComments, reviewOf } from '../proposals/comments.ts';
import type { Launch } from '../subagents/supervisor.ts';
import { quoted } from '../teams/crew.ts';
import { type Controls, messageRun } from './control.ts';

// The two ways in which a proposal goes back to the subagent that made it.

export async function sendComments(controls: Controls, id: string): Promise<Launch | undefined> {
  const { ledger } = controls.supervisor.parts;
  const run = ledger.get(id);
  const sent = run.comments.map((comment) => comment.id);
  const launch = await messageRun(controls, id, { text: reviewOf(run) });
  removeComments(ledger, id, sent);
  return launch;
}

export async function sendBackFailure(controls: Controls, id: string): Promise<Launch | undefined> {
  const { title, check, origin } = controls.supervisor.parts.ledger.get(id);
  if (!check?.fault) throw new Refusal(`"${title}" has no failed checks.`);
  if (origin.audience?.role === 'sender')
    throw new Refusal(
      `The log may show your unfinished work, and "${title}" reports to ${origin.audience.identity}. Follow up in your own words instead.`,
    );
  const others = check.runs.length > 1 ? ' and with other proposals' : '';
  const text = [
    `The checks failed on your changes, merged with my present files${others}, which may be newer than your copy. Fix the cause, without weakening the checks. If it is not in your changes, say so and change nothing.`,
    quoted('command', check.command),
    check.fault,
    quoted('end_of_output', await tailOf(check.log)),
  ].join('\n\n');
  return messageRun(controls, id, { text });
}
