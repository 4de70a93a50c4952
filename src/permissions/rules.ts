/** `mcp` stands for the tools of MCP servers, which rules name one by one. */
export const TOOLS = [
  'Bash',
  'Unsandboxed',
  'Read',
  'Grep',
  'Glob',
  'Edit',
  'Write',
  'WebFetch',
  'Agent',
  'mcp',
] as const;
export type RuleTool = (typeof TOOLS)[number];

export interface Rule {
  /** As it was written. */
  text: string;
  /** The file or setting that it came from, for messages. */
  source: string;
  /** The folder at which its `/x` paths start. */
  base: string;
  tool: RuleTool;
  /** A command, path, host, agent or MCP pattern. Without one, the rule covers every use of the tool. */
  pattern?: string;
  /** The input field that `pattern` is about, in `Tool(param:value)`. */
  param?: string;
  /** It stands in for a deny or ask rule that could not be understood. */
  unclear?: true;
}

/** In the order in which they are tried. */
export const VERDICTS = ['deny', 'ask', 'allow'] as const;
export type RuleVerdict = (typeof VERDICTS)[number];

export type Rules = Record<RuleVerdict, Rule[]>;

export interface Ruling {
  verdict: RuleVerdict;
  rule: string;
  source: string;
}

export function joinRules(...all: Rules[]): Rules {
  const list = (verdict: RuleVerdict): Rule[] => all.flatMap((rules) => rules[verdict]);
  return { deny: list('deny'), ask: list('ask'), allow: list('allow') };
}

/** Those of the list that are about what the tools work on, not about a parameter. */
export function rulesFor(list: Rule[], ...tools: RuleTool[]): Rule[] {
  return list.filter((rule) => tools.includes(rule.tool) && rule.param === undefined);
}

export function rulingOf(verdict: RuleVerdict, rule: Rule | undefined): Ruling | undefined {
  return rule && { verdict, rule: rule.text, source: rule.source };
}

/** Deny before ask before allow. */
export function strictest(...rulings: (Ruling | undefined)[]): Ruling | undefined {
  return VERDICTS.map((verdict) => rulings.find((ruling) => ruling?.verdict === verdict)).find(Boolean);
}
