import * as z from 'zod';
import { shortPath } from '../files/paths.ts';
import { defineTool } from './define.ts';
import { page } from './output.ts';
import type { Place } from './place.ts';
import { listFiles, scopeOf } from './ripgrep.ts';

const PAGE_FILES = 200;

export const glob = defineTool({
  name: 'Glob',
  effect: 'read',
  description:
    'List the files that match a glob such as `src/**/*.{ts,tsx}`, sorted by path. ' +
    'A pattern without a slash matches at any depth. Git-ignored files are skipped unless `path` is inside them.',
  input: z.object({
    pattern: z.string().min(1),
    path: z.string().optional().describe('Folder to look in'),
    offset: z.int().min(0).optional().describe('Results to skip'),
  }),
  async run({ pattern, path = '.', offset = 0 }, place: Place, context) {
    const found = await listFiles(place, await scopeOf(place, context, path, pattern), context.signal);
    const withheld = new Set(await place.gate.withheld(found, 'list'));
    const files = found.filter((file) => !withheld.has(file));
    if (files.length === 0) return { text: 'No files match.' };
    return { text: page(files.sort(), offset, PAGE_FILES, (file) => shortPath(place.cwd, file)) };
  },
});
