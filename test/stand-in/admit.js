import { findBreakpoints } from './cache.js';
import { reject } from './errors.js';
import { checkHistory, mergeTurns } from './history.js';
import { checkParameters, findModel } from './models.js';
import { layOut } from './prompt.js';
import { checkShape } from './shape.js';
import { bindThinking } from './thinking.js';

const API_VERSION = '2026-10-21';

/** Applies every rule to a request. Throws a `Rejection`, or returns the prompt as the model would read it. */
export function admit(json, headers, gateway) {
  if (headers['anthropic-version'] !== API_VERSION) reject(`anthropic-version: must be ${API_VERSION}`);
  const body = checkShape(json, headers);
  const model = findModel(body.model, gateway);
  checkParameters(body, model);
  const turns = mergeTurns(body.messages);
  checkHistory(turns, body.tools, model);
  const { positions, sign } = bindThinking(layOut(body, turns), {
    dropMismatches: body.thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block',
  });
  const breakpoints = findBreakpoints(body, positions);
  const tokens = positions.reduce((sum, position) => sum + position.tokens, 0);
  if (tokens > model.contextTokens) reject(`prompt is too long: ${tokens} tokens > ${model.contextTokens} maximum`);
  return { body, model, turns, positions, breakpoints, sign };
}

/** The parts of a prompt that scripts usually branch on. */
export function summarize({ body, turns }) {
  const textOf = (blocks) => blocks.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
  const userTurns = turns.filter(({ role }) => role === 'user').map(({ items }) => items.map(({ block }) => block));
  const last = userTurns.at(-1) ?? [];
  return {
    system: textOf(body.system),
    tools: body.tools.map((tool) => tool.name),
    first: textOf(body.messages.find(({ role }) => role === 'user')?.content ?? []),
    last: textOf(last),
    results: last
      .filter((block) => block.type === 'tool_result')
      .map((block) => ({ text: textOf(block.content), isError: block.is_error === true })),
    turn: body.messages.filter(({ role }) => role === 'assistant').length,
  };
}
