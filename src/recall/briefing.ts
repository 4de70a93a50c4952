import { messageOf } from '../agent/refusal.ts';
import type { Identity, Memories } from './memories.ts';
import { SUMMARY } from './tools.ts';

const MAX_SUMMARY_CHARS = 6000;

/** What an agent is told of its memory when its context begins. Nothing if there is nothing to tell. */
export async function briefingFor(memories: Memories, identity: Identity): Promise<string | undefined> {
  const shelf = memories.shelfOf(identity);
  const summary = (
    await memories.textOf(shelf, SUMMARY).catch((error) => `[It cannot be read: ${messageOf(error)}]`)
  )?.trim();
  const cut =
    summary && summary.length > MAX_SUMMARY_CHARS ? `\n[The rest is left out. Read ${SUMMARY} and shorten it.]` : '';
  const shown = summary?.slice(0, MAX_SUMMARY_CHARS).toWellFormed().replaceAll('</memory>', '<\\/memory>');
  const lines = [
    shown && `Your ${SUMMARY}, from earlier work. It may be out of date.\n<memory>\n${shown}${cut}\n</memory>`,
    shelf.granted.length > 0 && `MemorySearch also covers the notes of: ${shelf.granted.join(', ')}.`,
  ];
  return lines.filter(Boolean).join('\n') || undefined;
}
