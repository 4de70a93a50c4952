/** Half a surrogate pair in the history would make the service refuse every later request. */
export function wellFormed(input: unknown): unknown {
  return JSON.parse(JSON.stringify(input), (_key, value) => (typeof value === 'string' ? value.toWellFormed() : value));
}
