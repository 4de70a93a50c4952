import { reject } from './errors.js';
import { digest } from './prompt.js';

// A signature carries all that is needed to check it, so a history stays valid on another stand-in.
// It records the prompt without its thinking, and apart from that the thinking that came before: how many
// blocks, and which was last. That lets blocks go from either end, but not from the middle, and never come back.

function sign(text, claims) {
  const payload = Buffer.from(JSON.stringify(claims)).toString('base64url');
  return `${payload}.${digest(payload, text)}`;
}

function readClaims({ thinking, signature }) {
  const [payload, seal] = signature.split('.');
  return seal === digest(payload, thinking) ? JSON.parse(Buffer.from(payload, 'base64url').toString()) : undefined;
}

/** Checks every thinking block. Returns the positions that the model reads, and a signer for the reply. */
export function bindThinking(positions, { dropMismatches }) {
  const kept = [];
  const seen = { prefix: '', count: 0, previous: '' };
  for (const position of positions) {
    if (position.block.type !== 'thinking') {
      seen.prefix = digest(seen.prefix, position.hash);
      kept.push(position);
      continue;
    }
    const invalid = `${position.path}: Invalid \`signature\` in \`thinking\` block.`;
    const claims = readClaims(position.block) ?? reject(invalid);
    const follows = seen.count === 0 || (claims.previous === seen.previous && claims.count >= seen.count);
    if (claims.prefix === seen.prefix && follows) {
      seen.count += 1;
      seen.previous = position.hash;
      kept.push({ ...position, tokens: claims.tokens });
    } else if (!dropMismatches) {
      reject(`${invalid} The block is bound to a different conversation.`);
    }
  }
  return { positions: kept, sign: (text, tokens) => sign(text, { ...seen, tokens }) };
}
