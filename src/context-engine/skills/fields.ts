import * as z from 'zod';
import type { Field } from '../agent-files/front-matter.ts';
import { foldKey } from '../agent-files/keys.ts';
import { applyFlag, isGuardEvent, refuseMergeKey } from '../agent-files/limits.ts';
import { FileFault, info, type Remark, warning } from '../agent-files/problems.ts';
import { grantedBy, readToolList } from '../agent-files/tool-names.ts';
import type { Skill } from './skill.ts';

export type Kind = 'skill' | 'command' | 'prompt';

/** The fields that agent files do not have. */
export const SKILL_KEYS = [
  'when_to_use',
  'arguments',
  'context',
  'agent',
  'paths',
  'shell',
  'license',
  'compatibility',
];

const NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.:-]{0,99}$/u;
const LABELS = ['license', 'compatibility', 'metadata', 'version', 'author', 'authors', 'tags'];
const MISSED = ['model', 'effort', 'background', 'paths'];
/** Copilot's built-in agents that cannot do everything. */
const LIMITED_MODES = ['ask', 'edit', 'plan'];

/** Throws a `FileFault` for a limit that cannot be enforced: the body would run without what its author relied on. */
export function applyField(skill: Skill, kind: Kind, field: Field): Remark | undefined {
  const { label, key, line, value } = field;
  refuseMergeKey(field);
  if (key === 'disable-model-invocation' || label === 'hide-from-slash-command-tool')
    return applyFlag(field, true, () => (skill.hiddenFromModel = true));
  if (key === 'user-invocable') return applyFlag(field, false, () => (skill.hiddenFromUser = true));
  if (kind === 'prompt' && key === 'tools') return checkPromptTools(field);
  if (value === '' || (Array.isArray(value) && value.length === 0)) return undefined;
  if (key === 'disallowedTools') throw unenforceable(field);
  if (key === 'hooks') return checkHooks(field);
  if (key === 'tools') return info(`"${label}" is ignored: a skill cannot raise rights or skip approvals.`);

  const name = foldKey(label);
  const text = asText(value).replace(/\s+/g, ' ').trim();
  if (kind === 'prompt' && (name === 'agent' || name === 'mode')) return setPromptAgent(skill, field, text);
  switch (name) {
    case 'name':
      if (kind === 'command') return undefined;
      if (!NAME.test(text)) return info(`"${label}" is not one word, so this is called ${skill.name}.`);
      skill.name = text;
      return undefined;
    case 'description':
      skill.description = `${text} ${skill.description}`.trim();
      return undefined;
    case 'whentouse':
      skill.description = `${skill.description} ${text}`.trim();
      return undefined;
    case 'argumenthint':
      skill.argumentHint = text;
      return undefined;
    case 'arguments':
      return setArgumentNames(skill, field);
    case 'context':
      if (text.toLowerCase() !== 'fork') return warning(`"${label}" is ignored: only "fork" is supported.`);
      skill.fork ??= {};
      return undefined;
    case 'agent':
      if (!skill.fork) return warning(`"${label}" is ignored without "context: fork".`);
      skill.fork.agent = text;
      return undefined;
    case 'shell':
      if (text.toLowerCase() === 'bash') return undefined;
      throw new FileFault(line, `Offshoot runs commands only in bash, not in ${text}.`);
    default:
      if (LABELS.includes(name)) return undefined;
      return (MISSED.includes(name) ? warning : info)(`"${label}" is not supported and is ignored.`);
  }
}

/** YAML takes `[file]` for a list, and an indented `Use when: …` for a map. Both are meant as text. */
function asText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(asText).join(', ')}]`;
  if (!(value instanceof Object)) return String(value ?? '');
  return Object.entries(value)
    .map(([key, inner]) => `${key}: ${asText(inner)}`)
    .join(' ');
}

function unenforceable({ label, line }: Field): FileFault {
  return new FileFault(
    line,
    `Offshoot cannot enforce "${label}" here. Remove it, or move the limit to an agent file and name that agent.`,
  );
}

function checkHooks(field: Field): Remark {
  const events = z.record(z.string(), z.unknown()).safeParse(field.value).data;
  if (!events || Object.keys(events).some(isGuardEvent)) throw unenforceable(field);
  return warning('Offshoot does not run hooks.');
}

/** In a prompt file the list is a limit. One that allows both edits and commands holds nothing back that matters. */
function checkPromptTools(field: Field): Remark {
  const granted = (readToolList(field.value) ?? []).flatMap(({ name, scope }) => (scope ? [] : grantedBy(name)));
  if (!granted.includes('Edit') || !granted.includes('Bash')) throw unenforceable(field);
  return info(`"${field.label}" is ignored: the prompt runs with the conversation's tools.`);
}

function setPromptAgent(skill: Skill, field: Field, agent: string): undefined {
  if (LIMITED_MODES.includes(agent.toLowerCase())) throw unenforceable(field);
  if (agent.toLowerCase() !== 'agent') skill.fork = { agent };
}

function setArgumentNames(skill: Skill, { label, value }: Field): Remark | undefined {
  const names = z
    .array(z.string().regex(/^[a-z_][\w-]*$/i))
    .safeParse(typeof value === 'string' ? value.trim().split(/[\s,]+/) : value).data;
  if (!names) return warning(`"${label}" is ignored. Write a list of names, like "${label}: [issue, branch]".`);
  skill.argumentNames = names;
  return undefined;
}
