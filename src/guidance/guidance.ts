import { resolve } from 'node:path';
import { t } from '../agent/l10n.ts';
import { callsOf } from '../agent/messages.ts';
import { Instructions, type MayRead } from '../context-engine/instructions/index.ts';
import { type Skill, Skills } from '../context-engine/skills/index.ts';
import { shortPath } from '../files/paths.ts';
import type { GuardParts } from '../guard/post.ts';
import { untilAborted } from '../session/abort.ts';
import type { Choices } from '../session/choices.ts';
import { Listeners } from '../session/listeners.ts';
import { workspaceFolderOf } from '../session/platform.ts';
import { type Transcript, tell } from '../session/transcript.ts';

const TOPIC = 'instructions ';
const NESTED_TOPIC = 'nested instructions ';
const WITHDRAWN = 'The instructions that this note replaces no longer apply: ';

interface Reader {
  transcript: Transcript;
  /** The user's folders that it works on, or on a copy of. */
  folders: string[];
  /** Where its own relative paths start. */
  cwd: string;
  signal: AbortSignal;
}

/** The user's instruction files and skills, as far as rules and consent let agents have them. */
export class Guidance {
  /** Told when the faults in skill files change. */
  readonly listeners = new Listeners();
  readonly #instructions: Instructions;
  readonly #skills: Skills;
  /** A no holds until the window reloads. */
  readonly #asked = new Map<string, Promise<boolean>>();

  constructor(private readonly parts: GuardParts & { choices: Choices }) {
    const { home, warn, store } = parts.platform;
    const options = { home, warn, encodingOf: store.encodingOf };
    this.#instructions = new Instructions(options);
    this.#skills = new Skills(options);
  }

  /** Appends what is new or changed, so that nothing the model has seen is ever rewritten. */
  async instruct({ transcript, folders, cwd, signal }: Reader): Promise<void> {
    const { standing, messages } = transcript.history;
    const mayRead = this.mayRead(signal);
    const general = await this.#instructions.atStart(folders, mayRead);
    const topics = new Set(general.map(({ path }) => TOPIC + path));
    for (const topic of standing.keys()) {
      if (topic.startsWith(TOPIC) && !topics.has(topic)) tell(transcript, topic, WITHDRAWN + topic.slice(TOPIC.length));
    }
    for (const { path, text } of general) tell(transcript, TOPIC + path, text);

    const reply = messages.at(-2);
    const paths = callsOf(reply?.role === 'assistant' ? reply.content : []).flatMap(({ input }) => {
      const { file_path } = (input ?? {}) as Record<string, unknown>;
      return typeof file_path === 'string' && !file_path.includes('\0') ? shortPath(cwd, resolve(cwd, file_path)) : [];
    });
    for (const { path, text } of await this.#instructions.forFiles(folders, paths, mayRead)) {
      if (!topics.has(TOPIC + path)) tell(transcript, NESTED_TOPIC + path, text);
    }
  }

  async skills(): Promise<Skill[]> {
    const before = JSON.stringify(this.problems());
    const all = await this.#skills.all(this.parts.platform.folders());
    if (JSON.stringify(this.problems()) !== before) this.listeners.notify();
    if (all.length === 0) return all;
    const [first = this.parts.platform.home] = this.parts.platform.folders();
    const guard = await this.parts.rulebook.guardIn(first);
    return all.filter(({ realFile }) => guard(realFile) !== 'deny');
  }

  problems(): ReturnType<Skills['problems']> {
    return this.#skills.problems();
  }

  /** A file that Read would ask about, or that lies outside the project, needs the user's consent once. */
  mayRead(signal: AbortSignal): MayRead {
    const { platform, rulebook, choices } = this.parts;
    const guards = new Map<string, ReturnType<typeof rulebook.guardIn>>();
    return async (path, why) => {
      const holder = workspaceFolderOf(platform, path);
      const folder = holder === path ? rulebook.projectsOf(path)[0] : holder;
      const guard = guards.get(folder) ?? rulebook.guardIn(folder);
      guards.set(folder, guard);
      const verdict = (await guard)(path);
      if (verdict === 'deny') return false;
      if ((!verdict && why === 'own') || choices.get(['instructions', path])) return true;
      const answer = this.#asked.get(path) ?? this.#ask(path);
      this.#asked.set(path, answer);
      return untilAborted(answer, signal);
    };
  }

  async #ask(path: string): Promise<boolean> {
    const question = t(
      'found instructions that take in a file which is outside the project or may hold secrets. Send it to the model?',
    );
    const { allowed } = await this.parts.approvals.ask(
      { action: { kind: 'consent', question, text: path } },
      new AbortController().signal,
    );
    if (allowed) this.parts.choices.set(['instructions', path], 'yes');
    return allowed;
  }
}
