import * as z from 'zod';
import { defineTool } from './define.ts';
import { fitting } from './output.ts';
import { type Place, reach } from './place.ts';
import { digest, missing, openTextFile } from './text-file.ts';

const DEFAULT_LINES = 2000;
const MAX_LINE_CHARS = 2000;

export const read = defineTool({
  name: 'Read',
  effect: 'read',
  description:
    'Read a text file. Each line comes after its number and a tab, which are not part of the file. ' +
    'A long file comes in pages, and the result says how to get the next. When you need several files, read them in one reply.',
  input: z.object({
    file_path: z.string().min(1),
    offset: z.int().min(0).optional().describe('First line, from 1'),
    limit: z.int().min(1).optional().describe('Number of lines'),
    column: z.int().min(0).optional().describe('Characters to skip in each line, to see more of a very long one'),
  }),
  async run({ file_path, offset = 1, limit = DEFAULT_LINES, column = 0 }, place: Place, context) {
    const path = await reach(place, context, file_path);
    const file = await openTextFile(place, path);
    if (!file) throw missing(place, path);
    place.seen.set(path, digest(file.state));
    if (file.text === '') return { text: 'The file is empty.' };

    const lines = file.text.split('\n');
    if (lines.at(-1) === '') lines.pop();
    const first = Math.max(offset, 1);
    if (first > lines.length) return { text: `The file has only ${lines.length} lines.`, isError: true };
    const wanted = lines.slice(first - 1, first - 1 + Math.min(limit, DEFAULT_LINES));
    const rows = fitting(wanted.map((line, i) => `${first + i}\t${clip(line, column)}`));
    const next = first + rows.length;
    if (next <= lines.length) rows.push(`[The file has ${lines.length} lines. Pass offset=${next} for more.]`);
    if (!file.exact)
      rows.push(`[The file is not valid ${file.encoding}: some characters are wrong, and it cannot be edited.]`);
    return { text: rows.join('\n') };
  },
});

function clip(line: string, column: number): string {
  const rest = line.slice(column, line.endsWith('\r') ? -1 : undefined);
  if (rest.length <= MAX_LINE_CHARS) return rest;
  return `${rest.slice(0, MAX_LINE_CHARS)} [line cut; pass column=${column + MAX_LINE_CHARS} for more]`;
}
