import { reject } from './errors.js';

/** Merges consecutive messages of one role, as the service does. Paths still point into the request as sent. */
export function mergeTurns(messages) {
  const turns = [];
  messages.forEach(({ role, content }, m) => {
    if (turns.at(-1)?.role !== role) turns.push({ role, path: `messages.${m}`, items: [] });
    for (const [c, block] of content.entries()) turns.at(-1).items.push({ block, path: `messages.${m}.content.${c}` });
  });
  return turns;
}

export function checkHistory(turns, tools, model) {
  if (new Set(tools.map((tool) => tool.name)).size < tools.length) reject('tools: Tool names must be unique.');
  checkRoles(turns, model);
  checkToolCalls(turns, { asyncTools: tools.some((tool) => tool.type === 'wait_20261101') });
}

function checkRoles(turns, model) {
  for (const [i, { role, path, items }] of turns.entries()) {
    if (role === 'assistant' && items.at(-1).block.type === 'thinking') {
      reject(`${path}: The final block in an assistant message cannot be \`thinking\`.`);
    }
    if (role !== 'system') continue;
    if (!model.systemMessages) reject(`${path}: role "system" is not supported for this model`);
    if (turns[i - 1]?.role !== 'user' || turns[i + 1]?.role === 'user') {
      reject(`${path}: a system message must follow a user turn, and be last or precede an assistant turn`);
    }
  }
  if (turns.at(-1).role === 'assistant' && !model.prefill) {
    reject('This model does not support assistant message prefill. The conversation must end with a user message.');
  }
}

function checkToolCalls(turns, { asyncTools }) {
  const seen = new Set();
  const unanswered = new Set();
  const running = new Set();
  const requireAnswers = (turn) => {
    if (unanswered.size === 0) return;
    const ids = [...unanswered].join(', ');
    reject(`${turn.path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${ids}.`);
  };

  for (const [i, turn] of turns.entries()) {
    for (const { block, path } of turn.items) {
      if (block.type === 'tool_use') {
        if (seen.has(block.id)) reject(`${path}: \`tool_use\` ids must be unique`);
        seen.add(block.id);
        unanswered.add(block.id);
      } else if (block.type === 'tool_result') {
        const id = block.tool_use_id;
        if (!unanswered.delete(id) && !running.delete(id)) {
          reject(`${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}.`);
        }
        checkResult(block, path, asyncTools);
        if (block.status === 'running') running.add(id);
      } else if (turn.role !== 'assistant') {
        requireAnswers(turns[i - 1]);
      }
    }
    if (turn.role !== 'assistant') requireAnswers(turns[i - 1]);
  }
  requireAnswers(turns.at(-1));
}

function checkResult(block, path, asyncTools) {
  if (block.is_error && block.content.length === 0) reject(`${path}: content cannot be empty if \`is_error\` is true`);
  if (block.status && block.is_error !== undefined) reject(`${path}: \`status\` and \`is_error\` are exclusive`);
  if (block.status === 'running' && !asyncTools) reject(`${path}: a running result needs the \`wait\` tool`);
}
