import { mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { Attachment } from '../agent/events.ts';
import { Image } from '../agent/messages.ts';
import { statIfPresent } from '../files/store.ts';
import { checkpointsDirOf } from '../host/rewind.ts';
import { parseJson } from '../session/journal.ts';
import type { Platform } from '../session/platform.ts';
import { withoutSecrets } from '../session/secrets.ts';
import type { Draft } from '../webview/protocol.ts';

/**
 * A file for each part, so that typing does not write the pictures again. They lie with the conversation's
 * checkpoints, and so are deleted and swept with them.
 */
function fileOf(platform: Platform, id: string, part: string): string {
  return join(checkpointsDirOf(platform, id), `draft-v1-${part}.json`);
}

export function readDraft(platform: Platform, id: string): Draft {
  const read = (part: keyof Draft): unknown => {
    const file = fileOf(platform, id, part);
    return statIfPresent(file) && parseJson(readFileSync(file, 'utf8'));
  };
  return {
    text: z.string().catch('').parse(read('text')),
    attachments: z.array(Attachment).catch([]).parse(read('attachments')),
    images: z.array(Image).catch([]).parse(read('images')),
  };
}

export function saveDraft(platform: Platform, id: string, change: Partial<Draft>): void {
  for (const [part, value] of Object.entries(change)) {
    const file = fileOf(platform, id, part);
    if (value.length === 0) rmSync(file, { force: true });
    else {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileSync(file, JSON.stringify(withoutSecrets(value)), { mode: 0o600 });
      // The sweep goes by the folder's time.
      utimesSync(dirname(file), new Date(), new Date());
    }
  }
}
