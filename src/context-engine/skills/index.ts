import { basename, dirname, join, relative, sep } from 'node:path';
import { isInside, realPath, upToRepositoryRoot } from '../../files/paths.ts';
import { StampCache } from '../../files/stamps.ts';
import { fold } from '../../files/store.ts';
import { destinationOf } from '../../permissions/path-patterns.ts';
import { findMarkdown, type MarkdownFile } from '../agent-files/discovery.ts';
import { foldKey } from '../agent-files/keys.ts';
import { type AgentProblem, FileFault, info, notLoaded, type Remark, warning } from '../agent-files/problems.ts';
import { piecesOf } from '../instructions/markdown.ts';
import { describeProblem, type ReaderOptions, splitFrontMatter } from '../instructions/reading.ts';
import { readPlainText } from '../plain-text.ts';
import { applyField, type Kind, SKILL_KEYS } from './fields.ts';
import type { Skill } from './skill.ts';

export { expandSkill } from './expand.ts';
export { findSkill, type Skill, skillListing } from './skill.ts';
export { type SkillTarget, skillTool } from './tool.ts';

interface Source {
  directory: string;
  kind: Kind;
  /** The real folder that its files should lie in. The user's own may lead anywhere. */
  project?: string;
}

/** A file's outcome. One that is not loaded still holds its name, so that no other skill runs in its place. */
interface Entry {
  name: string;
  file: MarkdownFile;
  skill?: Skill;
  problems: AgentProblem[];
}

interface Loaded {
  entries: Entry[];
  problems: AgentProblem[];
}

const MAX_BODY_CHARACTERS = 100_000;
const MAX_FIRST_LINE_CHARACTERS = 200;
const LINKED_OUT =
  'A link leads out of the project to this file, so only you can start it. The model is not told of it.';

/** Skills, command files and Copilot's prompt files, as they are now. Cheap while nothing changes. */
export class Skills {
  readonly #sources = new StampCache<Loaded>(200);
  #problems: AgentProblem[] = [];

  constructor(private readonly options: ReaderOptions) {}

  /** One per name, in order of precedence. A fault in a file is a problem, never a rejection. */
  async all(folders: string[]): Promise<Skill[]> {
    const loaded = await Promise.all(
      sourcesOf(this.options.home, folders).map(async (source) => {
        const encoding = await this.options.encodingOf(join(source.directory, 'SKILL.md'));
        const key = `${encoding} ${source.directory} ${source.project}`;
        return this.#sources.get(key, (dependOn) => this.#load(source, dependOn));
      }),
    );
    const problems = loaded.flatMap((each) => each.problems);
    const winners = new Map<string, Entry>();
    const settled = new Set<string>();
    for (const entry of loaded.flatMap((each) => each.entries)) {
      if (settled.has(entry.file.realPath)) continue;
      settled.add(entry.file.realPath);
      const winner = winners.get(fold(entry.name));
      if (!winner) winners.set(fold(entry.name), entry);
      problems.push(...(winner ? [duplicate(entry, winner)] : entry.problems));
    }
    for (const problem of problems) if (problem.severity === 'error') this.options.warn(describeProblem(problem));
    this.#problems = problems;
    return [...winners.values()].flatMap(({ skill }) => skill ?? []);
  }

  /** Those that the last call of `all` met. */
  problems(): AgentProblem[] {
    return this.#problems;
  }

  async #load(source: Source, dependOn: (path: string) => void): Promise<Loaded> {
    const levels = source.kind === 'skill' ? 1 : undefined;
    const { files, problems } = await findMarkdown(source.directory, { levels, dependOn });
    const entries: Entry[] = [];
    for (const file of files) {
      const name = nameFromPath(source, file.path);
      if (!name) continue;
      dependOn(file.path);
      try {
        entries.push(await this.#read(source, file, name));
      } catch (error) {
        entries.push({ name, file, problems: [notLoaded(file.path, error)] });
      }
    }
    return { entries, problems };
  }

