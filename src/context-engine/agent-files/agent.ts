import { basename } from 'node:path';
import { stringify } from 'yaml';
import * as z from 'zod';
import { knownModel } from '../../models/catalog.ts';
import { type AgentDefinition, EFFORTS, Grant, SUBAGENT_TOOLS } from '../definition.ts';
import type { AgentFile } from './discovery.ts';
import { type Field, type FrontMatter, readFrontMatter, strayFields } from './front-matter.ts';
import { foldKey, isLimit, isMissed } from './keys.ts';
import { applyLimit, refuseMergeKey } from './limits.ts';
import { type AgentProblem, FileFault, info, type Remark, warning } from './problems.ts';

export interface ParsedAgent {
  agent: AgentDefinition;
  nameLine: number;
  problems: AgentProblem[];
}

const MAX_NAME_CHARACTERS = 200;
const INVALID_YAML = 'This is not valid YAML, so the front matter was read field by field. Quoting the value may help.';

const nameSchema = z.string().trim().min(1).max(MAX_NAME_CHARACTERS).regex(/^.*$/);
const effortSchema = z.string().trim().toLowerCase().pipe(z.enum(EFFORTS));
const flagSchema = z.stringbool();

/** Lines must end in LF. Nothing for documentation. Throws a `FileFault` for an agent that cannot be loaded. */
export function parseAgent(text: string, file: AgentFile): ParsedAgent | undefined {
  const frontMatter = frontMatterOf(text, file);
  if (!frontMatter) return undefined;
  const { fields, body, invalidLine } = frontMatter;
  const nameField = fields.find((field) => field.key === 'name');
  if (!nameField && needsName(file)) return undefined;

  const name = nameOf(nameField, file);
  const nameLine = nameField?.line ?? 1;
  const agent: AgentDefinition = { name, description: '', prompt: body, tools: [...SUBAGENT_TOOLS], file: file.path };
  const remarks = new Map<number, Remark>();
  if (invalidLine !== undefined) remarks.set(invalidLine, info(INVALID_YAML));
  for (const field of fields) {
    const remark = applyField(agent, field, fields);
    if (remark && remarks.get(field.line)?.severity !== 'warning') remarks.set(field.line, remark);
  }
  if (agent.description === '' && !remarks.has(1)) {
    remarks.set(1, warning('Add a "description": without one, a model cannot tell when to use this agent.'));
  }
  const problems = [...remarks].map(([line, remark]) => ({ file: file.path, line, ...remark }));
  return { agent, nameLine, problems: problems.sort((a, b) => a.line - b.line) };
}

/** Copilot and Cursor name an agent after its file; for Claude, and in a README, no name means documentation. */
function needsName(file: AgentFile): boolean {
  return file.source.dialect === 'claude' || /^readme\./i.test(basename(file.path));
}

function frontMatterOf(text: string, file: AgentFile): FrontMatter | undefined {
  try {
    return readFrontMatter(text) ?? promptOnly(text, file);
  } catch (error) {
    if (needsName(file) && !strayFields(text).some(({ key }) => key === 'name')) return undefined;
    throw error;
  }
}

/** A file without front matter has every tool, so it must not be one whose front matter was merely missed. */
function promptOnly(text: string, file: AgentFile): FrontMatter | undefined {
  const stray = strayFields(text);
  const isMisplaced = needsName(file)
    ? stray.some(({ key }) => key === 'description') && /^---/m.test(text)
    : stray.some(({ key }) => isLimit(key) || key === 'name');
  if (isMisplaced) {
    throw new FileFault(stray[0]?.line ?? 1, 'Fields belong between two lines of "---" at the very top of the file.');
  }
  // A link in a repository must not turn any file of the user's into a prompt.
  return text.trim() !== '' && /\.md$/i.test(file.realPath) ? { fields: [], body: text.trim() } : undefined;
}

function nameOf(field: Field | undefined, file: AgentFile): string {
  const fromFile = !field || (field.value === '' && !needsName(file));
  const name = nameSchema.safeParse(fromFile ? basename(file.path).replace(/(\.agent)?\.md$/i, '') : field.value).data;
  if (name !== undefined) return name;
  throw new FileFault(
    field?.line ?? 1,
    `"name" must be one line of text, of at most ${MAX_NAME_CHARACTERS} characters.`,
  );
}

