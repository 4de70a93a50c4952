import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import type { CallContext } from '../agent/tool.ts';
import { withoutSecrets } from '../session/secrets.ts';
import { defineTool, type ToolDefinition } from '../tools/define.ts';
import { fitting, MAX_OUTPUT_CHARS } from '../tools/output.ts';
import { findId } from './grants.ts';
import type { Identity, Memories, Shelf } from './memories.ts';

/** One agent's use of memory. */
export interface Mind {
  memories: Memories;
  identity: Identity;
  /** The version of each of its own notes that it last saw, and the line at which it stopped, unless that was the end. */
  seen: Map<string, { digest: string; next?: number }>;
}

export const SUMMARY = 'MEMORY.md';

const Owner = z.string().optional();

/** The same answer for one that does not exist, so that asking tells nothing. */
function readable({ own, granted, problems }: Shelf, agentId: string | undefined): string[] {
  const all = [own, ...granted];
  const id = agentId && findId(all, agentId);
  if (!agentId || id) return id ? [id] : all;
  throw new Refusal(
    [`You have no access to a memory called "${agentId}". You can read: ${all.join(', ')}.`, ...problems].join(' '),
  );
}

async function writable(
  { memories, identity }: Mind,
  { permit }: CallContext,
  path: string,
  agentId?: string,
): Promise<Shelf> {
  const shelf = memories.shelfOf(identity);
  if (agentId && readable(shelf, agentId)[0] !== shelf.own)
    throw new Refusal(`The memory of "${agentId}" is read-only for you.`);
  await permit({ kind: 'note', path });
  return shelf;
}

const search = defineTool({
  name: 'MemorySearch',
  effect: 'read',
  description:
    'Search your notes, records of your earlier runs, and any memory shared with you. Gives `agentId path:line`, best first.',
  input: z.object({ query: z.string().min(1), agentId: Owner, limit: z.int().min(1).max(30).optional() }),
  async run({ query, agentId, limit = 6 }, { memories, identity }: Mind, { signal }) {
    const shelf = memories.shelfOf(identity);
    const hits = await memories.search(shelf.directory, readable(shelf, agentId), query, { limit, signal });
    const rows = hits.map((hit) => `${hit.agentId} ${hit.path}:${hit.line}\n${hit.snippet}`);
    return {
      text: [
        ...(rows.length > 0 ? fitting(rows) : ['No note matches.']),
        ...shelf.problems.map((each) => `[${each}]`),
      ].join('\n\n'),
    };
  },
});

const read = defineTool({
  name: 'MemoryRead',
  effect: 'read',
  description: 'Read a note: yours, or with agentId one shared with you.',
  input: z.object({
    path: z.string().min(1),
    agentId: Owner,
    offset: z.int().min(1).optional().describe('First line'),
  }),
  async run({ path, agentId, offset = 1 }, { memories, identity, seen }: Mind) {
    const shelf = memories.shelfOf(identity);
    const [owner = shelf.own] = readable(shelf, agentId);
    const note = await (await memories.settled(shelf.directory)).read(owner, path);
    if (!note && owner === shelf.own) seen.delete(path);
    if (!note) throw new Refusal(`${owner} has no note ${path}.`);
    const lines = note.text.trimEnd().split('\n');
    const shown = fitting(lines.slice(offset - 1));
    const next = offset + shown.length;
    const more = next <= lines.length ? [`[Pass offset=${next} for more.]`] : [];
    const [first = ''] = shown;
    // The note does not count as seen, since a rewrite would lose the rest of the line.
    if (first.length > MAX_OUTPUT_CHARS)
      return {
        text: [first.slice(0, MAX_OUTPUT_CHARS), '[The line is cut. MemorySearch finds the rest.]', ...more].join('\n'),
      };
    const before = seen.get(path);
    const followsOn = offset === 1 || (before?.digest === note.digest && offset <= (before.next ?? 0));
    if (owner === shelf.own && followsOn)
      seen.set(path, { digest: note.digest, next: next > lines.length ? undefined : next });
    return { text: [...shown, ...more].join('\n') };
  },
});

const write = defineTool({
  name: 'MemoryWrite',
  effect: 'write',
  description:
    `Add to a Markdown note of yours. Save what will still be true and useful in later work and is not plain from the code; never secrets. ` +
    `${SUMMARY} is shown to you at each start, so keep it to a few lines, and put detail in notes by topic.`,
  input: z.object({
    path: z.string().min(1).describe(`${SUMMARY}, or such as build.md`),
    content: z.string().min(1),
    replace: z.boolean().optional().describe('Rewrite a note that you have read'),
    agentId: Owner,
  }),
  async run({ path, content, replace, agentId }, mind: Mind, context) {
    const shelf = await writable(mind, context, path, agentId);
    const known = mind.seen.get(path);
    const how = replace ? { digest: known?.next ? undefined : known?.digest } : { append: true };
    const digest = await mind.memories.change(shelf, (notes) =>
      notes.write(shelf.own, path, withoutSecrets(content), how),
    );
    if (replace) mind.seen.set(path, { digest });
    return { text: `Saved in ${path}.` };
  },
});

const forget = defineTool({
  name: 'MemoryForget',
  effect: 'write',
  description:
    'Remove an exact passage from a note of yours that is wrong or outdated or, without `text`, the whole note.',
  input: z.object({ path: z.string().min(1), text: z.string().min(1).optional(), agentId: Owner }),
  async run({ path, text, agentId }, mind: Mind, context) {
    const shelf = await writable(mind, context, path, agentId);
    await mind.memories.change(shelf, (notes) => notes.forget(shelf.own, path, text));
    mind.seen.delete(path);
    return { text: 'Forgotten.' };
  },
});

export const MEMORY_TOOLS: readonly ToolDefinition<Mind>[] = [search, read, write, forget];
