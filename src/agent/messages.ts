import * as z from 'zod';

// The shapes of the Messages API, cut down to what Offshoot sends and stores.

const Text = z.object({ type: z.literal('text'), text: z.string() });
const ToolCall = z.object({ type: z.literal('tool_use'), id: z.string(), name: z.string(), input: z.unknown() });

export const ReplyBlock = z.discriminatedUnion('type', [
  Text,
  ToolCall,
  z.object({ type: z.literal('thinking'), thinking: z.string(), signature: z.string() }),
  z.object({ type: z.literal('redacted_thinking'), data: z.string() }),
]);

export const Image = z.object({
  mediaType: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']),
  /** Base64. */
  data: z.string(),
});

export const ToolSpec = z.object({
  name: z.string(),
  description: z.string(),
  input_schema: z.record(z.string(), z.unknown()),
});

export type Image = z.infer<typeof Image>;
export type ToolCall = z.infer<typeof ToolCall>;
export type ReplyBlock = z.infer<typeof ReplyBlock>;
export type ToolSpec = z.infer<typeof ToolSpec>;

export interface ToolResultBlock {
  type: 'tool_result';
  tool_use_id: string;
  content: string;
  is_error?: true;
}

export interface ImageBlock {
  type: 'image';
  source: { type: 'base64'; media_type: Image['mediaType']; data: string };
}

export type UserBlock = z.infer<typeof Text> | ImageBlock | ToolResultBlock;
export type Message = { role: 'user'; content: UserBlock[] } | { role: 'assistant'; content: ReplyBlock[] };

/** Everything that a model is shown. */
export interface Prompt {
  system: string;
  tools: ToolSpec[];
  messages: Message[];
}

export function textOf(blocks: ReplyBlock[]): string {
  return blocks.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n\n');
}

export function callsOf(blocks: ReplyBlock[]): ToolCall[] {
  return blocks.filter((block) => block.type === 'tool_use');
}

export function isThinking(block: ReplyBlock): boolean {
  return block.type === 'thinking' || block.type === 'redacted_thinking';
}
