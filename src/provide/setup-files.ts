import { existsSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { bomEncoding } from '../files/text.ts';

const CURSOR = '.cursor/worktrees.json';
const KILO = '.kilo/setup-script';

interface Setup {
  /** For bash, at the root of the worktree. */
  command: string;
  /** The file that asks for it, from the root. */
  source: string;
  /** The script that the command runs, if it runs one, from the root. */
  script?: string;
}

const Steps = z.union([z.string(), z.array(z.string())]).nullish();
const CursorFile = z.object({ 'setup-worktree': Steps, 'setup-worktree-unix': Steps, 'setup-worktree-windows': Steps });

const isWindows = process.platform === 'win32';

/** The project's own way to set up a worktree. Refuses a file that asks for one and cannot be understood. */
export function findSetup(root: string): Setup | undefined {
  return fromCursor(root) ?? fromKilo(root);
}

function fromCursor(root: string): Setup | undefined {
  const text = textOf(join(root, CURSOR));
  if (!text?.trim()) return undefined;
  const errors: ParseError[] = [];
  const file = CursorFile.safeParse(parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {});
  if (errors[0]) {
    const line = text.slice(0, errors[0].offset).split('\n').length;
    throw new Refusal(`${CURSOR} is not valid JSON: ${printParseErrorCode(errors[0].error)} on line ${line}.`);
  }
  if (!file.success) throw new Refusal(`In ${CURSOR}, a set-up must be a list of commands or the path of a script.`);
  const steps = file.data[isWindows ? 'setup-worktree-windows' : 'setup-worktree-unix'] ?? file.data['setup-worktree'];
  if (!steps) return undefined;
  if (typeof steps === 'string') {
    const path = resolve(root, '.cursor', steps);
    const setup = isInside(root, path) && fromScript(root, shortPath(root, path), CURSOR);
    if (!setup) throw new Refusal(`${CURSOR} names the script ${steps}, which is not a file of the project.`);
    return setup;
  }
  // Braces keep a step's own operators and comments from reaching into the next.
  const commands = steps.filter((step) => !/^\s*(#.*)?$/.test(step));
  const command = commands.map((step) => (/[;&|#\n]/.test(step) ? `{ ${step}\n}` : step)).join(' && ');
  return command ? { command, source: CURSOR } : undefined;
}

function fromKilo(root: string): Setup | undefined {
  const endings = [...(isWindows ? ['.ps1', '.cmd', '.bat'] : []), '', '.sh'];
  return endings.map((ending) => fromScript(root, KILO + ending, KILO + ending)).find(Boolean);
}

/** The worktree's copy is run, because a script often works on the folder that it is in. It need not be executable. */
function fromScript(root: string, script: string, source: string): Setup | undefined {
  const text = textOf(join(root, script));
  if (text === undefined) return undefined;
  const path = `./${script}`;
  const shebang = /^#!(.*\S)/.exec(text)?.[1]?.trim().split(/\s+/);
  let words = [...(shebang ?? ['bash']), path];
  if (/\.ps1$/i.test(script)) {
    words = [isWindows ? 'powershell' : 'pwsh', '-NoProfile', '-ExecutionPolicy', 'Bypass', '-File', path];
  } else if (/\.(cmd|bat)$/i.test(script)) {
    words = [path];
  }
  const quoted = words.map((word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`));
  return { command: quoted.join(' '), source, script };
}

function textOf(path: string): string | undefined {
  if (!existsSync(path) || !statSync(path).isFile()) return undefined;
  const bytes = readFileSync(path);
  return new TextDecoder(bomEncoding(bytes) === 'utf16le' ? 'utf-16le' : 'utf-8').decode(bytes);
}
