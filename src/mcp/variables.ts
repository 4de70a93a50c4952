import { basename, isAbsolute, resolve, sep } from 'node:path';
import { parseEnv } from 'node:util';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { knowSecret } from '../session/secrets.ts';
import { agentEnvironment, sandboxEnvironment } from '../tools/environment.ts';
import { type Definition, type Input, readSmallFile } from './config.ts';

export interface Program {
  type: 'stdio';
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
}

/** A definition with its variables expanded. */
export type Address = Program | { type: 'http' | 'sse'; url: string; headers: Record<string, string> };

interface Surroundings {
  folder: string;
  home: string;
  /** The model's. */
  key: string | undefined;
  answers: Map<Input, string>;
}

const VARIABLE = /\$\{([^{}]+)\}/g;
const OF_ENVIRONMENT = /^(env:)?(\w+)(?::-(.*))?$/s;

/** The variables that a definition asks for by name, and that no program is given otherwise. */
export function withheldIn(definition: Definition, key: string | undefined): string[] {
  const names = [...JSON.stringify(definition).matchAll(/(?<=\$\{(?:env:)?)\w+(?=\}|:-)/g)].map(([name]) => name);
  const { ANTHROPIC_API_KEY } = process.env;
  const isWithheld = (name: string): boolean =>
    !!process.env[name] && !(name in agentEnvironment({ ANTHROPIC_API_KEY, [name]: process.env[name] }, key));
  return [...new Set(names)].filter(isWithheld);
}

export async function addressOf(definition: Definition, around: Surroundings): Promise<Address> {
  const expand = (text: string, isSecret = false): string =>
    text.replace(VARIABLE, (_, variable: string) => valueFor(variable, around, isSecret));
  if (definition.type !== 'stdio') {
    const url = expand(definition.url);
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new Refusal(`${definition.url} is not an http(s) URL.`);
    const headers = Object.entries(definition.headers ?? {}).map(([name, value]) => [name, expand(value, true)]);
    return { type: definition.type, url, headers: Object.fromEntries(headers) };
  }
  const { command, args = [], cwd = '.', env = {}, envFile } = definition;
  const all: Record<string, string | null | undefined> = {
    ...agentEnvironment(process.env, around.key),
    ...(envFile && (await readEnvFile(resolve(around.folder, expand(envFile)), around.key))),
  };
  for (const [name, value] of Object.entries(env)) all[name] = value && expand(value, looksSecret(name, ''));
  return {
    type: 'stdio',
    command: expand(command),
    args: args.map((arg) => expand(arg)),
    cwd: resolve(around.folder, expand(cwd)),
    env: Object.fromEntries(
      Object.entries(all).filter((pair): pair is [string, string] => typeof pair[1] === 'string'),
    ),
  };
}

function valueFor(variable: string, { folder, home, answers }: Surroundings, isSecret: boolean): string {
  const place = new Map([
    ['workspaceFolder', folder],
    ['workspaceFolderBasename', basename(folder)],
    ['CLAUDE_PROJECT_DIR', folder],
    ['userHome', home],
    ['pathSeparator', sep],
    ['/', sep],
  ]).get(variable);
  if (place) return place;
  const [input, answer] = [...answers].find(([{ id }]) => variable === `input:${id}`) ?? [];
  if (input && answer !== undefined) return noted(input.id, answer, isSecret || !!input.password);
  if (variable.startsWith('input:')) throw new Refusal(`\${${variable}} is not among the file's "inputs".`);
  const [, isOptional, name, fallback] = OF_ENVIRONMENT.exec(variable) ?? [];
  if (!name) throw new Refusal(`The variable \${${variable}} is not supported.`);
  const value = process.env[name];
  if (value) return noted(name, value, isSecret);
  if (fallback === undefined && value === undefined && !isOptional)
    throw new Refusal(`The environment variable ${name} is not set.`);
  return fallback ?? '';
}

/** The user does not see its values when they consent, so the model's key is not among what they agree to. */
async function readEnvFile(path: string, key: string | undefined): Promise<Record<string, string>> {
  const text = await readSmallFile(path).catch((error) => {
    throw new Refusal(`Its envFile cannot be read. ${messageOf(error)}`);
  });
  const { ANTHROPIC_API_KEY } = process.env;
  const pairs = Object.entries(parseEnv(text) as Record<string, string>)
    .filter(([, value]) => 'value' in agentEnvironment({ ANTHROPIC_API_KEY, value }, key))
    .map(([name, value]) => [name, noted(name, value, false)]);
  return Object.fromEntries(pairs);
}

function looksSecret(name: string, value: string): boolean {
  return !(name in sandboxEnvironment({ [name]: value }));
}

/** A known secret is struck from all that agents read, so a mere path must not become one. */
function noted(name: string, value: string, isSecret: boolean): string {
  const isPath = isAbsolute(value) && /[\\/].*[\\/.]/.test(value) && !/[+=]/.test(value);
  if ((isSecret || looksSecret(name, value)) && !isPath) knowSecret(value);
  return value;
}
