export interface ResetPolicy {
  policy: 'daily' | 'idle' | 'manual';
  hour: number;
  /** Absent for the machine's own. */
  timeZone?: string;
  idleMinutes: number;
}

const DAY_MS = 24 * 3600_000;
const formats = new Map<string | undefined, Intl.DateTimeFormat>();

/** Numbers the days, each beginning at `hour` on the wall clock. An hour that is skipped or repeated moves no boundary. */
export function dayOf(at: number, { hour, timeZone }: Pick<ResetPolicy, 'hour' | 'timeZone'>): number {
  const format =
    formats.get(timeZone) ??
    new Intl.DateTimeFormat('en-US', {
      timeZone,
      hourCycle: 'h23',
      year: 'numeric',
      month: 'numeric',
      day: 'numeric',
      hour: 'numeric',
    });
  formats.set(timeZone, format);
  const wall = Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, Number(value)]));
  const { year = 0, month = 1, day = 1, hour: now = 0 } = wall;
  return Date.UTC(year, month - 1, day) / DAY_MS - Number(now < hour);
}

/**
 * Why a message that arrived `at` begins a new conversation, if it does. No timer decides, so sleep and restarts change
 * nothing. One that arrived while a turn was running belongs with that turn.
 */
export function resetReason(
  session: { startedAt: number; lastAt: number },
  at: number,
  reset: ResetPolicy,
): string | undefined {
  if (at < session.lastAt) return undefined;
  if (reset.policy === 'idle' && at - session.lastAt >= reset.idleMinutes * 60_000)
    return `${reset.idleMinutes} minutes passed with no message`;
  if (reset.policy === 'daily' && dayOf(at, reset) > dayOf(session.startedAt, reset)) return 'A new day has begun';
  return undefined;
}
