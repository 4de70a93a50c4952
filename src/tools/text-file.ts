import { createHash } from 'node:crypto';
import { Refusal } from '../agent/refusal.ts';
import type { CallContext, ToolOutput } from '../agent/tool.ts';
import { unifiedDiff } from '../files/hunks.ts';
import { shortPath } from '../files/paths.ts';
import { type FileState, statIfPresent } from '../files/store.ts';
import { encodeExactly, isBinary, readText, type TextFile } from '../files/text.ts';
import { REDACTED } from './environment.ts';
import { confine, namesOf, type Place } from './place.ts';

const MAX_FILE_BYTES = 20 * 2 ** 20;
const MAX_ATTEMPTS = 5;

export interface OpenFile extends TextFile {
  state: FileState;
}

export function digest({ bytes }: FileState): string {
  return createHash('sha1').update(bytes).digest('base64');
}

export async function openTextFile(place: Pick<Place, 'cwd' | 'store'>, path: string): Promise<OpenFile | undefined> {
  const name = shortPath(place.cwd, path);
  const [state, encoding] = await Promise.all([place.store.read(path, MAX_FILE_BYTES), place.store.encodingOf(path)]);
  if (!state) {
    if (statIfPresent(path)) throw new Refusal(`${name} is a folder. Use Glob to list it.`);
    return undefined;
  }
  if (isBinary(state.bytes)) throw new Refusal(`${name} is a binary file of ${state.bytes.length} bytes.`);
  return { state, ...(await readText(state.bytes, encoding)) };
}

export function missing(place: Pick<Place, 'cwd'>, path: string): Refusal {
  return new Refusal(`${shortPath(place.cwd, path)} does not exist in ${place.cwd}. Use Glob to find the right path.`);
}

/**
 * Replaces a file's text with what `change` makes of it, once that is allowed. If the file moves on while the
 * user is deciding, `change` is applied to the newer text, so that nothing typed meanwhile is overwritten.
 */
export async function changeTextFile(
  place: Place,
  context: CallContext,
  filePath: string,
  change: (file: OpenFile | undefined, path: string) => string,
): Promise<ToolOutput> {
  const path = confine(place, filePath, 'write');
  const name = shortPath(place.cwd, path);
  const names = namesOf(place, filePath, path);
  if (statIfPresent(path)) await context.permit({ kind: 'read', ...names });
  let allowed: string | undefined;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const file = await openTextFile(place, path);
    if (file && !file.exact) {
      throw new Refusal(
        `${name} is not valid ${file.encoding}, so saving it would change bytes outside your edit. ` +
          'Nothing was written. The user can set files.encoding to its real encoding.',
      );
    }
    const text = change(file, path);
    if (text.includes(REDACTED) && !file?.text.includes(REDACTED))
      throw new Refusal(`That would put ${REDACTED} in place of a real key. Use Edit, and leave its line alone.`);
    const bytes = await encodeExactly(text, file?.encoding ?? (await place.store.encodingOf(path)));
    const diff = unifiedDiff(file?.text ?? '', text);
    const changedLines = diff.replace(/^[^+-].*\n/gm, '');
    if (changedLines !== allowed) await context.permit({ kind: 'edit', ...names, diff });
    allowed = changedLines;
    context.signal.throwIfAborted();
    if (confine(place, filePath, 'write') !== path) break;

    const after: FileState = { bytes, kind: file?.state.kind ?? 'file' };
    if (await place.store.write([{ path, before: file?.state, after }])) {
      // An edit to a file that has changed unseen does not make the agent's picture of it current.
      if (!file || place.seen.get(path) === digest(file.state)) place.seen.set(path, digest(after));
      return { text: `${file ? 'Changed' : 'Created'} ${name}.`, diff };
    }
  }
  throw new Refusal(`${name} keeps changing, so nothing was written. Read it again.`);
}
