import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import { estimateTokens } from '../agent/budget.ts';
import { t } from '../agent/l10n.ts';
import { callsOf, type Message, type Prompt, type ToolCall, textOf } from '../agent/messages.ts';
import { codeOf, messageOf } from '../agent/refusal.ts';
import type { Attempt, ModelFault, ModelRequest } from '../models/model.ts';
import { wellFormed } from '../models/well-formed.ts';
import { untilAborted } from '../session/abort.ts';

/** The editor gives no figures, so the bill is estimated. */
const UNCOUNTED = { input: 0, cacheWrite: 0, cacheRead: 0, output: 0 };
const NO_PICTURE = '[A picture was left out here, as this model cannot be sent one. Tell the user if it matters.]';

/** Sends one request through `vscode.lm`. */
export async function sendToEditor(chat: vscode.LanguageModelChat, request: ModelRequest): Promise<Attempt> {
  const { prompt, signal } = request;
  const cancellation = new vscode.CancellationTokenSource();
  const calls: ToolCall[] = [];
  let [text, bytes] = ['', 0];
  const said = (): Attempt['blocks'] => (text ? [{ type: 'text', text: text.toWellFormed() }] : []);
  const read = async (): Promise<string> => {
    const options = {
      justification: t('Offshoot sends this model your messages, and the code that its agents read.'),
      tools: prompt.tools.map(({ name, description, input_schema }) => ({
        name,
        description,
        inputSchema: input_schema,
      })),
    };
    const { stream } = await chat.sendRequest(messagesOf(prompt), options, cancellation.token);
    const ids = new Set(
      prompt.messages.flatMap((each) => (each.role === 'assistant' ? callsOf(each.content).map(({ id }) => id) : [])),
    );
    for await (const part of stream) {
      signal.throwIfAborted();
      if (part instanceof vscode.LanguageModelToolCallPart) calls.push(callOf(part, ids));
      if (!(part instanceof vscode.LanguageModelTextPart)) continue;
      text += part.value;
      bytes += Buffer.byteLength(part.value);
      request.onDelta('text', part.value);
      // The request cannot carry a limit, so it is kept here.
      if (estimateTokens(bytes) > request.maxOutputTokens) return 'max_tokens';
    }
    return calls.length > 0 ? 'tool_use' : 'end_turn';
  };
  try {
    signal.throwIfAborted();
    // Neither a provider nor the editor's question about consent has to heed a cancellation.
    const stopReason = await untilAborted(read(), signal);
    return { blocks: [...said(), ...calls], usage: UNCOUNTED, stopReason };
  } catch (error) {
    return {
      blocks: said(),
      usage: text || calls.length > 0 ? UNCOUNTED : undefined,
      fault: faultOf(error, chat.name),
    };
  } finally {
    cancellation.cancel();
    cancellation.dispose();
  }
}

/** There is no system role, and no part for thinking or for a picture. */
function messagesOf({ system, messages }: Prompt): vscode.LanguageModelChatMessage[] {
  return [vscode.LanguageModelChatMessage.User(system), ...messages.flatMap(messageFor)];
}

function messageFor(message: Message): vscode.LanguageModelChatMessage[] {
  const { LanguageModelChatMessage: Chat, LanguageModelTextPart: Text } = vscode;
  if (message.role === 'assistant') {
    const text = textOf(message.content);
    const calls = callsOf(message.content).map(
      ({ id, name, input }) => new vscode.LanguageModelToolCallPart(id, name, input as object),
    );
    return [Chat.Assistant([...(text ? [new Text(text)] : []), ...calls])];
  }
  const results = message.content
    .filter((block) => block.type === 'tool_result')
    .map(
      ({ tool_use_id, content, is_error }) =>
        new vscode.LanguageModelToolResultPart(tool_use_id, [new Text(is_error ? `Error: ${content}` : content)]),
    );
  const text = message.content
    .flatMap((block) => (block.type === 'text' ? block.text : block.type === 'image' ? NO_PICTURE : []))
    .join('\n\n');
  // Many services have a role of its own for results, so these share a message with nothing else.
  return [...(results.length > 0 ? [Chat.User(results)] : []), ...(text ? [Chat.User(text)] : [])];
}

/** Some providers number each reply's calls from 0, and the history has to suit any model that comes later. */
function callOf({ callId, name, input }: vscode.LanguageModelToolCallPart, taken: Set<string>): ToolCall {
  const id = /^[\w-]+$/.test(callId) && !taken.has(callId) ? callId : `call_${randomUUID().replaceAll('-', '')}`;
  taken.add(id);
  return { type: 'tool_use', id, name, input: wellFormed(input ?? {}) };
}

const PASSING =
  /rate.?limit|too many requests|overloaded|timed? ?out|network|fetch failed|ECONN|\b(429|50[0234]|529)\b/i;
const TOO_LONG = /too long|token limit|too many tokens|context.(length|window|size)|exceeds.*tokens/i;

/** Only three faults have a code. The rest are told apart by the provider's words. */
function faultOf(error: unknown, model: string): ModelFault {
  const said = messageOf(error).slice(0, 500);
  const code = codeOf(error);
  const fatal = (reason: string): ModelFault => ({ kind: 'fatal', reason, fix: 'model' });
  if (code === 'NoPermissions')
    return fatal(t('Offshoot is not allowed to use {0}. Try again and allow it, or pick another model.', model));
  if (code === 'NotFound') return missingModel(model);
  if (code === 'Blocked' || /quota/i.test(said))
    return fatal(t('{0} is blocked, or its quota is used up. Wait, or pick another model. It says: {1}', model, said));
  if (TOO_LONG.test(said) && !/rate.?limit/i.test(said))
    return {
      kind: 'too-long',
      reason: t('This conversation is too long for {0} ({1}).', model, said),
      fix: 'new-chat',
    };
  const reason = t('{0} could not answer: {1}', model, said);
  return PASSING.test(said) ? { kind: 'transient', reason } : fatal(reason);
}

export function missingModel(model: string): ModelFault {
  const reason = t('The editor has no model {0} now. Sign in to its provider, or pick another model.', model);
  return { kind: 'fatal', reason, fix: 'model' };
}
