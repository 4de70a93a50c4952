import { readFile, rm } from 'node:fs/promises';
import { TranscriptEvent } from '../agent/events.ts';
import { textOf } from '../agent/messages.ts';
import { outputDirOf } from '../runs/places.ts';
import { isActive } from '../runs/run.ts';
import { parseJson } from '../session/journal.ts';
import { subjectOf } from '../session/labels.ts';
import type { ChatEntry } from './chats.ts';
import { stopWork } from './control.ts';
import type { Host } from './host.ts';
import { checkpointsDirOf } from './rewind.ts';

const SNIPPET_CHARS = 120;

/** What the user or the agent said in an event. */
function wordsOf(event: TranscriptEvent | undefined): string {
  if (event?.type === 'reply') return textOf(event.blocks);
  return event?.type === 'input' ? (event.from === 'user' ? event.text : (event.shown ?? '')) : '';
}

/** The chats in whose title or messages every word of `query` occurs, the latest first. */
export async function searchChats(
  { chats, transcripts }: Host,
  query: string,
  signal?: AbortSignal,
): Promise<(ChatEntry & { snippet?: string })[]> {
  const words = query.toLowerCase().match(/\S+/g) ?? [];
  const found: (ChatEntry & { snippet?: string })[] = [];
  for (const entry of chats.list()) {
    signal?.throwIfAborted();
    const missing = new Set(words.filter((word) => !entry.title?.toLowerCase().includes(word)));
    const stored = missing.size > 0 ? await readFile(transcripts.fileOf(entry.id), 'utf8').catch(() => '') : '';
    let snippet: string | undefined;
    for (const line of stored.split('\n')) {
      if (missing.size === 0) break;
      if (!/^{"type":"(input|reply)"/.test(line)) continue;
      const lower = line.toLowerCase();
      if (![...missing].some((word) => lower.includes(JSON.stringify(word).slice(1, -1)))) continue;
      const text = wordsOf(TranscriptEvent.safeParse(parseJson(line)).data);
      for (const word of missing) {
        const at = text.toLowerCase().indexOf(word);
        if (at < 0) continue;
        missing.delete(word);
        snippet ??= text
          .slice(Math.max(at - SNIPPET_CHARS / 4, 0))
          .slice(0, SNIPPET_CHARS)
          .replace(/\s+/g, ' ')
          .toWellFormed();
      }
    }
    if (missing.size === 0) found.push({ ...entry, snippet });
  }
  return found;
}

/** Deletes a chat for good, and stops what it started. Its proposals stay. */
export async function deleteChat(host: Host, id: string): Promise<void> {
  const { chats, ledger, jobs, transcripts, platform } = host;
  await chats.remove(id);
  await Promise.allSettled([
    ...ledger
      .entriesOf(id)
      .filter(isActive)
      .map((entry) => stopWork(host, entry.id)),
    ...jobs
      .running()
      .filter(({ conversationId }) => conversationId === id)
      .map((job) => jobs.stop(job.id)),
  ]);
  for (const path of [transcripts.fileOf(id), checkpointsDirOf(platform, id), outputDirOf(platform, id)])
    await rm(path, { recursive: true, force: true });
}

/** A chat as Markdown: what was said, and a line for each tool call. */
export function exportChat({ chats }: Host, id: string): string {
  const parts = [`# ${chats.list().find((entry) => entry.id === id)?.title ?? 'Chat'}`];
  let speaker = '';
  const say = (who: string, text: string): void => {
    if (text.trim() === '') return;
    if (who !== speaker) parts.push(`## ${who}`);
    speaker = who;
    parts.push(text.trim());
  };
  for (const event of chats.get(id).transcript.replay()) {
    if (event.type === 'input') {
      const extras = [
        ...(event.attachments ?? []).map(({ label }) => label),
        ...(event.images ?? []).map(() => 'a picture'),
      ];
      say(event.from === 'user' ? 'You' : 'Offshoot', wordsOf(event));
      if (extras.length > 0) say('You', `Attached: ${extras.join(', ')}`);
    } else if (event.type === 'reply') {
      const calls = event.blocks.flatMap((block) =>
        block.type === 'tool_use' ? `- **${block.name}** \`\` ${subjectOf(block.input)} \`\`` : [],
      );
      say('Offshoot', wordsOf(event));
      say('Offshoot', calls.join('\n'));
    }
  }
  return `${parts.join('\n\n')}\n`;
}
