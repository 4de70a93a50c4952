import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { defineTool } from './define.ts';
import type { Place } from './place.ts';
import { replaceText } from './replace.ts';
import { changeTextFile, missing } from './text-file.ts';

export const edit = defineTool({
  name: 'Edit',
  effect: 'write',
  description:
    'Replace exact text in a file that you have read. old_string must match once, indentation included and ' +
    'without line numbers; keep it as short as is unique. Line endings and encoding are kept for you. ' +
    'Edits in one reply apply in order. Do not read the file back.',
  input: z.object({
    file_path: z.string().min(1),
    old_string: z.string(),
    new_string: z.string(),
    replace_all: z.boolean().optional().describe('Replace every match'),
  }),
  run({ file_path, old_string, new_string, replace_all = false }, place: Place, context) {
    if (old_string === new_string) throw new Refusal('old_string and new_string are the same.');
    return changeTextFile(place, context, file_path, (file, path) => {
      if (old_string === '' && !file?.text) return new_string;
      if (!file) throw missing(place, path);
      if (old_string === '') throw new Refusal('old_string is empty. Quote the text next to where yours should go.');
      return replaceText(file.text, old_string, new_string, replace_all);
    });
  },
});
