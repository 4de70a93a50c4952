// An extension that gives the editor two models. It passes each request on to the stand-in at `standIn.url`, which
// checks the history and holds the script. With no URL it has no models. A reply stalls after the word "…".
const { setTimeout: sleep } = require('node:timers/promises');
const vscode = require('vscode');

const MODELS = [
  { id: 'small', name: 'Stand-in Small', maxInputTokens: 16_000 },
  { id: 'large', name: 'Stand-in Large', maxInputTokens: 128_000 },
].map((model) => ({
  ...model,
  family: model.id,
  version: '1',
  maxOutputTokens: 8192,
  capabilities: { toolCalling: true },
}));

const setting = (name) => vscode.workspace.getConfiguration('standIn').get(name);

function blockOf(part) {
  if (part instanceof vscode.LanguageModelTextPart) return { type: 'text', text: part.value };
  if (part instanceof vscode.LanguageModelToolCallPart)
    return { type: 'tool_use', id: part.callId, name: part.name, input: part.input };
  return { type: 'tool_result', tool_use_id: part.callId, content: part.content.map(blockOf) };
}

async function respond(model, [system, ...messages], { tools = [] }, progress, token) {
  const controller = new AbortController();
  token.onCancellationRequested(() => controller.abort());
  const response = await fetch(`${setting('url')}/v1/messages`, {
    method: 'POST',
    signal: controller.signal,
    headers: { authorization: `Bearer ${setting('key')}`, 'anthropic-version': '2026-10-21' },
    body: JSON.stringify({
      model: model.id,
      max_tokens: model.maxOutputTokens,
      system: system.content.map(blockOf),
      tools: tools.map(({ name, description, inputSchema }) => ({ name, description, input_schema: inputSchema })),
      messages: messages.map(({ role, content }) => ({
        role: role === vscode.LanguageModelChatMessageRole.User ? 'user' : 'assistant',
        content: content.map(blockOf),
      })),
    }),
  });
  const { content, error } = await response.json();
  if (response.status === 403) throw vscode.LanguageModelError.NoPermissions(error.message);
  if (response.status === 402) throw vscode.LanguageModelError.Blocked(error.message);
  if (error) throw new Error(error.message);
  for (const [at, { type, text, name, input }] of content.entries()) {
    // As some real providers do, it gives ids that come again in every reply.
    if (type === 'tool_use') progress.report(new vscode.LanguageModelToolCallPart(`call-${at}`, name, input));
    for (const word of text?.split(/(?<= )/) ?? []) {
      if (token.isCancellationRequested) return;
      progress.report(new vscode.LanguageModelTextPart(word));
      await sleep(word === '… ' ? 30_000 : 1, undefined, controller);
    }
  }
}

exports.activate = ({ subscriptions }) => {
  subscriptions.push(
    vscode.lm.registerLanguageModelChatProvider('stand-in', {
      provideLanguageModelChatInformation: () => (setting('url') ? MODELS : []),
      provideLanguageModelChatResponse: respond,
      provideTokenCount: async () => 1,
    }),
  );
};
