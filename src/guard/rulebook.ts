import { join, relative } from 'node:path';
import { isInside } from '../files/paths.ts';
import type { Repository } from '../git/repository.ts';
import { type Snapshot, takeSnapshot } from '../git/snapshot.ts';
import { readClaudeRules } from '../permissions/claude-settings.ts';
import { parseRules } from '../permissions/parse.ts';
import { pathJudge } from '../permissions/paths.ts';
import { joinRules, type Rules } from '../permissions/rules.ts';
import type { Choices } from '../session/choices.ts';
import type { Platform } from '../session/platform.ts';

/** Allow rules that came with a repository, and count only once the user has agreed to them. */
export interface Offer {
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
  ) {}

  /** The workspace folder from which relative rules about `path` start. */
  projectOf(path: string): string {
    const folders = this.platform.folders();
    return folders.find((folder) => isInside(folder, path)) ?? folders[0] ?? path;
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
      rules: joinRules(user.rules, narrowing.rules, claude.trusted, ...offered.map(({ agreed }) => agreed)),
      offers: offered.map(({ offer }) => offer).filter(({ rules }) => rules.allow.length > 0),
    };
  }

  /** Tells which of a folder's files an agent may not read unasked. `copy` is where they lie, if not in `folder`. */
  async guardIn(folder: string, copy = folder): Promise<(path: string) => 'ask' | 'deny' | undefined> {
    const project = this.projectOf(folder);
    const judge = pathJudge((await this.rulesFor(project)).rules, { project, home: this.platform.home });
    return (path) => {
      const real = join(folder, relative(copy, path));
      const verdict = judge('read', { given: real, real, copy: path })?.verdict;
      return verdict === 'allow' ? undefined : verdict;
    };
  }

  /** What the user sees, less what they have not staged of files that agents may not read: git would show that to any. */
  async snapshotOf(repository: Repository, { keepLinks = false } = {}): Promise<Snapshot> {
    const guard = await this.guardIn(repository.root);
    return takeSnapshot(repository, this.platform.store, { keepLinks, isWithheld: (path) => !!guard(path) });
  }
}
