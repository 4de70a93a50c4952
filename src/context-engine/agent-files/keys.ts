/** Fields that narrow what an agent may do. Every occurrence of one counts, so the strictest wins. */
const LIMIT_KEYS = [
  'tools',
  'disallowedTools',
  'agents',
  'readonly',
  'permissionMode',
  'hooks',
  'maxTurns',
  'disable-model-invocation',
  'infer',
  'user-invocable',
  'hidden',
  'disable',
  'permission',
] as const;

const SETTING_KEYS = ['name', 'description', 'model', 'effort', 'background', 'isolation', 'extraCollections'] as const;

/** Unsupported, and the agent behaves differently for it. */
const MISSED_KEYS = ['skills', 'mcpServers', 'memory', 'initialPrompt', 'model-policy', 'temperature'] as const;

/** Unsupported, and only of use to another product's interface. */
const COSMETIC_KEYS = ['color', 'argument-hint', 'handoffs', 'target', 'mode', 'metadata'] as const;

export type LimitKey = (typeof LIMIT_KEYS)[number];
export type Key = LimitKey | (typeof SETTING_KEYS | typeof MISSED_KEYS | typeof COSMETIC_KEYS)[number];

const KEYS = new Map<string, Key>([
  ...[...LIMIT_KEYS, ...SETTING_KEYS, ...MISSED_KEYS, ...COSMETIC_KEYS].map((key) => [foldKey(key), key] as const),
  ['tool', 'tools'],
  ['allowedtools', 'tools'],
  ['maxiterations', 'maxTurns'],
  ['userinvokable', 'user-invocable'],
  ['permissions', 'permission'],
  ['reasoningeffort', 'effort'],
  ['isbackground', 'background'],
]);

/** A denial under a guessed or misspelt name is still a denial. */
const DENIAL = /^(dis[a-z]*|den[a-z]+|blocked|excluded?|forbidden)tools?$/;

/** The setting's name, or a start of it whose rest is in maps inside. */
const GRANTS = /^(offshoot|(offshoot)?memorysearch(qmd(extracollections)?)?)$/;

/** Letter case, hyphens and underscores do not tell keys apart. */
export function foldKey(spelling: string): string {
  return spelling.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}

export function keyOf(spelling: string): Key | undefined {
  const folded = foldKey(spelling);
  if (GRANTS.test(folded)) return 'extraCollections';
  return KEYS.get(folded) ?? (DENIAL.test(folded) ? 'disallowedTools' : undefined);
}

export function isLimit(key: Key | undefined): key is LimitKey {
  return LIMIT_KEYS.some((limit) => limit === key);
}

export function isMissed(key: Key | undefined): boolean {
  return MISSED_KEYS.some((missed) => missed === key);
}
