import { createHash } from 'node:crypto';
import { blockTokens, textTokens } from './tokens.js';

/** Chaining each block onto the digest before it keeps the work linear in the size of the request. */
export const digest = (...parts) => createHash('sha256').update(JSON.stringify(parts)).digest('base64url');

/** What the model sees of a block: no cache marks, and no fields that only spell out a default. */
function visible({ cache_control, citations, caller, toolset_name, is_error, content, ...rest }) {
  return { ...rest, is_error: is_error || undefined, content: content?.map(visible) };
}

/**
 * Lays the prompt out in the order that the service reads it, one position for each tool or block.
 * Thinking has no `tokens` yet: that count is in its signature.
 */
export function layOut(body, turns) {
  const position = (role, block, path, tokens) => ({
    role,
    block,
    path,
    tokens,
    hash: digest(role, visible(block)),
    mark: block.cache_control ?? block.content?.findLast((part) => part.cache_control)?.cache_control,
  });
  return [
    ...body.tools
      .filter((tool) => !tool.defer_loading)
      .map((tool) => position('tools', tool, 'tools', textTokens(JSON.stringify(visible(tool))))),
    ...body.system.map((block) => position('preamble', block, 'system', blockTokens(block))),
    ...turns.flatMap(({ role, items }) =>
      items.map(({ block, path }) => position(role, block, path, block.type === 'thinking' ? 0 : blockTokens(block))),
    ),
  ];
}
