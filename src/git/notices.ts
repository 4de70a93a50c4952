const MAX_NAMES = 5;

/** One notice that names the first few of `paths`, or none if there are none. */
export function noticeOf(lead: string, paths: string[]): string[] {
  const more = paths.length > MAX_NAMES ? ` and ${paths.length - MAX_NAMES} more` : '';
  return paths.length > 0 ? [`${lead}: ${paths.slice(0, MAX_NAMES).join(', ')}${more}.`] : [];
}
