import { join, relative, resolve, sep } from 'node:path';
import { t } from '../agent/l10n.ts';
import type { Action, Verdict } from '../agent/tool.ts';
import { giveWay } from '../agent/turns.ts';
import { isInside } from '../files/paths.ts';
import { normalHost } from '../permissions/names.ts';
import { joinRules } from '../permissions/rules.ts';
import { type Subject, suggestRules } from '../permissions/suggest.ts';
import type { Question } from '../session/approvals.ts';
import { english } from '../session/labels.ts';
import { type Case, decide } from './decide.ts';
import type { GuardParts, Post } from './post.ts';

interface Asking extends Pick<Case, 'call' | 'asked'> {
  note?: string;
  signal?: AbortSignal;
}

/** A yes to reading a host's pages does not let commands connect to it. */
function hostKey({ host, page }: Extract<Action, { kind: 'host' }>): string {
  return `${page ? 'page ' : ''}${normalHost(host)}`;
}

/** Decides on the actions of one agent, by the mode and the rules, or else by asking. */
export class Permits {
  /** An edit reads its file too, and that is asked about once. */
  readonly #read = new Set<string>();

  constructor(
    private readonly parts: GuardParts,
    private readonly post: Post,
  ) {}

  async approve(action: Action, asking: Asking = {}): Promise<Verdict> {
    const { note, signal = this.post.signal } = asking;
    const { approvals, rulebook } = this.parts;
    if (action.kind === 'mcp' && this.post.audience?.role === 'sender')
      return { allowed: false, reason: "MCP servers are for the project's owner only." };
    const settled = async (): Promise<Verdict | Pick<Question, 'note'>> => {
      const given = this.#caseOf(action, asking);
      const outer = await Promise.all(
        given.within.map(async (project) => ({ project, ...(await rulebook.rulesFor(project)) })),
      );
      const decision = await decide(given, (await rulebook.rulesFor(given.anchors.project)).rules, outer);
      if (!('ask' in decision)) return decision;
      const isAnswered =
        (action.kind === 'host' && this.post.audience?.role !== 'sender' && rulebook.hosts.has(hostKey(action))) ||
        (action.kind === 'read' && this.#read.has(action.path));
      return isAnswered ? { allowed: true } : decision;
    };
    const first = await settled();
    if ('allowed' in first) return first;
    const question: Question = {
      run: this.post.run,
      audience: this.post.audience,
      action,
      note: [first.note, note].filter(Boolean).join(' ') || undefined,
      ...(await this.#alwaysFor(this.#caseOf(action, asking))),
      reconsider: () => settled().then((now) => ('allowed' in now ? now : undefined)),
    };
    const verdict = await approvals.ask(question, signal);
    if (verdict.allowed && action.kind === 'read') this.#read.add(action.path);
    if (verdict.allowed && action.kind === 'host') {
      rulebook.hosts.add(hostKey(action));
      await approvals.reconsider();
    }
    return verdict;
  }

  /** Those of the agent's `paths` that a search must pass over: to `list` a file takes less than to `read` it. */
  async withheld(paths: string[], use: 'list' | 'read'): Promise<string[]> {
    const { site } = this.post;
    const withheld: string[] = [];
    for (const root of site.roots) {
      const guard = await this.parts.rulebook.guardIn(this.#original(root), root);
      const prefix = join(root, sep);
      for (const path of paths) {
        await giveWay();
        const verdict = path.startsWith(prefix) && guard(path);
        if (verdict === 'deny' || (verdict === 'ask' && use === 'read' && !this.#hasRead(path))) withheld.push(path);
      }
    }
    return withheld;
  }

  #hasRead(path: string): boolean {
    return [...this.#read].some((each) => resolve(this.post.site.cwd, each) === path);
  }

  /** A repository's own rules if they would allow it, since they are likely to cover what comes next. */
  async #alwaysFor(given: Case): Promise<Pick<Question, 'always' | 'remember'>> {
    const { rulebook, platform } = this.parts;
    const { rules, offers } = await rulebook.rulesFor(given.anchors.project);
    for (const offer of offers) {
      if (!('allowed' in (await decide(given, joinRules(rules, offer.rules))))) continue;
      const texts = [...new Set(offer.rules.allow.map(({ text }) => text))];
      return { always: { rules: texts, from: offer.source }, remember: async () => offer.accept() };
    }
    const isBeyondRules = given.action.kind === 'edit' && (await decide(given, rules).then((each) => 'note' in each));
    const suggested = given.subject && !isBeyondRules ? await suggestRules(rules, given.subject, given.anchors) : [];
    return suggested.length > 0
      ? { always: { rules: suggested }, remember: () => platform.saveAllowRules(suggested) }
      : {};
  }

  #caseOf(action: Action, { call, asked }: Asking): Case {
    const { platform, rulebook } = this.parts;
    const subject = this.#subjectOf(action);
    const about = subject && 'real' in subject ? subject.real : this.#original(this.post.site.cwd);
    const [project, ...within] = rulebook.projectsOf(about);
    const anchors = { project, home: platform.home };
    return {
      action,
      call,
      asked,
      subject,
      anchors,
      within,
      mode: platform.settings().permissionMode,
      inCopy: !!this.post.copy,
      t: this.post.audience ? english : t,
    };
  }

  #subjectOf(action: Action): Subject | undefined {
    const { cwd } = this.post.site;
    switch (action.kind) {
      case 'command': {
        const outside = action.sandbox === 'outside' || action.sandbox === 'missing';
        return { kind: 'command', command: action.command, cwd: this.#original(cwd), outside };
      }
      case 'read':
      case 'edit': {
        const copy = resolve(cwd, action.path);
        const paths = { given: this.#original(resolve(cwd, action.given)), real: this.#original(copy), copy };
        return { kind: action.kind === 'read' ? 'read' : 'write', ...paths };
      }
      case 'host':
      case 'mcp':
        return action;
      default:
        return undefined;
    }
  }

  /** Rules are about the user's folders, so a path in a worktree is judged as the one that it is a copy of. */
  #original(path: string): string {
    const { copy } = this.post;
    return copy && isInside(copy.worktree.root, path)
      ? join(copy.origin.root, relative(copy.worktree.root, path))
      : path;
  }
}
