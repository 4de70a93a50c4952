import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { defineTool } from './define.ts';
import type { Place } from './place.ts';
import { keepEols } from './replace.ts';
import { changeTextFile, digest } from './text-file.ts';

export const write = defineTool({
  name: 'Write',
  effect: 'write',
  description:
    'Create a file, with any folders that it needs, or replace all of one that you have read. ' +
    'To change part of a file, use Edit.',
  input: z.object({ file_path: z.string().min(1), content: z.string() }),
  async run({ file_path, content }, place: Place, context) {
    let replaces: string | undefined;
    return changeTextFile(place, context, file_path, (file, path) => {
      const now = file ? digest(file.state) : 'absent';
      replaces ??= place.seen.get(path) ?? (place.isOriginal && file?.text ? 'unseen' : now);
      if (!file) return content;
      if (now !== replaces) {
        throw new Refusal('The file holds text that you have not seen, so nothing was written. Read it first.');
      }
      return keepEols(file.text, content);
    });
  },
});
