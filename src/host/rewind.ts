import { readdir, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { InputEvent } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { callsOf } from '../agent/messages.ts';
import { Refusal } from '../agent/refusal.ts';
import { CONFLICT, mergeFile } from '../changes/merge.ts';
import { reversalOf, saveReceipt } from '../changes/receipt.ts';
import { realPath } from '../files/paths.ts';
import { type FileChange, type FileStore, sameState, statIfPresent } from '../files/store.ts';
import { newId } from '../runs/ledger.ts';
import { isFrom } from '../runs/origin.ts';
import { isActive } from '../runs/run.ts';
import type { Conversation } from '../session/conversation.ts';
import type { Platform } from '../session/platform.ts';
import type { Transcript } from '../session/transcript.ts';
import { stopWork } from './control.ts';
import type { Host } from './host.ts';

const KEPT_MS = 30 * 24 * 3_600_000;
const MAX_ATTEMPTS = 10;

export interface Rewound {
  /** The message that was taken back, to be edited. */
  message: InputEvent;
  /** What the user should know was not undone. */
  notices: string[];
}

export function checkpointsDirOf({ storageDir }: Platform, conversationId = ''): string {
  return join(storageDir, 'checkpoints', conversationId);
}

/** The user's files, with a receipt saved before each write so that a rewind can take it back. */
export function withCheckpoints(platform: Platform, conversationId: string, transcript: Transcript): FileStore {
  const { store } = platform;
  const folder = checkpointsDirOf(platform, conversationId);
  return {
    ...store,
    async write(changes) {
      const receipt = newId();
      await saveReceipt(join(folder, receipt), folder, changes);
      if (!(await store.write(changes))) return rm(join(folder, receipt)).then(() => false);
      transcript.emit({ type: 'wrote', receipt });
      return true;
    },
  };
}

/** Deletes the receipts of conversations that have made no edit for 30 days. */
export async function sweepCheckpoints(platform: Platform): Promise<void> {
  for (const id of await readdir(checkpointsDirOf(platform))) {
    const folder = checkpointsDirOf(platform, id);
    if (Date.now() - (await stat(folder)).mtimeMs > KEPT_MS) await rm(folder, { recursive: true, force: true });
  }
}

/**
 * Goes back to just before the user's message number `index`, from 0. The main agent's edits since then are merged in
 * reverse, so the user's own stay. Work that it started is stopped, and keeps its proposals.
 */
export async function rewind(host: Host, conversation: Conversation, index: number): Promise<Rewound> {
  const { platform, ledger } = host;
  const { id, transcript } = conversation;
  if (conversation.isBusy || conversation.recover())
    throw new Refusal(t('Stop this turn, or wait for it, before you rewind.'));
  return conversation.hold(async () => {
    const [message, ...events] = transcript.since(index);
    if (message?.type !== 'input') throw new Refusal(t('That message is no longer in this chat.'));
    const folder = checkpointsDirOf(platform, id);
    const receipts = events.flatMap((event) => (event.type === 'wrote' ? join(folder, event.receipt) : []));
    const kept = receipts.filter((file) => statIfPresent(file));
    const conflicts = await undo(platform.store, folder, kept);
    transcript.emit({ type: 'rewound', to: index });
    host.mainAgent.forgetFiles(conversation);
    const started = ledger.entriesOf(id).filter(({ origin }) => isFrom(transcript.undoneCalls, origin));
    const jobs = host.jobs.running().filter(({ callId }) => transcript.undoneCalls.has(callId));
    await Promise.allSettled([
      ...started.filter(isActive).map((entry) => stopWork(host, entry.id)),
      ...jobs.map((job) => host.jobs.stop(job.id)),
    ]);

    const called = new Set(
      events.flatMap((event) => (event.type === 'reply' ? callsOf(event.blocks).map(({ name }) => name) : [])),
    );
    const notices = [
      conflicts.length > 0 &&
        t('Left as they are, since the same lines have been changed again: {0}.', conflicts.join(', ')),
      kept.length < receipts.length && t('Edits of more than 30 days ago were not undone.'),
      called.has('Bash') && t('What commands did was not undone.'),
      started.some((entry) => 'taken' in entry && entry.taken.length > 0) &&
        t('Accepted proposals stay. Undo Accept takes one back.'),
    ];
    return { message, notices: notices.filter((notice) => typeof notice === 'string') };
  });
}

/** Gives the files that are left as they are. */
async function undo(store: FileStore, folder: string, receipts: string[]): Promise<string[]> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const changes = new Map<string, FileChange>();
    const conflicts = new Set<string>();
    for (const receipt of receipts.toReversed()) {
      for (const { path: name, base, head } of await reversalOf(receipt)) {
        const path = resolve(folder, name);
        // A link may have been put on the way since.
        if (realPath(path) !== path) conflicts.add(path);
        if (conflicts.has(path)) continue;
        const earlier = changes.get(path);
        const before = earlier ? earlier.before : await store.read(path);
        const after = await mergeFile(base, head, earlier ? earlier.after : before);
        if (after === CONFLICT) conflicts.add(path);
        else changes.set(path, { path, before, after });
      }
    }
    const wanted = [...changes.values()].filter(
      ({ path, before, after }) => !conflicts.has(path) && !sameState(before, after),
    );
    if (await store.write(wanted)) return [...conflicts];
  }
  throw new Refusal(t('The files kept changing, so nothing was rewound. Try again.'));
}
