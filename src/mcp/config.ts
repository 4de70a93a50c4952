import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import * as z from 'zod';
import { codeOf, messageOf, Refusal } from '../agent/refusal.ts';
import { StampCache } from '../files/stamps.ts';
import { decodeFile } from '../files/text.ts';
import { serverPart } from '../permissions/mcp-names.ts';
import { checked } from '../tools/define.ts';

const FILES = ['.mcp.json', '.vscode/mcp.json'];
const MAX_BYTES = 2 ** 20;
const MAX_KEPT_FILES = 200;
/** A server works the same without these, and with no more rights. Any other unknown field may be a limit. */
const HARMLESS = ['description', 'gallery', 'version', 'dev', 'timeout', 'alwaysLoad', 'alwaysAllow', 'autoApprove'];

const Scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const Program = z.object({
  type: z.literal('stdio'),
  command: z.string().min(1),
  args: z.array(Scalar).optional(),
  cwd: z.string().optional(),
  env: z.record(z.string(), Scalar.nullable()).optional(),
  envFile: z.string().optional(),
});
const Remote = z.object({
  type: z.enum(['http', 'sse']),
  url: z.string().min(1),
  headers: z.record(z.string(), Scalar).optional(),
});
const Input = z.object({
  id: z.string(),
  type: z.enum(['promptString', 'pickString']).optional(),
  description: z.string().optional(),
  password: z.boolean().optional(),
  default: z.string().optional(),
  options: z.array(z.union([z.string(), z.object({ value: z.string() }).transform(({ value }) => value)])).optional(),
});
const Fields = z.record(z.string(), z.unknown());
const File = z.object({
  mcpServers: Fields.optional(),
  servers: Fields.optional(),
  inputs: z.array(z.looseObject({ id: z.string() })).optional(),
});

export type Input = z.infer<typeof Input>;
/** A server as it is written, with no variable expanded, and the inputs that it uses. */
export type Definition = (z.infer<typeof Program> | z.infer<typeof Remote>) & { inputs?: Input[] };

export interface Entry {
  /** Its part of its tools' names, which no other server has. */
  name: string;
  /** The file that defines it. */
  source: string;
  folder: string;
  /** Absent if it cannot be used. */
  definition?: Definition;
  /** Why it cannot be used, or what of it is ignored. */
  remark?: string;
}

/** The servers that the workspace's files define. Cheap enough for every use: a file is read only when it has changed. */
export class McpConfig {
  readonly #files = new StampCache<Entry[]>(MAX_KEPT_FILES);
  /** What was last said of each broken file, since a fresh one is read more than once. */
  readonly #faults = new Map<string, string>();

  constructor(private readonly warn: (message: string) => void) {}

  async read(folders: string[]): Promise<Entry[]> {
    const all: Entry[] = [];
    for (const folder of folders) {
      const found = (await Promise.all(FILES.map((file) => this.#entriesIn(folder, join(folder, file))))).flat();
      // Projects define one server in both files, for two products. The first that can be used counts.
      for (const name of new Set(found.map((entry) => entry.name))) {
        const same = found.filter((entry) => entry.name === name);
        const entry = same.find(({ definition }) => definition) ?? (same[0] as Entry);
        all.push({ ...entry, name: serverPart(name, folder, (part) => all.some((other) => other.name === part)) });
      }
    }
    return all;
  }

  #entriesIn(folder: string, source: string): Promise<Entry[]> {
    return this.#files.get(source, async (dependOn) => {
      dependOn(source);
      const said = this.#faults.get(source);
      this.#faults.delete(source);
      try {
        return entriesOf(await readSmallFile(source)).map((entry) => ({ ...entry, source, folder }));
      } catch (error) {
        if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return [];
        const fault = `${source} cannot be read, so its MCP servers are not used. ${messageOf(error)}`;
        if (fault !== said) this.warn(fault);
        this.#faults.set(source, fault);
        return [];
      }
    });
  }
}

export async function readSmallFile(path: string): Promise<string> {
  const stats = await stat(path);
  if (!stats.isFile() || stats.size > MAX_BYTES) throw new Refusal(`${path} is not a file of at most 1 MB.`);
  return decodeFile(await readFile(path), 'utf8');
}

function entriesOf(text: string): Omit<Entry, 'source' | 'folder'>[] {
  const errors: ParseError[] = [];
  const json = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  const [error] = errors;
  if (error) {
    const line = text.slice(0, error.offset).split('\n').length;
    throw new Refusal(`Line ${line} is not valid JSON (${printParseErrorCode(error.error)}).`);
  }
  const { mcpServers, servers, inputs } = checked(File, json, 'file');
  if (!mcpServers && !servers && !inputs && Object.keys(json).length > 0)
    throw new Refusal('Servers belong under "mcpServers" or "servers".');
  return Object.entries({ ...servers, ...mcpServers }).flatMap(([name, written]) => {
    try {
      const { disabled, ...fields } = checked(Fields, written, 'server');
      return disabled ? [] : { name, ...definitionOf(fields, inputs ?? []) };
    } catch (error) {
      return { name, remark: messageOf(error) };
    }
  });
}

function definitionOf(
  fields: Record<string, unknown>,
  declared: { id: string }[],
): Pick<Entry, 'definition' | 'remark'> {
  const named = fields.type ?? ('url' in fields ? 'http' : 'stdio');
  const type = named === 'streamable-http' ? 'http' : named;
  if (type !== 'stdio' && type !== 'http' && type !== 'sse')
    throw new Refusal(`The type ${JSON.stringify(type)} is not supported. Use "stdio", "http" or "sse".`);
  const server = checked<Definition>(type === 'stdio' ? Program : Remote, { ...fields, type }, 'server');
  const isSet = (key: string): boolean => !['false', 'null', '{}', '[]'].includes(JSON.stringify(fields[key]));
  const extra = Object.keys(fields).filter((key) => !(key in server) && isSet(key));
  const unsupported = extra.filter((key) => !HARMLESS.includes(key));
  if (unsupported.length > 0) throw new Refusal(`Not supported for a ${type} server: ${unsupported.join(', ')}.`);
  const inputs = declared
    .filter(({ id }) => JSON.stringify(server).includes(`\${input:${id}}`))
    .map((input) => checked(Input, input, `input "${input.id}"`));
  return {
    definition: inputs.length > 0 ? { ...server, inputs } : server,
    remark: extra.length > 0 ? `Ignored: ${extra.join(', ')}.` : undefined,
  };
}
