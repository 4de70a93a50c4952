import * as z from 'zod';
import { Image, ReplyBlock, ToolSpec } from './messages.ts';

export const Status = z.enum(['completed', 'out_of_budget', 'cancelled', 'failed']);
export type Status = z.infer<typeof Status>;

/** How a turn ended. `reason` is a sentence for the user; `fix` names a button that helps. */
export const Ending = z.object({
  status: Status,
  reason: z.string().optional(),
  fix: z.enum(['key', 'model', 'settings', 'new-chat']).optional(),
  /** Its process or its window ended under it. */
  interrupted: z.boolean().optional(),
});
export type Ending = z.infer<typeof Ending>;

/** What one request used. `tokens` counts each token once; `costUsd` is absent where no price is known. */
export const Charge = z.object({ tokens: z.number(), costUsd: z.number().optional() });
export type Charge = z.infer<typeof Charge>;

/** What an `@` mention or a slash command stood for when the message was sent. */
export const Attachment = z.object({ label: z.string(), text: z.string() });
export type Attachment = z.infer<typeof Attachment>;

/** Tokens as the service bills them. The three kinds of input add up to the prompt. */
export const Usage = z.object({ input: z.number(), cacheWrite: z.number(), cacheRead: z.number(), output: z.number() });
export type Usage = z.infer<typeof Usage>;

/** Text for the model from the user, from another agent, or from Offshoot itself. */
const Input = z.object({
  type: z.literal('input'),
  from: z.enum(['user', 'agent', 'offshoot']),
  text: z.string(),
  attachments: z.array(Attachment).optional(),
  images: z.array(Image).optional(),
  /** Its heading in the chat. Without one, only the user's own text is shown. */
  title: z.string().optional(),
  /** Markdown that the chat shows in full, in place of `text`. */
  shown: z.string().optional(),
  /** Names a result or a queued message that must arrive exactly once. */
  deliveryId: z.string().optional(),
  /** Marks a standing note. The last one on each topic outlives a compaction. */
  topic: z.string().optional(),
});
export type InputEvent = z.infer<typeof Input>;

const ToolResult = z.object({
  type: z.literal('tool_result'),
  callId: z.string(),
  text: z.string(),
  isError: z.boolean().optional(),
  /** For the user only: the change as a unified diff. */
  diff: z.string().optional(),
});
export type ToolResultEvent = z.infer<typeof ToolResult>;

/** What a transcript stores. The model's history and the chat are both folds over these. */
export const TranscriptEvent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('opened'), system: z.string(), tools: z.array(ToolSpec) }),
  z.object({
    type: z.literal('turn_started'),
    window: z.string(),
    /** What it is to be told once it is out of the queue, kept here in case it never gets that far. */
    brief: z.array(Input).optional(),
  }),
  Input,
  z.object({ type: z.literal('reply'), blocks: z.array(ReplyBlock), cut: z.boolean().optional() }),
  ToolResult,
  z.object({
    type: z.literal('charged'),
    charge: Charge,
    /** The size of the history, as the service counted it, once this request's reply is part of it. */
    contextTokens: z.number(),
    usage: Usage.optional(),
  }),
  z.object({ type: z.literal('thinking_dropped') }),
  /** From here on, the model is shown `summary` in place of all that came before. */
  z.object({ type: z.literal('compacted'), summary: z.string() }),
  /** Takes back the user's message number `to`, from 0, and all after it. Views are given what is left instead. */
  z.object({ type: z.literal('rewound'), to: z.number() }),
  z.object({ type: z.literal('planning'), on: z.boolean() }),
  /** A message that waits until it is withdrawn, or arrives as an input with this id as its `deliveryId`. */
  z.object({ type: z.literal('queued'), id: z.string(), input: Input }),
  z.object({ type: z.literal('withdrawn'), id: z.string() }),
  /** The main agent is about to change the user's files, as this receipt says. */
  z.object({ type: z.literal('wrote'), receipt: z.string().regex(/^\w+$/) }),
  z.object({ type: z.literal('turn_ended'), ending: Ending }),
]);
export type TranscriptEvent = z.infer<typeof TranscriptEvent>;

/** Shown as it happens and never stored. */
export type LiveEvent =
  | { type: 'delta'; kind: 'text' | 'thinking'; text: string }
  | { type: 'retrying'; reason: string; attempt: number; waitMs: number }
  | { type: 'compacting' }
  | { type: 'tool_started'; callId: string };

/** What the loop itself reports. */
export type LoopEvent = InputEvent | ToolResultEvent | Extract<LiveEvent, { type: 'tool_started' }>;
