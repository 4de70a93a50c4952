import type { TranscriptEvent } from './events.ts';
import { callsOf, isThinking, type Message, type Prompt, type ReplyBlock, type ToolResultBlock } from './messages.ts';

/** What the model has been shown. After any event, `messages` is a history that the API accepts. */
export interface History extends Prompt {
  /** The size of the history at the last reply, as the service counted it. */
  contextTokens: number;
  /** What has been added since, in bytes. */
  newBytes: number;
}

const INTERRUPTED = 'Interrupted before a result was recorded. Check what it did before you run it again.';

export function emptyHistory(): History {
  return { system: '', tools: [], messages: [], contextTokens: 0, newBytes: 0 };
}

export function applyToHistory(history: History, event: TranscriptEvent): void {
  const { messages } = history;
  const last = messages.at(-1);
  switch (event.type) {
    case 'opened':
      history.system = event.system.toWellFormed();
      history.tools = event.tools;
      history.newBytes += sizeOf(event);
      break;
    case 'input': {
      const block = { type: 'text', text: event.text.toWellFormed() } as const;
      if (last?.role === 'user') last.content.push(block);
      else messages.push({ role: 'user', content: [block] });
      history.newBytes += sizeOf(block);
      break;
    }
    case 'reply':
      messages.push(...exchange(event.blocks));
      break;
    case 'tool_result': {
      if (last?.role !== 'user') break;
      const at = last.content.findIndex((block) => block.type === 'tool_result' && block.tool_use_id === event.callId);
      const block = resultBlock(event.callId, event.text, event.isError);
      if (at >= 0) last.content[at] = block;
      history.newBytes += sizeOf(block);
      break;
    }
    case 'charged':
      Object.assign(history, { contextTokens: event.contextTokens, newBytes: 0 });
      break;
    case 'thinking_dropped':
      for (const message of messages) {
        if (message.role === 'assistant') message.content = message.content.filter((block) => !isThinking(block));
      }
      break;
    case 'turn_started':
    case 'turn_ended':
      break;
  }
}

/** A reply, and a stand-in answer to each of its calls, so that no crash or Stop can leave one unanswered. */
function exchange(blocks: ReplyBlock[]): Message[] {
  const content = blocks.filter((block) => block.type !== 'text' || block.text.trim() !== '');
  content.length = content.findLastIndex((block) => !isThinking(block)) + 1;
  if (content.length === 0) return [];
  const results = callsOf(content).map(({ id }) => resultBlock(id, INTERRUPTED, true));
  const reply: Message = { role: 'assistant', content };
  return results.length > 0 ? [reply, { role: 'user', content: results }] : [reply];
}

function resultBlock(callId: string, text: string, isError?: boolean): ToolResultBlock {
  const content = text.trim() === '' ? '(no output)' : text.toWellFormed();
  return { type: 'tool_result', tool_use_id: callId, content, ...(isError && { is_error: true }) };
}

export function sizeOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}
