import { join, relative } from 'node:path';
import { isInside, upToRepositoryRoot } from '../files/paths.ts';
import type { Repository } from '../git/repository.ts';
import { type Snapshot, type SnapshotOptions, takeSnapshot } from '../git/snapshot.ts';
import { readClaudeRules } from '../permissions/claude-settings.ts';
import { parseRules } from '../permissions/parse.ts';
import { absolutePattern } from '../permissions/path-patterns.ts';
import { isOfRule, pathJudge } from '../permissions/paths.ts';
import { joinRules, type Rules, strictest } from '../permissions/rules.ts';
import type { Choices } from '../session/choices.ts';
import type { Platform } from '../session/platform.ts';

/** Allow rules that came with a repository, and count only once the user has agreed to them. */
interface Offer {
  source: string;
  rules: Rules;
  accept(): void;
}

/** The permission rules that hold now, from Offshoot's settings and from Claude's. */
export class Rulebook {
  /** Those that the user has allowed in this window. */
  readonly hosts = new Set<string>();

  constructor(
    private readonly platform: Platform,
    private readonly choices: Choices,
    /** Where the agents' notes are, which only the memory tools may reach. */
    private readonly memoryDirs: () => string[],
  ) {}

  /**
   * The folders whose rules bear on `path`, and from which their relative ones start: each workspace folder that holds
   * it, the innermost first, and their repositories' roots. Only the first one's can allow.
   */
  projectsOf(path: string): [string, ...string[]] {
    const [first = this.platform.folders()[0] ?? path, ...rest] = this.projects().filter((folder) =>
      isInside(folder, path),
    );
    return [first, ...rest];
  }

  projects(): string[] {
    const folders = this.platform.folders().toSorted((a, b) => b.length - a.length);
    return [...new Set([...folders, ...folders.flatMap((folder) => upToRepositoryRoot(folder).slice(-1))])];
  }

  async rulesFor(project: string): Promise<{ rules: Rules; offers: Offer[] }> {
    const { home, warn } = this.platform;
    const set = this.platform.permissionSettings(project);
    const claude = await readClaudeRules([project], home);
    const workspace = { source: 'the workspace settings', base: project };
    const user = parseRules(set.user, { source: 'your settings', base: project });
    const narrowing = parseRules({ ...set.repository, allow: [] }, workspace);
    const widening = parseRules({ allow: set.repository.allow }, workspace);
    for (const { problems } of [claude, user, narrowing, widening]) for (const problem of problems) warn(problem);

    const offered = [...claude.needConsent, { file: workspace.source, allow: widening.rules }].flatMap(
      ({ file, allow }) => {
        const about = (text: string): string[] => ['allow', project, file, text];
        const part = (agreed: boolean): Rules => ({
          ...allow,
          allow: allow.allow.filter(({ text }) => !!this.choices.get(about(text)) === agreed),
        });
        const [agreed, rules] = [part(true), part(false)];
        const accept = (): void => {
          for (const { text } of rules.allow) this.choices.set(about(text), 'yes');
        };
        return { agreed, offer: { source: file, rules, accept } };
      },
    );
    return {
      rules: joinRules(
        this.#memoryRules(project),
        user.rules,
        narrowing.rules,
        claude.trusted,
        ...offered.map(({ agreed }) => agreed),
      ),
      offers: offered.map(({ offer }) => offer).filter(({ rules }) => rules.allow.length > 0),
    };
  }

  #memoryRules(project: string): Rules {
    const deny = this.memoryDirs().flatMap((folder) =>
      ['Read', 'Edit'].map((tool) => `${tool}(${absolutePattern(folder)})`),
    );
    return parseRules({ deny }, { source: 'Offshoot (notes are for the Memory tools)', base: project }).rules;
  }

  /** Tells which of a folder's files an agent may not read unasked. `copy` is where they lie, if not in `folder`. */
  async guardIn(folder: string, copy = folder): Promise<(path: string) => 'ask' | 'deny' | undefined> {
    const { home } = this.platform;
    const [fallback] = this.projectsOf(folder);
    const near = this.projects().filter((each) => isInside(each, folder) || isInside(folder, each));
    const judges = await Promise.all(
      (near.length > 0 ? near : [fallback]).map(async (project) => ({
        project,
        judge: pathJudge((await this.rulesFor(project)).rules, { project, home }),
      })),
    );
    return (path) => {
      const real = folder === copy ? path : join(folder, relative(copy, path));
      const holders = judges.length > 1 ? judges.filter(({ project }) => isInside(project, real)) : judges;
      const rulings = (holders.length > 0 ? holders : judges).map(({ judge }) =>
        judge('read', { given: real, real, copy: path }),
      );
      const verdict = strictest(rulings[0], ...rulings.slice(1).filter(isOfRule))?.verdict;
      return verdict === 'allow' ? undefined : verdict;
    };
  }

  /** What the user sees, less what they have not staged of files that agents may not read: git would show that to any. */
  async snapshotOf(repository: Repository, options: Omit<SnapshotOptions, 'isWithheld'> = {}): Promise<Snapshot> {
    const guard = await this.guardIn(repository.root);
    return takeSnapshot(repository, this.platform.store, { ...options, isWithheld: (path) => !!guard(path) });
  }
}
