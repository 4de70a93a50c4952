import type { FrontMatter } from '../agent-files/front-matter.ts';
import type { AgentProblem } from '../agent-files/problems.ts';
import type { EncodingOf } from '../plain-text.ts';

/** Asked with a real path. `import-outside` means that the project leads to a file that is not its own. */
export type MayRead = (path: string, why: 'own' | 'import-outside') => Promise<boolean>;

export interface ReaderOptions {
  home: string;
  encodingOf: EncodingOf;
  /** Told of a fault at each call that meets it. */
  warn(message: string): void;
}

/** A line of dashes with prose after it is only a rule. */
const FRONT_MATTER = /^\s*-{3,}[ \t]*(#.*)?\n([ \t]*(#.*)?\n){0,50}[ \t]*(["']?[\w.-]+["']?[ \t]*[:：=]|-{3})/;

/** Loads the YAML reader only for a text that needs it. */
export async function splitFrontMatter(
  file: string,
  text: string,
  extraKeys: string[],
): Promise<FrontMatter | AgentProblem> {
  const whole = { fields: [], body: text.trim() };
  if (!FRONT_MATTER.test(text)) return whole;
  const { tryFrontMatter } = await import('../agent-files/index.ts');
  return tryFrontMatter(file, text, extraKeys) ?? whole;
}

export function describeProblem({ file, line, message }: AgentProblem): string {
  return `${file}:${line}: ${message}`;
}
