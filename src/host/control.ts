import type { Budget } from '../agent/budget.ts';
import { MessageText } from '../context-engine/task.ts';
import { type Caller, rootCaller } from '../subagents/caller.ts';
import type { Launch, Supervisor } from '../subagents/supervisor.ts';
import { checked } from '../tools/define.ts';

export interface RunMessage {
  /** Without one, the run carries on with its task. */
  text?: string;
  budget?: Budget;
  /** By default the user, whose conversation hears of the result without answering it. */
  caller?: Caller;
  signal?: AbortSignal;
}

/** Steers a run that is working, or follows up with one that has ended. Only a follow-up has a result to wait for. */
export async function messageRun(
  { supervisor }: { supervisor: Supervisor },
  id: string,
  message: RunMessage,
): Promise<Launch | undefined> {
  const text = checked(MessageText.optional(), message.text, 'message');
  if (text && supervisor.steer(id, text)) return undefined;
  const caller = message.caller ?? rootCaller(supervisor.parts.platform.settings(), { mail: 'quiet' });
  return supervisor.resume(id, { ...message, text, caller });
}
