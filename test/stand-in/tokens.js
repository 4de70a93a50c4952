const BYTES_PER_TOKEN = 4;
const MEDIA_TOKENS = 1600;

export const textTokens = (text) => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

/** A block costs the same as output and as input, so a conversation's usage adds up exactly. */
export function blockTokens(block) {
  switch (block.type) {
    case 'text':
      return textTokens(block.text);
    case 'tool_use':
      return textTokens(block.name) + textTokens(JSON.stringify(block.input));
    case 'tool_result':
      return block.content.reduce((sum, part) => sum + blockTokens(part), 0);
    case 'image':
    case 'document':
      return MEDIA_TOKENS;
    default:
      throw new Error(`No token count for a ${block.type} block`);
  }
}

/** The longest run of whole characters at the start of `text` that fits in `tokens`. */
export function truncate(text, tokens) {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(tokens * BYTES_PER_TOKEN)).read);
}