function applyField(agent: AgentDefinition, field: Field, fields: Field[]): Remark | undefined {
  const { key, label, value } = field;
  refuseMergeKey(field);
  const isRepeat = key !== undefined && fields.find((other) => other.key === key) !== field;
  if (isLimit(key)) {
    const remark = applyLimit(agent, key, field);
    return remark ?? (isRepeat ? warning(`"${label}" is set more than once. Every one of them applies.`) : undefined);
  }
  if (isRepeat) return warning(`"${label}" is set more than once. The first is used.`);
  if (value === '') return undefined;
  switch (key) {
    case 'name':
      return undefined;
    case 'description':
      return setDescription(agent, value);
    case 'model':
      return setModel(agent, value);
    case 'effort':
      return setEffort(agent, value);
    case 'background':
      return setBackground(agent, field);
    case 'extraCollections':
      return setGrants(agent, field);
    case 'isolation':
      return value === 'worktree' ? undefined : warning(`"${label}" is ignored: only "worktree" is supported.`);
    default:
      return (isMissed(key) ? warning : info)(`"${label}" is not supported and is ignored.`);
  }
}

/** YAML takes `[beta]` for a list, and an indented `Use when: …` for a map. Both are meant as text. */
function setDescription(agent: AgentDefinition, value: unknown): undefined {
  agent.description = (typeof value === 'string' ? value : stringify(value, { lineWidth: 0 })).trim();
}

function setModel(agent: AgentDefinition, value: unknown): Remark | undefined {
  if (typeof value !== 'string') return warning('"model" is not one model name, so the agent uses your model.');
  const [, name = value, options = ''] = /^([^[]*)\[([^[\]=]*=[^[\]]*|)]$/.exec(value.trim()) ?? [];
  const ignored: string[] = [];
  for (const option of options.split(',').filter(Boolean)) {
    const effort = effortSchema.safeParse(/^\s*effort\s*=(.*)$/i.exec(option)?.[1]).data;
    if (effort) agent.effort ??= effort;
    else ignored.push(option.trim());
  }
  const model = knownModel(name);
  const sentences = ignored.length > 0 ? [`Model options that are ignored: ${ignored.join(', ')}.`] : [];
  if (model) agent.model = model;
  else if (name.trim().toLowerCase() !== 'inherit') {
    sentences.unshift(`Offshoot does not know the model "${name.trim()}", so the agent uses your model.`);
  }
  return sentences.length > 0 ? warning(sentences.join(' ')) : undefined;
}

function setEffort(agent: AgentDefinition, value: unknown): Remark | undefined {
  const effort = effortSchema.safeParse(value).data;
  if (!effort) return warning(`The effort is ignored. Use one of ${EFFORTS.join(', ')}.`);
  agent.effort = effort;
  return undefined;
}

/** The key may be written with its dots, or as maps inside each other. */
function setGrants(agent: AgentDefinition, { label, value }: Field): Remark | undefined {
  const inner = (each: unknown): unknown => {
    const [entry, other] = each instanceof Object && !Array.isArray(each) ? Object.entries(each) : [];
    return entry && !other && /(memorysearch|qmd|extracollections)$/.test(foldKey(entry[0])) ? inner(entry[1]) : each;
  };
  const list = inner(value);
  if (!Array.isArray(list))
    return warning(`"${label}" must be a list of { agentId, scope: readonly }. It grants nothing.`);
  agent.extraCollections = list;
  const faulty = list.find((entry) => Grant.safeParse(entry).data?.scope !== 'readonly');
  return faulty === undefined
    ? undefined
    : warning(`${JSON.stringify(faulty)} grants nothing. Write { agentId: …, scope: readonly }.`);
}

function setBackground(agent: AgentDefinition, { label, value }: Field): Remark | undefined {
  const background = flagSchema.safeParse(value).data;
  if (background === undefined) return warning(`"${label}" must be true or false. It is ignored.`);
  if (background) agent.background = true;
  return undefined;
}
