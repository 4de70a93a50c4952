import * as z from 'zod';
import { Audience } from '../session/audience.ts';

/** Who asked for a run or a team, and so where it is shown and who is owed its result. */
export const Origin = z.object({
  conversationId: z.string().optional(),
  audience: Audience.optional(),
  /** The tool call that started it. */
  callId: z.string().optional(),
  /** The run or team above it. */
  parentId: z.string().optional(),
  /** Its place in a pipeline, from 0. */
  stage: z.number().optional(),
  /** Nobody is waiting for the result, so it is mailed to the conversation; `wake` also starts a turn for it. */
  mail: z.enum(['wake', 'quiet']).optional(),
  /** The conversation that resumed it, which is owed that result instead. */
  resumedBy: z.string().optional(),
  resumingCallId: z.string().optional(),
});
export type Origin = z.infer<typeof Origin>;

/** What is resumed stays where it was first shown. Only who is owed its result changes. */
export function laterOrigin(
  first: Origin,
  { conversationId, callId, mail, audience = first.audience }: Origin,
): Origin {
  return { ...first, mail, audience, resumedBy: conversationId, resumingCallId: callId };
}

/** Whether the call that started or resumed it is among `calls`. */
export function isFrom(calls: Set<string>, { callId = '', resumingCallId = '' }: Origin): boolean {
  return calls.has(callId) || calls.has(resumingCallId);
}

export function addresseeOf({ resumedBy, conversationId }: Origin): string | undefined {
  return resumedBy ?? conversationId;
}
