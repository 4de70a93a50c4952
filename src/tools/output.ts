import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The most that one result puts into a model's context. */
export const MAX_OUTPUT_CHARS = 30_000;

export function newOutputFile(outputDir: string): string {
  mkdirSync(outputDir, { recursive: true, mode: 0o700 });
  return join(outputDir, `${randomBytes(4).toString('hex')}.txt`);
}

/** The two ends of something too long, and where the whole is, if it could be saved. */
export function abridged(start: string, end: string, file?: string): string {
  const whole = file ? `Read or Grep ${file} for all of it.` : 'It could not be saved.';
  const half = MAX_OUTPUT_CHARS / 2;
  return `${start.slice(0, half)}\n\n[The middle is left out. ${whole}]\n\n${end.slice(-half)}`;
}

export function capped(text: string, outputDir: string): string {
  if (text.length <= MAX_OUTPUT_CHARS) return text;
  try {
    const file = newOutputFile(outputDir);
    writeFileSync(file, text);
    return abridged(text, text, file);
  } catch {
    return abridged(text, text);
  }
}

/** As many of `rows` from `offset` on as fit, and how to get the next ones. Only those go through `show`. */
export function page<Row>(rows: Row[], offset: number, limit: number, show: (row: Row) => string = String): string {
  if (offset >= rows.length) return `There are only ${rows.length} results.`;
  const shown = fitting(rows.slice(offset, offset + limit).map(show));
  const next = offset + shown.length;
  const more = next < rows.length ? `\n[${rows.length - next} more. Narrow the search, or pass offset=${next}.]` : '';
  return shown.join('\n') + more;
}

/** The leading rows that fit in one result; at least one. */
export function fitting(rows: string[]): string[] {
  let chars = 0;
  const over = rows.findIndex((row) => {
    chars += row.length + 1;
    return chars > MAX_OUTPUT_CHARS;
  });
  return over < 0 ? rows : rows.slice(0, Math.max(over, 1));
}
