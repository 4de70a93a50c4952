import { basename, sep } from 'node:path';
import { giveWay } from '../agent/turns.ts';

export interface Listed {
  /** As a mention writes it. A folder's ends in a slash. */
  path: string;
  lower: string;
  nameAt: number;
  /** The workspace folder that holds it, and where it is. */
  root: string;
  file: string;
}

/** The files under `root`, and the folders on the way to them. Among several roots, paths start with its name. */
export async function listingOf(root: string, files: string[], isOneOfSeveral: boolean): Promise<Listed[]> {
  const listed = new Map<string, Listed>();
  const prefix = isOneOfSeveral ? `${basename(root)}/` : '';
  const inside = root.endsWith(sep) ? root.length : root.length + 1;
  for (const file of files) {
    await giveWay();
    const whole = prefix + file.slice(inside).replaceAll(sep, '/');
    for (let path = whole; path && !listed.has(path); ) {
      const nameAt = path.lastIndexOf('/', path.length - 2) + 1;
      const own = file.slice(0, file.length - whole.length + path.length);
      listed.set(path, { path, lower: path.toLowerCase(), nameAt, root, file: own });
      path = path.slice(0, nameAt);
    }
  }
  return [...listed.values()];
}

/** How many characters lie between those of `query`, if all occur in order from `start` on. */
function gapsIn(text: string, query: string, start: number): number | undefined {
  const first = text.indexOf(query.charAt(0), start);
  let at = first;
  for (let i = 1; i < query.length && at >= 0; i++) at = text.indexOf(query.charAt(i), at + 1);
  return at < 0 ? undefined : at + 1 - first - query.length;
}

/** Lower is better: a match in the name before one in the path, whole before scattered, and then the shorter path. */
function rankOf({ lower, nameAt }: Listed, query: string): number | undefined {
  const gaps = gapsIn(lower, query, 0);
  if (gaps === undefined) return undefined;
  const nameGaps = gapsIn(lower, query, nameAt);
  const tiers = [
    lower.startsWith(query, nameAt),
    lower.includes(query, nameAt),
    lower.includes(query),
    nameGaps !== undefined,
    true,
  ];
  const tier = tiers.indexOf(true);
  return tier * 1e6 + (tier < 3 ? 0 : (nameGaps ?? gaps) * 4) + lower.length;
}

/** The best `limit` fuzzy matches, best first. With no query, those are the shortest paths. */
export async function searchListing(listing: Listed[], typed: string, limit: number): Promise<Listed[]> {
  const query = typed.toLowerCase().replaceAll('\\', '/').replace(/^\.\//, '');
  const best: { entry: Listed; rank: number }[] = [];
  for (const [at, entry] of listing.entries()) {
    // Waiting costs more than ranking one path does.
    if (at % 1000 === 0) await giveWay();
    const rank = rankOf(entry, query);
    if (rank === undefined || rank >= (best[limit - 1]?.rank ?? Infinity)) continue;
    best.splice(best.findLastIndex((other) => other.rank <= rank) + 1, 0, { entry, rank });
    best.splice(limit);
  }
  return best.map(({ entry }) => entry);
}
