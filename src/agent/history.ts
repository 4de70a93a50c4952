import { estimateTokens } from './budget.ts';
import type { InputEvent, TranscriptEvent } from './events.ts';
import {
  callsOf,
  isThinking,
  type Message,
  type Prompt,
  type ReplyBlock,
  type ToolResultBlock,
  type UserBlock,
} from './messages.ts';

/** What the model has been shown. After any event, `messages` is a history that the API accepts. */
export interface History extends Prompt {
  /** The size of the history at the last reply, as the service counted it. */
  contextTokens: number;
  /** What has been added since, in bytes. */
  newBytes: number;
  /** The last note on each topic. */
  standing: Map<string, string>;
  /** What the user has asked that is not yet answered. */
  asked: UserBlock[];
  isNewTurn: boolean;
  compactions: number;
}

/** As much as the largest picture costs, in the bytes of as many tokens. */
const IMAGE_BYTES = 15_000;
/** What a button says for the user. It takes the place of nothing that they asked. */
export const CONTINUE = 'Continue.';

const INTERRUPTED = 'Interrupted before a result was recorded. Check what it did before you run it again.';

export function emptyHistory(): History {
  return {
    system: '',
    tools: [],
    messages: [],
    contextTokens: 0,
    newBytes: 0,
    standing: new Map(),
    asked: [],
    isNewTurn: true,
    compactions: 0,
  };
}

/** The size of the next request. */
export function tokensOf({ contextTokens, newBytes }: History): number {
  return contextTokens + estimateTokens(newBytes);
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
      const blocks = blocksOf(event);
      if (last?.role === 'user') last.content.push(...blocks);
      else messages.push({ role: 'user', content: blocks });
      history.newBytes += sizeOfBlocks(blocks);
      if (event.topic) history.standing.set(event.topic, event.text);
      else if (event.from === 'user' && event.text !== CONTINUE)
        [history.asked, history.isNewTurn] = [[...(history.isNewTurn ? [] : history.asked), ...blocks], false];
      break;
    }
    case 'compacted': {
      const content = [...keptBlocks(history), textBlock(summaryNote(event.summary, history.asked.length > 0))];
      history.messages = [{ role: 'user', content }];
      history.contextTokens = 0;
      history.newBytes = sizeOf([history.system, history.tools]) + sizeOfBlocks(content);
      history.compactions++;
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
      history.isNewTurn = true;
      break;
    case 'turn_ended':
      if (event.ending.status === 'completed') history.asked = [];
      break;
  }
}

/** What a compaction leaves word for word. */
export function keptBlocks({ standing, asked }: History): UserBlock[] {
  return [...[...standing.values()].map(textBlock), ...asked];
}

function summaryNote(summary: string, followsMessage: boolean): string {
  const lead = followsMessage
    ? "Above is the user's latest message. The rest of the conversation, with any work on that message, has been replaced by your own summary. Carry on from where it ends."
    : 'The conversation so far has been replaced by your own summary. Go on from where it ends.';
  return `${lead} Read a file again before you change it.\n<summary>\n${summary}\n</summary>`;
}

function textBlock(text: string): UserBlock {
  return { type: 'text', text: text.toWellFormed() };
}

function blocksOf({ text, attachments = [], images = [] }: InputEvent): UserBlock[] {
  return [
    ...images.map(
      ({ mediaType, data }): UserBlock => ({ type: 'image', source: { type: 'base64', media_type: mediaType, data } }),
    ),
    ...attachments.map((each) =>
      textBlock(
        `<attached name=${JSON.stringify(each.label)}>\n${each.text.replaceAll('</attached>', '<\\/attached>')}\n</attached>`,
      ),
    ),
    ...(text.trim() === '' ? [] : [textBlock(text)]),
  ];
}

export function sizeOfBlocks(blocks: UserBlock[]): number {
  return blocks.reduce((sum, block) => sum + (block.type === 'image' ? IMAGE_BYTES : sizeOf(block)), 0);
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
