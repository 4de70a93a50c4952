import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import { isInside, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { defineTool } from './define.ts';
import { page } from './output.ts';
import type { Place } from './place.ts';
import { listFiles, ripgrep, type Scope, scopeOf } from './ripgrep.ts';
import { openTextFile } from './text-file.ts';

const PAGE_ROWS = 200;
/** Ripgrep holds a whole line in memory, and a file may be one line. */
const MAX_FILE_MB = 100;

const MODES = {
  content: ['--line-number', '--max-columns=400', '--max-columns-preview'],
  files_with_matches: ['--count', '--max-count=1'],
  count: ['--count'],
};

interface Hit {
  file: string;
  rest: string;
}

export const grep = defineTool({
  name: 'Grep',
  effect: 'read',
  description:
    'Search file contents with a ripgrep regular expression; escape literal brackets. ' +
    'Gives `path:line:text`, sorted by path. ' +
    `Git-ignored and binary files and those over ${MAX_FILE_MB} MB are skipped, and so are likely secrets unless \`path\` names one.`,
  input: z.object({
    pattern: z.string().min(1),
    path: z.string().optional().describe('File or folder to search'),
    glob: z.string().optional().describe('Only files that match, such as `*.ts`'),
    output_mode: z.enum(['content', 'files_with_matches', 'count']).optional().describe('Default: content'),
    '-i': z.boolean().optional().describe('Ignore case'),
    '-C': z.int().min(0).max(50).optional().describe('Lines of context'),
    multiline: z.boolean().optional().describe('Let the pattern span lines'),
    offset: z.int().min(0).optional().describe('Results to skip'),
  }),
  async run(input, place: Place, context) {
    const mode = input.output_mode ?? 'content';
    const scope = await scopeOf(place, context, input.path ?? '.', input.glob);
    const megabytes = Math.ceil((statIfPresent(scope.target)?.size ?? 0) / 2 ** 20);
    if (megabytes > MAX_FILE_MB)
      throw new Refusal(`${scope.target} is ${megabytes} MB, and the limit is ${MAX_FILE_MB} MB.`);
    const args = [
      `--max-filesize=${MAX_FILE_MB}M`,
      ...MODES[mode],
      ...['--with-filename', '--no-heading', '--no-context-separator', '--crlf', `--context=${input['-C'] ?? 0}`],
      ...(input['-i'] ? ['--ignore-case'] : []),
      ...(input.multiline ? ['--multiline', '--multiline-dotall'] : []),
      `--regexp=${input.pattern}`,
    ];
    const found = await search(place, scope, args, context.signal);
    // Not even a count is given: whether a secret matches would tell what is in it.
    const withheld = new Set(await place.gate.withheld([...new Set(found.map(({ file }) => file))], 'read'));
    const hits = found
      .filter(({ file }) => !withheld.has(file))
      .sort((a, b) => (a.file < b.file ? -1 : Number(a.file > b.file)));
    if (hits.length === 0) return { text: 'No matches.' };
    const show = ({ file, rest }: Hit): string =>
      shortPath(place.cwd, file) + (mode === 'files_with_matches' ? '' : `:${rest}`);
    return { text: page(hits, input.offset ?? 0, PAGE_ROWS, show) };
  },
});

/** Searches the disk, and the unsaved text in place of each file that has some. */
async function search(place: Place, scope: Scope, args: string[], signal: AbortSignal): Promise<Hit[]> {
  const unsaved = new Set(place.store.unsavedPaths().filter((path) => isInside(scope.target, path)));
  const encoding = ripgrepEncoding(await place.store.encodingOf(scope.target));
  const keep = (record: string): boolean => {
    const { file } = hitOf(record);
    return file !== '' && !unsaved.has(file) && scope.includes(file);
  };
  const [onDisk, walked] = await Promise.all([
    ripgrep(place, { args: [...args, ...encoding, '--', scope.target], separator: '\n', keep, signal }),
    unsaved.size > 0
      ? listFiles(place, { ...scope, includes: (file) => unsaved.has(file) && scope.includes(file) }, signal)
      : [],
  ]);
  const inBuffers = walked.map(async (file) => {
    const input = (await openTextFile(place, file))?.text ?? '';
    const records = await ripgrep(place, { args: [...args, '-'], separator: '\n', input, signal });
    return records.map((record) => ({ ...hitOf(record), file }));
  });
  return [...onDisk.map(hitOf), ...(await Promise.all(inBuffers)).flat()];
}

function hitOf(record: string): Hit {
  const end = record.indexOf('\0');
  return { file: record.slice(0, Math.max(end, 0)), rest: record.slice(end + 1).replace(/\r$/, '') };
}

/** Ripgrep takes WHATWG labels. For an encoding that has none, ASCII still matches. */
function ripgrepEncoding(id: string): string[] {
  const label = id.replace(/^(windows|iso8859|koi8|euc|big5(?=h))/, '$1-').replace('shiftjis', 'sjis');
  return /^(windows-|iso8859-|koi8-[ru]|euc-|big5|gb|sjis|cp866)/.test(label) ? [`--encoding=${label}`] : [];
}
