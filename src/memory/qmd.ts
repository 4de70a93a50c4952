import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { statIfPresent } from '../files/store.ts';
import { checkedLimit, MAX_QUERY_CHARS, type MemoryHit } from './hits.ts';
import { exclusively } from './lock.ts';
import { collectionFolder, isNotePath } from './places.ts';
import { FILLERS } from './words.ts';

export interface QmdSearch {
  /** A program, or a program and its first arguments. No shell reads it. */
  command: string | string[];
  directory: string;
  stateDir: string;
  collections: string[];
  query: string;
  limit?: number;
  /** `keyword` needs none of the models that qmd downloads for `hybrid`. */
  mode?: 'hybrid' | 'keyword';
  signal?: AbortSignal;
}

const Rows = z.array(
  z.object({ file: z.string(), line: z.number(), score: z.number(), snippet: z.optional(z.string()) }),
);
const DAMAGED = /SQLITE_(NOTADB|CORRUPT)|file is not a database|disk image is malformed/;
const INDEX_FILE = 'index.sqlite';

/** Each set of collections has an index of its own, since qmd ranks all that it has and filters afterwards. */
export async function searchWithQmd(search: QmdSearch): Promise<MemoryHit[]> {
  const { directory, mode = 'hybrid', signal } = search;
  const limit = checkedLimit(search.limit);
  const agentIds = [...new Set(search.collections)]
    .filter((agentId) => statIfPresent(collectionFolder(directory, agentId))?.isDirectory())
    .sort();
  // Quotes, minus signs and new lines are qmd's query syntax.
  const words = search.query.slice(0, MAX_QUERY_CHARS).match(/[^\s"\p{Cc}-][^\s"\p{Cc}]*/gu) ?? [];
  if (agentIds.length === 0 || words.length === 0) return [];

  const folders = agentIds.map((agentId) => collectionFolder(directory, agentId));
  const state = resolve(search.stateDir, createHash('sha256').update(folders.join('\0')).digest('hex').slice(0, 16));
  const collections = Object.fromEntries(folders.map((path, at) => [`c${at}`, { path, pattern: '**/*.[mM][dD]' }]));
  const qmd = (...args: string[]): Promise<string> => runQmd(search, state, args);
  // Its keyword search requires every word.
  const keywords = words.filter((word) => !FILLERS.has(word.toLowerCase()));
  const lex = `lex: ${(keywords.length > 0 ? keywords : words).join(' ')}`;
  const query = mode === 'hybrid' ? ['--', `${lex}\nvec: ${words.join(' ')}`] : ['--no-rerank', '--', lex];

  const updateAndAsk = async (): Promise<string> => {
    await writeFile(join(state, 'index.yml'), JSON.stringify({ collections }));
    await qmd('update');
    if (mode === 'hybrid') await qmd('embed');
    return qmd('query', '--json', '-n', String(limit), ...query);
  };
  const rebuild = async (error: unknown): Promise<string> => {
    if (!DAMAGED.test(messageOf(error))) throw error;
    for (const suffix of ['', '-wal', '-shm']) await rm(join(state, INDEX_FILE + suffix), { force: true });
    return updateAndAsk();
  };
  return hitsOf(await exclusively(state, () => updateAndAsk().catch(rebuild), signal), agentIds);
}

function hitsOf(output: string, agentIds: string[]): MemoryHit[] {
  let rows: z.infer<typeof Rows>;
  try {
    rows = Rows.parse(JSON.parse(output));
  } catch {
    throw new Refusal(`qmd's answer is not a list of results: ${output.slice(0, 200)}`);
  }
  return rows.flatMap(({ file, line, score, snippet = '' }) => {
    const [, number, path = ''] = /^qmd:\/\/c(\d+)\/(.+)$/.exec(file) ?? [];
    const agentId = agentIds[Number(number)];
    return agentId && isNotePath(path)
      ? [{ agentId, path, line, snippet: snippet.replace(/^@@.*\n/, '').trim(), score }]
      : [];
  });
}

async function runQmd({ command, signal }: QmdSearch, state: string, args: string[]): Promise<string> {
  signal?.throwIfAborted();
  const [program = '', ...first] = [command].flat();
  // Naming the index stops qmd from looking for a project's own in the folders above.
  const child = spawn(program, [...first, '--index', 'index', ...args], {
    cwd: state,
    env: { ...process.env, PWD: state, QMD_CONFIG_DIR: state, INDEX_PATH: join(state, INDEX_FILE), NO_COLOR: '1' },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: process.platform !== 'win32',
    windowsHide: true,
  });
  // qmd's launcher passes no signal on to the process that does the work.
  const stop = (): void => {
    if (!child.pid || child.exitCode !== null || child.signalCode) return;
    if (process.platform === 'win32')
      execFile('taskkill', ['/pid', String(child.pid), '/t', '/f'], { windowsHide: true }, () => {});
    else process.kill(-child.pid, 'SIGKILL');
  };
  signal?.addEventListener('abort', stop);
  try {
    const exited = new Promise((done, fail) => {
      child.on('close', done).on('error', (error) => fail(new Refusal(`qmd could not be started: ${error.message}`)));
    });
    const [exitCode, stdout, stderr] = await Promise.all([exited, textOf(child.stdout), textOf(child.stderr)]);
    signal?.throwIfAborted();
    if (exitCode !== 0) throw new Refusal(`qmd ${args[0]} failed: ${(stderr || stdout).trim().slice(-2000)}`);
    return stdout;
  } finally {
    signal?.removeEventListener('abort', stop);
  }
}
