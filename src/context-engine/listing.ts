/** The most that a model is told up front of the agents, and again of the skills. */
export const MAX_LISTING_BYTES = 16_000;

/** The leading rows that fit and, if that is not all, what `rest` says of the number left out. */
export function cappedListing(rows: string[], rest: (count: number) => string): string {
  let bytes = rest(rows.length).length;
  const over = rows.findIndex((row) => {
    bytes += Buffer.byteLength(row) + 1;
    return bytes > MAX_LISTING_BYTES;
  });
  return (over < 0 ? rows : [...rows.slice(0, over), rest(rows.length - over)]).join('\n');
}

export function describedRow(name: string, description: string, maxChars: number): string {
  const text = description.replace(/\s+/g, ' ').trim();
  return `- ${name}: ${text.length > maxChars ? `${text.slice(0, maxChars)}…` : text}`.toWellFormed();
}