  async #read({ kind, project }: Source, file: MarkdownFile, name: string): Promise<Entry> {
    // A link in a repository must not turn any file of the user's into a prompt.
    if (!/\.md$/i.test(file.realPath)) throw new FileFault(1, 'The link does not lead to a Markdown file.');
    const { text, flaw } = await readPlainText(file.realPath, await this.options.encodingOf(file.realPath));
    const frontMatter = await splitFrontMatter(file.path, text, SKILL_KEYS);
    if (!('fields' in frontMatter)) return { name, file, problems: [frontMatter] };
    const { fields, body, invalidLine } = frontMatter;
    if (body === '') throw new FileFault(1, 'The file holds no instructions.');
    if (fields.length === 0) checkForStrayFields(body);
    if (body.length > MAX_BODY_CHARACTERS)
      throw new FileFault(1, `It is longer than ${MAX_BODY_CHARACTERS} characters. Move details to supporting files.`);

    const folder = realPath(dirname(file.path));
    const isOutside = project !== undefined && !(isInside(project, file.realPath) && isInside(project, folder));
    const skill: Skill = {
      name,
      description: '',
      argumentNames: [],
      file: file.path,
      realFile: file.realPath,
      folder,
      isOutside,
      body,
      hiddenFromModel: isOutside || kind === 'prompt',
      hiddenFromUser: false,
    };
    const problems: AgentProblem[] = [];
    const note = (line: number, remark: Remark | undefined): void => {
      if (remark) problems.push({ file: file.path, line, ...remark });
    };
    if (flaw) note(1, warning(flaw));
    if (isOutside) note(1, warning(LINKED_OUT));
    if (invalidLine) note(invalidLine, info('This is not valid YAML, so the front matter was read field by field.'));
    // What `agent` means depends on `context`, wherever that stands.
    const isAgent = (label: string): number => Number(foldKey(label) === 'agent');
    for (const field of fields.toSorted((a, b) => isAgent(a.label) - isAgent(b.label))) {
      note(field.line, applyField(skill, kind, field));
    }
    skill.description ||= firstLine(body);
    return { name: skill.name, file, skill, problems: problems.sort((a, b) => a.line - b.line) };
  }
}

/** The user's own come first, so that a repository cannot take over a command that they know. Then the nearest. */
function sourcesOf(home: string, folders: string[]): Source[] {
  const personal = destinationOf(home) ?? home;
  const projects = folders.flatMap((folder) => {
    const levels = upToRepositoryRoot(destinationOf(folder) ?? folder).filter((level) => level !== personal);
    return levels.flatMap((level) => sourcesIn(level, '.github', levels.at(-1)));
  });
  return [...sourcesIn(personal, '.copilot'), ...projects];
}

function sourcesIn(folder: string, copilotFolder: string, project?: string): Source[] {
  const source = (kind: Kind, ...names: string[]): Source => ({ directory: join(folder, ...names), kind, project });
  return [
    ...['.claude', copilotFolder, '.agents'].map((name) => source('skill', name, 'skills')),
    source('command', '.claude', 'commands'),
    ...(project ? [source('prompt', copilotFolder, 'prompts')] : []),
  ];
}

/** Nothing for a file that is not of the source's kind. A command in a subfolder is `folder:name`. */
function nameFromPath({ directory, kind }: Source, path: string): string | undefined {
  const way = relative(directory, path).replaceAll(sep, ':');
  const name = {
    skill: /^(.+):skill\.md$/i.exec(way),
    command: /^(?!(?:.*:)?readme\.md$)(.+)\.md$/i.exec(way),
    prompt: /^(.+)\.prompt\.md$/i.exec(basename(path)),
  }[kind]?.[1];
  return name?.normalize().replace(/\s+/g, '-');
}

/** A file without front matter has no limits, so it must not be one whose front matter was merely missed. */
function checkForStrayFields(body: string): void {
  const prose = piecesOf(body).filter(({ kind }) => kind === 'prose');
  if (prose.some(({ text }) => /^(disable-model-invocation|disallowed-tools|user-invocable):/.test(text)))
    throw new FileFault(1, 'Fields belong between two lines of "---" at the very top of the file.');
}

function firstLine(body: string): string {
  return (/[^\s#].*/.exec(body)?.[0] ?? '').trim().slice(0, MAX_FIRST_LINE_CHARACTERS).toWellFormed();
}

function duplicate(loser: Entry, winner: Entry): AgentProblem {
  const message = `The name "${winner.name}" is taken by ${winner.file.path}. Rename one to use both.`;
  return { file: loser.file.path, line: 1, ...warning(message) };
}
