import { sep } from 'node:path';
import { Refusal } from '../../agent/refusal.ts';
import { piecesOf } from '../instructions/markdown.ts';
import type { MayRead } from '../instructions/reading.ts';
import { asShellText, openQuote, startsCommand, type Value } from './command.ts';
import type { Skill } from './skill.ts';

export interface Expansion {
  /** Gives the command's output. If it rejects, so does the expansion, and no later command runs. */
  runShell(command: string): Promise<string>;
  mayRead: MayRead;
}

interface Part {
  text: string;
  isCommand?: boolean;
}

const FOLDER = 'CLAUDE_SKILL_DIR';
const MAX_COMMAND_CHARACTERS = 10_000;

/** The prompt for one use of a skill. Commands are found before arguments go in, and nothing is expanded twice. */
export async function expandSkill(skill: Skill, args: string, { runShell, mayRead }: Expansion): Promise<string> {
  await checkAccess(skill, skill.realFile, mayRead);
  const given = args.trim();
  const values = valuesOf(skill, given);
  const placeholder = placeholderPattern(skill);
  let isUsed = false;
  const lookUp = (token: string): Value | undefined => {
    const name = token.replace(/^\$(ARGUMENTS(?=\[))?|[{}[\]]/g, '');
    isUsed ||= name !== FOLDER && values.has(name);
    return values.get(name);
  };

  const parts = partsOf(skill.body).map(({ text, isCommand }) => ({
    isCommand,
    text: (isCommand ? fillCommand : fillProse)(text, placeholder, lookUp),
  }));
  let body = '';
  for (const { text, isCommand } of parts) body += isCommand ? (await runShell(text)).trimEnd() : text;
  const files = /skill\.md$/i.test(skill.file)
    ? `The files of the skill ${skill.name} are in ${skill.folder}. Read them with the Skill tool's "file".\n\n`
    : '';
  return `${files}${body}${given && !isUsed ? `\n\nARGUMENTS: ${given}` : ''}`;
}

export async function checkAccess(skill: Skill, path: string, mayRead: MayRead): Promise<void> {
  if (!(await mayRead(path, skill.isOutside ? 'import-outside' : 'own')))
    throw new Refusal(`Reading ${path}, of the skill ${skill.name}, is not allowed.`);
}

function valuesOf({ argumentNames, folder }: Skill, given: string): Map<string, Value> {
  // An apostrophe, or a backslash in a Windows path, is an ordinary character.
  const words = [...given.matchAll(/"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g)].map(([all, a, b]) => a ?? b ?? all);
  const one = (text?: string): Value => ({ text: text ?? '', words: text === undefined ? [] : [text] });
  return new Map([
    ...words.map((word, index) => [String(index), one(word)] as const),
    ...argumentNames.map((name, index) => [name, one(words[index])] as const),
    ['ARGUMENTS', { text: given, words }],
    [FOLDER, one(folder.replaceAll(sep, '/'))],
  ]);
}

/** A price, such as `$0.25` or `$5K`, is no placeholder. */
function placeholderPattern({ argumentNames }: Skill): RegExp {
  const names = ['ARGUMENTS', FOLDER, ...argumentNames].sort((a, b) => b.length - a.length).join('|');
  return new RegExp(String.raw`\\?\$(?:ARGUMENTS\[\d+\]|\{(?:${names})\}|(?:${names})(?!\w)|\d+(?!\w|[.,]\d))`, 'g');
}

/** A command is a code span after a `!` that starts a word, or a block fenced with `!`. In other code it is an example. */
function partsOf(body: string): Part[] {
  const parts: Part[] = [];
  for (const { kind, text } of piecesOf(body)) {
    const last = parts.at(-1);
    const block = kind === 'fence' ? /^\s*(`{3,})![ \t]*\n(.*?)\n[ \t]*\1\s*$/s.exec(text)?.[2] : undefined;
    if (block !== undefined) {
      parts.push({ text: block.trim(), isCommand: true }, { text: '\n' });
    } else if (kind === 'span' && last && /(^|\s)!$/.test(last.text)) {
      last.text = last.text.slice(0, -1);
      parts.push({ text: text.replace(/^`+|`+$/g, '').trim(), isCommand: true });
    } else {
      parts.push({ text });
    }
  }
  return parts;
}

/** A numbered argument that was not given stays as it is written: it may be part of a sample script. */
function fillProse(text: string, placeholder: RegExp, lookUp: (token: string) => Value | undefined): string {
  return text.replace(placeholder, (token) =>
    token.startsWith('\\') ? token.slice(1) : (lookUp(token)?.text ?? token),
  );
}

function fillCommand(template: string, placeholder: RegExp, lookUp: (token: string) => Value | undefined): string {
  if (template.length > MAX_COMMAND_CHARACTERS)
    throw new Refusal(`The skill has a command of more than ${MAX_COMMAND_CHARACTERS} characters. Put it in a script.`);
  const fill = (token: string, before: string): string => {
    if (token.startsWith('\\')) return token;
    const value = lookUp(token);
    // In single quotes it is meant for another program, as in `awk '{print $1}'`.
    if (!value) return openQuote(before) === "'" ? token : '';
    if (!token.includes(FOLDER) && startsCommand(before))
      throw new Refusal(
        `In \`${template}\` an argument would choose the program to run, which Offshoot does not allow.`,
      );
    return asShellText(value, before, template);
  };
  let before = '';
  let end = 0;
  return template.replace(placeholder, (token: string, at: number) => {
    const start = before + template.slice(end, at);
    const filled = fill(token, start);
    // A plain word stands for the value, which once quoted leaves the shell's state as it was.
    [before, end] = [filled === '' ? start : `${start}x`, at + token.length];
    return filled;
  });
}
